"""A request and a reply as the model has them, whichever API carried them."""

import re
import uuid
from dataclasses import dataclass, field
from typing import Any

import orjson

Json = dict[str, Any]

OPENAI_MAX_TOOLS = 128
_ESCAPE = re.compile(r'\\["\\n]')


@dataclass(frozen=True)
class Call:
    """A call that the model makes. Arguments that are a string go out as they are, where the API can carry that."""

    tool: str
    arguments: Any = field(default_factory=dict)


Reply = str | list[Call]


@dataclass
class Prompt:
    """One request. Its lists are in the order in which a provider caches: tools, instructions, messages."""

    path: str
    headers: dict[str, str]  # with names in lower case
    body: Json
    sent: list[str] = field(default_factory=list)  # each tool and each block
    read: list[str] = field(default_factory=list)  # what is paid for: a deferred tool stands where it was revealed
    tools: dict[str, Json] = field(default_factory=dict)  # the input schema of each that the model can call
    namespaces: dict[str, str] = field(default_factory=dict)  # in the Responses API, of the tools that have one
    texts: list[str] = field(default_factory=list)  # all that the model is told, results included
    results: list[str] = field(default_factory=list)  # of tools
    refusals: list[str] = field(default_factory=list)

    def require(self, holds: object, refusal: str) -> None:
        if not holds:
            self.refusals.append(refusal)

    def add(self, role: str, block: Json, *, read: bool = True) -> None:
        # A provider parses a block's own fields, so their order is no change. Within a schema it is one.
        piece = f"{role} {orjson.dumps(dict(sorted(block.items()))).decode()}"
        self.sent.append(piece)
        if read:
            # A definition is read as JSON. A message's text is read as it was written, without the wire's escapes.
            is_definition = role == "definition" or "tools" in block
            self.read.append(piece if is_definition else _ESCAPE.sub(_unescaped, piece))

    def add_result(self, content: str | list[Json]) -> None:
        self.results.append(text_of(content))
        self.texts.append(self.results[-1])

    def check_tool(self, name: str, schema: Json, *, longest_name: int) -> None:
        pattern = f"[a-zA-Z0-9_-]{{1,{longest_name}}}"
        self.require(re.fullmatch(pattern, name), f"The tool name {name!r} does not match ^{pattern}$")
        self.require(schema.get("type") == "object", f"The schema of {name!r} must have the type 'object'")
        combined = schema.keys() & {"oneOf", "anyOf", "allOf"}
        self.require(not combined, f"The schema of {name!r} has oneOf, anyOf or allOf at its top level")

    def check_openai_tool(self, function: Json, schema: Json) -> None:
        self.check_tool(function["name"], schema, longest_name=64)
        if function.get("strict"):
            self.require(_is_strict(schema), f"The schema of {function['name']!r} is not strict")

    def check_fields(self, block: Json, known: set[str]) -> None:
        self.require(block.keys() <= known, f"Unknown fields: {sorted(block.keys() - known)}")

    def extends(self, earlier: "Prompt") -> bool:
        """Say whether this is the earlier request with something added at its end."""
        return self.sent[: len(earlier.sent)] == earlier.sent


def text_of(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if "text" in block)
    return content or ""


def arguments_text(call: Call) -> str:
    return call.arguments if isinstance(call.arguments, str) else orjson.dumps(call.arguments).decode()


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _is_strict(schema: Json) -> bool:
    """Each object must require all its properties, and allow no others."""
    properties = schema.get("properties", {})
    is_closed = schema.get("additionalProperties") is False and properties.keys() == set(schema.get("required", ()))
    if schema.get("type") == "object" and not is_closed:
        return False
    inner = [*properties.values(), *schema.get("anyOf", ()), *schema.get("$defs", {}).values(), schema.get("items")]
    return all(_is_strict(each) for each in inner if isinstance(each, dict))


def _unescaped(escape: re.Match[str]) -> str:
    return "\n" if escape[0] == "\\n" else escape[0][1]
