"""Make up plausible actions from their JSON Schemas, to exercise a simulator."""

import random
from collections.abc import Iterator
from typing import Any

from turnout_gate.protocol.simulator import Action, Json


class Sampler:
    """Draws strings and numbers from the state, which usually holds the names that actions refer to."""

    def __init__(self, state: Json) -> None:
        self._random = random.Random(0)
        found = list(_leaves(state))
        self._names = sorted({leaf for leaf in found if isinstance(leaf, str)}) or ["a"]
        self._numbers = sorted({leaf for leaf in found if type(leaf) in (int, float)} | {0, 1, 2, 10})

    def action(self, tool: str, schema: Json) -> Action:
        return Action(tool, self._value({"type": "object", **schema}, schema, 0))

    def _value(self, schema: Any, root: Json, depth: int) -> Any:
        choose = self._random.choice
        if not isinstance(schema, dict) or depth > 8:
            return None
        if reference := schema.get("$ref"):  # as pydantic writes them
            return self._value(root.get("$defs", {}).get(reference.rpartition("/")[2]), root, depth + 1)
        if "const" in schema:
            return schema["const"]
        if listed := schema.get("enum") or schema.get("examples"):
            return choose(listed)
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return self._value({**schema, "anyOf": None, "oneOf": None, **choose(choices)}, root, depth + 1)
        kind = schema.get("type", "number")
        match choose(kind) if isinstance(kind, list) else kind:
            case "object":
                return {name: self._value(each, root, depth + 1) for name, each in schema.get("properties", {}).items()}
            case "array":
                return [self._value(schema.get("items", {}), root, depth + 1) for _ in range(schema.get("minItems", 1))]
            case "string":
                return choose(self._names)
            case "boolean":
                return choose([True, False])
            case "integer":
                return round(self._number(schema))
            case "number":
                return round(self._number(schema), 3)
        return None

    def _number(self, schema: Json) -> float:
        typical = self._random.choice(self._numbers)
        low, high = schema.get("minimum", typical - 10), schema.get("maximum", typical + 10)
        if high - low <= 1000:
            return self._random.uniform(low, high)
        return float(min(max(low, typical), high))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    else:
        yield value
