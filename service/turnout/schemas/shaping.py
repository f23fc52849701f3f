"""A tool's schema in the shape that one model's API takes. Any of them refuses a whole request over one bad tool."""

import re
import threading
import unicodedata
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache, cached

from turnout.schemas.mending import mended
from turnout.schemas.references import COMBINATORS, Schema, anchored, followed, parts, rewritten, target
from turnout.schemas.values import mapping, sequence

_KEY = re.compile(r"[A-Za-z0-9_.-]{1,64}")  # what Anthropic takes as a property's key
_REFUSED_AT_TOP = (*COMBINATORS, "not", "enum", "const", "$ref")


@dataclass(frozen=True, slots=True)
class Shaped:
    schema: Schema
    renamed: dict[str, str]  # {new: original}
    original: Schema | None  # held, so that its id() stays its own while it is cached


@cached(LRUCache(2048), key=lambda schema, api: (id(schema), api), lock=threading.Lock())
def shaped(schema: Schema | None, api: str) -> Shaped:
    """Shape a schema for `api`: a definition's format, `any` for all of them, or `output` for a schema of results."""
    written = schema or {}
    result, renamed = _shape(written, api)
    identity = {key: written[key] for key in ("$schema", "$id") if isinstance(written.get(key), str)}
    if result | identity == written and "#" not in identity.get("$id", "").rstrip("#"):
        return Shaped(written, {}, schema)
    if (movable := anchored(written)) != written:
        result, renamed = _shape(movable, api)
    return Shaped(result, renamed, schema)


def _shape(written: Schema, api: str) -> tuple[Schema, dict[str, str]]:
    schema = _self_contained(mended(written))
    if api == "output":
        return schema, {}
    if api == "mcp":
        if properties := mapping(schema.get("properties")):  # before 2026, MCP took no `true` for a property
            schema["properties"] = {name: _as_object(item) for name, item in properties.items()}
        return schema | {"type": "object"}, {}
    schema = _flat(schema)
    if api != "anthropic":
        schema = rewritten(schema, _with_items)
    return _with_plain_keys(schema) if api in ("anthropic", "any") else (schema, {})


def _as_object(schema: Schema | bool) -> Schema:
    return schema if isinstance(schema, dict) else {} if schema else {"not": {}}


def _self_contained(root: Schema) -> Schema:
    """Drop each reference that leads out of the schema or nowhere, so that its place accepts anything."""

    def is_lost(node: Any) -> bool:
        return "$ref" in mapping(node) and not isinstance(target(root, node["$ref"]), dict | bool)

    def first(node: Schema) -> Schema:
        node = {key: value for key, value in node.items() if key != "$ref" or not is_lost(node)}
        if any(map(is_lost, node.get("oneOf", ()))):  # a branch that accepts anything would spoil "exactly one"
            node.setdefault("anyOf", node.pop("oneOf"))
        return node

    result: Schema = rewritten(root, lambda node: node, first)
    return result


def _flat(schema: Schema) -> Schema:
    """Flatten a schema to one object with properties, which is all that OpenAI and Anthropic take at the top.

    The properties of alternatives are offered side by side, so the result may accept more than the tool does.
    """
    binding = list(parts(schema, schema, ("allOf",)))
    properties = _gathered(binding, "allOf")
    for name, item in _gathered(list(parts(schema, schema)), "anyOf").items():
        if not properties.get(name):
            properties[name] = item
    flat = {key: value for key, value in followed(schema, schema).items() if key not in _REFUSED_AT_TOP}
    flat |= {"type": "object", "properties": {name: _as_object(item) for name, item in properties.items()}}
    if required := [name for part in binding for name in part.get("required", ())]:
        flat["required"] = list(dict.fromkeys(required))
    return flat


def _gathered(schemas: list[Schema], combinator: str) -> Schema:
    """Merge the schemas' properties. One that they describe differently gets each description, under `combinator`."""
    found: dict[str, dict[str, Any]] = {}
    for part in schemas:
        for name, item in part.get("properties", {}).items():
            found.setdefault(name, {})[repr(item)] = item
    distinct = {name: [*items.values()] for name, items in found.items()}
    return {name: items[0] if len(items) == 1 else {combinator: items} for name, items in distinct.items()}


def _with_items(node: Schema) -> Schema:
    """Give an array a schema object for its items. OpenAI refuses one without."""
    if node.get("type") == "array" or "array" in sequence(node.get("type")):
        if node.get("items") is False:
            node["maxItems"] = min(len(node.get("prefixItems", ())), node.get("maxItems", 2**63))
        node["items"] = mapping(node.get("items"))
    return node


def _with_plain_keys(schema: Schema) -> tuple[Schema, dict[str, str]]:
    """Rename the keys that Anthropic refuses. Each gets one name at every depth, which no other property has."""
    keys: dict[str, None] = {}

    def note(node: Schema) -> Schema:
        keys.update(dict.fromkeys([*node.get("properties", ()), *node.get("required", ())]))
        return node

    rewritten(schema, note)
    new: dict[str, str] = {}
    for key in sorted(key for key in keys if not _KEY.fullmatch(key)):
        unaccented = unicodedata.normalize("NFKD", key).encode("ascii", "ignore").decode()
        name = stem = "_".join(_KEY.findall(unaccented))[:56] or "key"
        number = len(new) + 1
        while name in keys:
            name, number = f"{stem}_{number}", number + 1
        new[key], keys[name] = name, None

    def rename(node: Schema) -> Schema:
        for key, item in node.get("properties", {}).items():
            if key in new and not key.isascii() and isinstance(item, dict):
                item.setdefault("title", key)  # the new name may say nothing
        for keyword in node.keys() & {"properties", "dependentSchemas", "dependentRequired"}:
            node[keyword] = {new.get(key, key): item for key, item in node[keyword].items()}
        for key, needs in node.get("dependentRequired", {}).items():
            node["dependentRequired"][key] = [new.get(need, need) for need in needs]
        if "required" in node:
            node["required"] = [new.get(key, key) for key in node["required"]]
        return node

    return (rewritten(schema, rename) if new else schema), {name: key for key, name in new.items()}
