"""Walking a JSON Schema, and following a `$ref` inside the document that holds it. Nothing is ever fetched."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from turnout.limits import MAX_DEPTH
from turnout.schemas.values import mapping, sequence

Schema = dict[str, Any]
Rule = Callable[[Schema], Schema]

DEFINITIONS = ("$defs", "definitions")
COMBINATORS = ("allOf", "anyOf", "oneOf")
# Everywhere else, as in `default` or `enum`, an object is data even if it looks like a schema.
HOLD_SCHEMAS = frozenset(
    {*COMBINATORS, "not", "if", "then", "else", "items", "prefixItems", "additionalItems", "unevaluatedItems"}
    | {"contains", "additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema"}
)
NAME_SCHEMAS = frozenset(
    {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
)


def rewritten(schema: Any, rule: Rule, first: Rule = dict) -> Any:
    """Copy `schema`, applying `rule` to it and to each schema inside it, from the inside out.

    `first` is applied on the way in, and returns a copy.
    """
    if isinstance(schema, list):
        return [rewritten(item, rule, first) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = first(schema)
    for keyword, value in copy.items():
        if keyword in HOLD_SCHEMAS:
            copy[keyword] = rewritten(value, rule, first)
        elif keyword in NAME_SCHEMAS and isinstance(value, dict):
            copy[keyword] = {name: rewritten(item, rule, first) for name, item in value.items()}
    return rule(copy)


def steps(reference: str) -> list[str]:
    """Split a local reference into its keys."""
    return [step.replace("~1", "/").replace("~0", "~") for step in unquote(reference).split("/")[1:]]


def target(root: Any, reference: Any) -> Any:
    """Return what a reference points to, or None if that is in another document or nowhere."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    value = root
    for step in steps(reference):
        if isinstance(value, list):
            value = value[int(step)] if step.isdecimal() and len(step) < 10 and int(step) < len(value) else None
        else:
            value = mapping(value).get(step)
    return value


def followed(root: Any, value: Any) -> Schema:
    """Follow a chain of references to its object. The keys that stand beside a reference override that object's.

    Where the chain leads out of the document, nowhere or in a circle, the result still has its `$ref`.
    """
    found = mapping(value)
    for _ in range(MAX_DEPTH):
        if not isinstance(referred := target(root, found.get("$ref")), dict):
            break
        found = referred if len(found) == 1 else referred | {key: item for key, item in found.items() if key != "$ref"}
    return found


def parts(root: Any, schema: Any, combinators: Sequence[str] = COMBINATORS) -> Iterator[Schema]:
    """Yield `schema`, and once each schema that its references and `combinators` lead to. All describe one value."""
    waiting, seen = [schema], set()
    while waiting:
        if isinstance(part := waiting.pop(), dict) and id(part) not in seen:
            seen.add(id(part))
            yield part
            waiting += reversed([item for keyword in combinators for item in sequence(part.get(keyword))])
            waiting.append(target(root, part.get("$ref")))


def definition_name(reference: str, taken: Schema) -> str:
    """Choose a free key of `$defs`, which needs no escaping, for what the reference points to."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "_", "".join(steps(reference)[-1:]))[:100] or "schema"
    while name in taken:
        name = f"{name}_{len(taken)}"
    return name


def anchored(root: Schema) -> Schema:
    """Point every local reference to a whole definition, so that the schema's parts can be moved."""
    definitions = dict(mapping(root.get("$defs")))
    names: dict[int, str] = {}  # by a referred schema's id()
    waiting: list[tuple[str, Any]] = []

    def rule(node: Schema) -> Schema:
        referred = target(root, node.get("$ref"))
        if isinstance(referred, dict | bool) and referred is not root:
            path = steps(node["$ref"])
            if len(path) != 2 or path[0] not in DEFINITIONS:
                if id(referred) not in names:
                    name = names[id(referred)] = definition_name(node["$ref"], definitions)
                    definitions[name] = referred
                    waiting.append((name, referred))
                node["$ref"] = f"#/$defs/{names[id(referred)]}"
        return node

    result: Schema = rewritten(root, rule)
    while waiting:
        name, referred = waiting.pop()
        result["$defs"] = mapping(result.get("$defs"))
        result["$defs"][name] = rewritten(referred, rule)
    return result
