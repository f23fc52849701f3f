"""OpenAPI's schemas as self-contained JSON Schema 2020-12."""

import re
from collections import deque
from dataclasses import dataclass
from typing import Any

import orjson

from service.catalog.references import Schema, followed, rewritten, steps, target
from service.catalog.values import mapping, sequence

# The first three mean nothing to a caller. The rest would change what references mean once the schema has moved.
_DROPPED = frozenset({"xml", "externalDocs", "discriminator", "$id", "$schema", "$anchor", "$defs", "definitions"})
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")


@dataclass(frozen=True, slots=True)
class _Converted:
    schema: Any
    references: tuple[str, ...]
    size: int  # in bytes, as JSON


class Components:
    """The schemas of one document. Each is converted once, and shared by all the tools that refer to it."""

    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._converted: dict[tuple[str, bool], _Converted] = {}
        self._names: dict[str, str] = {}  # a reference's key in $defs
        self._taken: set[str] = set()

    def self_contained(self, schema: Schema, allowance: int) -> Schema:
        """`schema`, with what it refers to under `$defs`.

        Where everything refers to everything, each tool would carry the whole document. So the nearest schemas come
        first, and once they take up `allowance` bytes the farther ones accept any value.
        """
        result, whole = self._gather(schema, allowance, exact=True)
        return result if whole else self._gather(schema, allowance, exact=False)[0]

    def _gather(self, schema: Schema, allowance: int, exact: bool) -> tuple[Schema, bool]:
        root = self._convert(schema, exact)
        direct = set(root.references)
        waiting, seen, whole = deque(root.references), set(direct), True
        definitions: dict[str, Any] = {}
        while waiting:
            reference = waiting.popleft()
            if (reference, exact) not in self._converted:
                self._converted[reference, exact] = self._convert(target(self._document, reference), exact)
            part = self._converted[reference, exact]
            if part.size > allowance and reference not in direct:
                definitions[self._names[reference]], whole = {}, False
                continue
            allowance -= part.size
            definitions[self._names[reference]] = part.schema
            waiting.extend(further for further in part.references if further not in seen)
            seen.update(part.references)
        return root.schema | ({"$defs": definitions} if definitions else {}), whole

    def _convert(self, schema: Any, exact: bool) -> _Converted:
        references: dict[str, None] = {}

        def rule(node: Schema) -> Schema:
            if (reference := node.pop("$ref", None)) is not None:
                if isinstance(target(self._document, reference), dict | bool):
                    references[reference] = None
                    node["$ref"] = f"#/$defs/{self._name(reference)}"
                else:
                    node["$comment"] = f"Not followed: {reference}"
            if "oneOf" in node and (not exact or any("$comment" in mapping(part) for part in sequence(node["oneOf"]))):
                node.setdefault("anyOf", node.pop("oneOf"))  # a branch that accepts anything would spoil "exactly one"
            return _modernised(node)

        converted = rewritten(rewritten(schema, self._writable), rule)
        return _Converted(converted, tuple(references), len(orjson.dumps(converted)))

    def _writable(self, node: Schema) -> Schema:
        """Without the properties that only the server sets, and the keywords that a caller has no use for."""
        properties = mapping(node.get("properties"))
        hidden = {name for name, item in properties.items() if followed(self._document, item).get("readOnly") is True}
        if hidden:
            node["properties"] = {name: item for name, item in properties.items() if name not in hidden}
        if isinstance(required := node.pop("required", None), list):
            node["required"] = [name for name in dict.fromkeys(map(str, required)) if name not in hidden]
        return {key: value for key, value in node.items() if key not in _DROPPED}

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.-]+", "_", "".join(steps(reference)[-1:]))[:100] or "schema"
            while name in self._taken:
                name = f"{name}_{len(self._taken)}"
            self._names[reference] = name
            self._taken.add(name)
        return self._names[reference]


def _modernised(node: Schema) -> Schema:
    """One schema of Swagger 2 or OpenAPI 3.0 in the words of 2020-12. One of OpenAPI 3.1 already is."""
    nullable = node.pop("nullable", None) is True or node.get("x-nullable") is True
    node = {key: value for key, value in node.items() if not key.startswith("x-")}
    if node.get("type") == "file":
        node |= {"type": "string", "format": "binary"}
    elif isinstance(node.get("type"), str) and node["type"] not in _TYPES:
        del node["type"]
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool) and node.pop(flag) and bound in node:
            node[flag] = node.pop(bound)
    if not isinstance(node.get("examples", []), list):
        del node["examples"]
    if "example" in node:
        node.setdefault("examples", [node.pop("example")])
    return _or_null(node) if nullable else node


def _or_null(node: Schema) -> Schema:
    if not node.keys().isdisjoint(("$ref", "allOf", "anyOf", "oneOf")):
        described = {key: node.pop(key) for key in ("title", "description") if key in node}
        return described | {"anyOf": [node, {"type": "null"}]}
    if isinstance(node.get("type"), str) and node["type"] != "null":
        node["type"] = [node["type"], "null"]
    if isinstance(node.get("enum"), list) and None not in node["enum"]:
        node["enum"] = [*node["enum"], None]
    return node
