"""What retrieval gets to know of a tool."""

from collections import deque

from turnout.catalog.phrases import phrases
from turnout.catalog.tool import Tool
from turnout.schemas.references import COMBINATORS, Schema, followed
from turnout.schemas.values import mapping, sequence, text
from turnout_encoders.types import Document

_MAX_PARAMETERS = 100
_MAX_SCHEMAS = 200  # looked into for one tool, whatever refers to whatever


def document(tool: Tool) -> Document:
    is_skill = tool.kind == "skill"
    return Document(
        id=tool.id,
        name=tool.name,
        description=tool.description,
        source=tool.source,
        parameters=() if is_skill else _parameters(tool.input_schema or {}),
        tags=tool.tags,
        examples=tool.examples,
        read_only=tool.read_only,
        instructions=tool.instructions if is_skill else None,
        phrases=phrases(tool.name, **http) if (http := tool.http) else (),
    )


def _parameters(root: Schema) -> tuple[tuple[str, str], ...]:
    """List each argument's name and description, with a request body's fields in place of the body.

    Deeper fields are left out: they describe types that many tools share, such as a filter, and blur the tools.
    """
    found: dict[str, str] = {}
    waiting: deque[tuple[object, bool]] = deque([(root, True)])
    for _ in range(_MAX_SCHEMAS):
        if not waiting:
            break
        written, outermost = waiting.popleft()
        schema = followed(root, written)
        waiting.extend((part, outermost) for keyword in COMBINATORS for part in sequence(schema.get(keyword)))
        if "items" in schema:
            waiting.append((schema["items"], outermost))
        properties = mapping(schema.get("properties"))
        for name, item in properties.items():
            if len(found) == _MAX_PARAMETERS:
                return tuple(found.items())
            field = followed(root, item)
            # A tool whose only argument is an object, as a Pydantic model makes it, is in the same case as a body.
            if outermost and (name in ("body", "body_body") or len(properties) == 1) and _has_fields(root, field):
                waiting.append((field, False))
            else:
                found.setdefault(name, text(field.get("description")))
    return tuple(found.items())


def _has_fields(root: Schema, schema: Schema) -> bool:
    parts = [schema, schema.get("items"), *(part for key in COMBINATORS for part in sequence(schema.get(key)))]
    return any(not followed(root, part).keys().isdisjoint(("properties", "allOf")) for part in parts)
