"""The gate's records as stored JSON, and back."""

import json
from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, TypeAdapter, field_validator

from turnout_gate.protocol.errors import GateError
from turnout_gate.protocol.simulator import Action

FORMAT = 1

# Not validated, since the log also keeps the malformed actions that were refused.
AnyAction = Annotated[Action, BeforeValidator(lambda stored: Action(stored["tool"], stored["arguments"]))]


class Stored:
    """A dataclass that is kept in the store. Reading one skips the fields that a later release added."""

    @field_validator("*", mode="wrap")
    @classmethod
    def _build_objects_only(cls, value: object, build: Callable[[object], object]) -> object:
        """Leave all but JSON objects as they were stored: 2 isn't 2.0, and a later release may have a new `code`."""
        return build(value) if isinstance(value, dict) else value


Record = TypeVar("Record", bound=Stored)

_fields: Callable[[type], Sequence[Field[Any]]] = cache(fields)
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


# Both ways go through `json`. pydantic's own JSON refuses a lone surrogate, and writes a NaN as null.
def encode(record: Stored) -> bytes:
    return json.dumps({"format": FORMAT, "record": record}, default=_as_dict, separators=(",", ":")).encode()


def decode(kind: type[Record], value: bytes) -> Record:
    stored = json.loads(value, parse_constant=str)  # a refused action may hold a NaN, which is shown as "NaN"
    if stored["format"] > FORMAT:
        raise GateError(f"the store holds gate data in format {stored['format']}, from a newer Turnout: upgrade")
    record: Record = _adapter(kind).validate_python(stored["record"])
    return record


def _as_dict(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in _fields(type(record))}
