"""Check states and arguments against the JSON Schemas that a simulator declares."""

import sys
from typing import Any

from turnout_gate.protocol.errors import SimulatorFault
from turnout_gate.protocol.simulator import Json

MAX_DEPTH = 64
_NUMBERS, _CONTAINERS = (float, int), (dict, list)
_LARGEST = sys.float_info.max


class Schema:
    def __init__(self, schema: Json, root: str, owner: str) -> None:
        import jsonschema_rs

        self._root = root
        try:
            self._validator = jsonschema_rs.validator_for(schema, offline=True)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise SimulatorFault(f"the schema of {owner} is not valid: {str(error).splitlines()[0]}") from error

    def flaw(self, value: Any) -> str | None:
        """Say how the value breaks the schema, and at which field. Return None if it fits."""
        if not _finite(value, MAX_DEPTH):
            return f"{self._root}: every number must be finite, and nesting at most {MAX_DEPTH} deep"
        try:
            if self._validator.is_valid(value):
                return None
            error = next(self._validator.iter_errors(value))
        except ValueError as unsupported:
            return f"{self._root}: not JSON ({unsupported})"
        said = error.message  # it begins with the value, and ends with what is wrong
        said = said if len(said) <= 300 else f"{said[:150]} … {said[-140:]}"
        return f"{'.'.join([self._root, *map(str, error.instance_path)])}: {said}"


def _finite(value: Any, depth: int) -> bool:
    """Check the numbers and the depth. The validator would take NaN for null, which a schema may allow."""
    if isinstance(value, dict):
        value = value.values()
    elif not isinstance(value, list):
        return True
    for item in value:
        if isinstance(item, _NUMBERS):
            if not -_LARGEST <= item <= _LARGEST:  # also an integer that no float can hold
                return False
        elif isinstance(item, _CONTAINERS) and not (depth and _finite(item, depth - 1)):
            return False
    return True
