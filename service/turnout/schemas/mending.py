"""A schema of an older dialect, or one written loosely, as valid JSON Schema 2020-12.

What has a plain meaning is translated. What has none is left out, so the result may accept more than its tool does.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jsonschema_rs

from turnout.schemas.references import COMBINATORS, DEFINITIONS, HOLD_SCHEMAS, NAME_SCHEMAS, Schema, rewritten
from turnout.schemas.values import mapping, sequence

_TYPES = {
    spelling: kind
    for kind, spellings in {
        "object": "dict map hashmap",
        "array": "list tuple set arraylist",
        "string": "str text char file date datetime uuid",
        "integer": "int long",
        "number": "float double decimal",
        "boolean": "bool",
        "null": "none",
    }.items()
    for spelling in (kind, *spellings.split())
}
_SCHEMA_LISTS = (*COMBINATORS, "prefixItems")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = [f"{end}{what}" for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")]
_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,15})?")
_PATTERN_CHECKER = jsonschema_rs.Draft202012Validator({"format": "regex"}, validate_formats=True)
# These give references another meaning, or need the validator to know more than the one schema.
_IDENTIFYING = ("$id", "$schema", "$anchor", "$vocabulary", "$dynamicAnchor", "$dynamicRef")
_DROPPED = frozenset({*_IDENTIFYING, "$recursiveAnchor", "$recursiveRef"})


def mended(schema: Any) -> Any:
    """Return the schema as valid 2020-12. Parts may move, so references should point to whole definitions."""
    return rewritten(schema, lambda node: or_null(_valid(node)), _translated)


def with_objects(node: Schema) -> Schema:
    """Turn [] into {} where a keyword takes an object. PHP and Lua write an empty object as []."""
    return {key: {} if value == [] and _takes_an_object(key) else value for key, value in node.items()} | {
        key: {name: {} if item == [] else item for name, item in node[key].items()}
        for key in ("properties", *DEFINITIONS)
        if isinstance(node.get(key), dict)
    }


def _takes_an_object(keyword: str) -> bool:
    return keyword in NAME_SCHEMAS or (keyword in HOLD_SCHEMAS and keyword not in _SCHEMA_LISTS)


def or_null(node: Schema) -> Schema:
    """Translate OpenAPI 3.0's `nullable`, which generators also write into plain JSON Schema."""
    if node.get("nullable") is not True and node.get("x-nullable") is not True:
        return node
    node = {key: value for key, value in node.items() if key not in ("nullable", "x-nullable")}
    if not node.keys().isdisjoint(("$ref", "const", *COMBINATORS)):
        outer = {key: node.pop(key) for key in ("title", "description", "$schema", "$id", *DEFINITIONS) if key in node}
        return outer | {"anyOf": [node, {"type": "null"}]}
    kinds = [node["type"]] if isinstance(node.get("type"), str) else sequence(node.get("type"))
    if kinds and "null" not in kinds:
        node["type"] = [*kinds, "null"]
    if isinstance(node.get("enum"), list) and None not in node["enum"]:
        node["enum"] = [*node["enum"], None]
    return node


def _translated(written: Schema) -> Schema:
    node = with_objects({key: value for key, value in written.items() if key not in _DROPPED})
    for keyword in node.keys() & {*_BOUNDS, *_COUNTS, "multipleOf"}:
        if isinstance(value := node[keyword], str) and _NUMBER.fullmatch(value):
            node[keyword] = float(value) if "." in value else int(value)
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool) and node.pop(flag) and bound in node:
            node[flag] = node.pop(bound)
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
    for name, needs in mapping(node.pop("dependencies", None)).items():
        keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
        node[keyword] = mapping(node.get(keyword)) | {name: needs}
    if "type" in node:
        _translate_type(node)
    _translate_properties(node)
    return node


def _translate_type(node: Schema) -> None:
    written = node["type"]
    if written == "file":
        node["format"] = "binary"
    if node.get("format") == "int-or-string":  # Kubernetes' way round Swagger 2's single type
        written = ["string", "integer"]
    kinds = [_type(each) for each in (written if isinstance(written, list) else str(written).split("|"))]
    if written is None or not kinds or None in kinds:
        del node["type"]
    else:
        kinds = list(dict.fromkeys(kinds))
        node["type"] = kinds if len(kinds) > 1 or isinstance(written, list) else kinds[0]


def _type(written: Any) -> str | None:
    """Name the JSON type of a spelling such as `List[str]`, `string[]`, `int64` or `str, optional`."""
    spelt = str(written).strip().lower()
    return "array" if spelt.endswith("[]") else _TYPES.get(re.split(r"[^a-z]", spelt, maxsplit=1)[0])


def _translate_properties(node: Schema) -> None:
    required = sequence(node.get("required"))
    if isinstance(node.get("properties"), list):
        named = [item for item in node["properties"] if isinstance(mapping(item).get("name"), str)]
        node["properties"] = {item["name"]: item for item in named}
    if isinstance(properties := node.get("properties"), dict):
        node["properties"] = {name: _abbreviated(item) for name, item in properties.items()}
        flagged = [name for name, item in properties.items() if mapping(item).get("required") is True]  # draft 3
        required = required + flagged
    if required:
        node["required"] = list(dict.fromkeys(str(name) for name in required if type(name) in (str, int)))


def _abbreviated(schema: Any) -> Any:
    """Expand a property that is given as its type alone, or as its description."""
    if not isinstance(schema, str):
        return schema
    return {"type": schema} if schema.lower() in _TYPES else {"description": schema}


def _valid(node: Schema) -> Schema:
    for keyword in node.keys() & NAME_SCHEMAS:
        if isinstance(node[keyword], dict):
            node[keyword] = {name: item if _is_schema(item) else {} for name, item in node[keyword].items()}
    for keyword in node.keys() & _SCHEMA_LISTS:
        node[keyword] = [item if _is_schema(item) else {} for item in sequence(node[keyword])]
    if isinstance(patterned := node.get("patternProperties"), dict) and not all(map(_is_pattern, patterned)):
        del node["patternProperties"]
        node.pop("additionalProperties", None)  # it would now refuse the keys that the patterns allowed
    return {key: value for key, value in node.items() if key not in _FITS or _FITS[key](value)}


def _is_schema(value: Any) -> bool:
    return isinstance(value, dict | bool)


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value) and len(set(value)) == len(value)


@lru_cache(maxsize=1024)
def _is_pattern(value: str) -> bool:
    return _PATTERN_CHECKER.is_valid(value)


_TEXTS = ("title", "description", "format", "$comment", "$ref", "contentEncoding", "contentMediaType")
_FITS: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(HOLD_SCHEMAS, _is_schema),
    **dict.fromkeys(_SCHEMA_LISTS, bool),
    **dict.fromkeys(NAME_SCHEMAS, lambda value: isinstance(value, dict)),
    **dict.fromkeys(_TEXTS, lambda value: isinstance(value, str)),
    **dict.fromkeys(("uniqueItems", "deprecated", "readOnly", "writeOnly"), lambda value: isinstance(value, bool)),
    **dict.fromkeys(_BOUNDS, lambda value: type(value) in (int, float)),
    **dict.fromkeys(_COUNTS, lambda value: type(value) in (int, float) and value >= 0 and value % 1 == 0),
    "multipleOf": lambda value: type(value) in (int, float) and value > 0,
    "enum": lambda value: isinstance(value, list) and bool(value),
    "examples": lambda value: isinstance(value, list),
    "required": _is_names,
    "dependentRequired": lambda value: isinstance(value, dict) and all(map(_is_names, value.values())),
    "pattern": lambda value: isinstance(value, str) and _is_pattern(value),
}
