"""From a list of messages, as OpenAI's and Anthropic's APIs have them, to the turns that steer a route."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from turnout_encoders.search.texts import spell

TURNS = 4  # more found the right tool no more often
_MAX_TURN = 100_000  # characters, as for a query
_REPLY_END = 150  # characters from each end of a long reply: its subject, and its question. Encoding the rest is slow.
_SPEAKERS = ("user", "assistant")
_TEXTS = ("text", "input_text", "output_text")
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use", "function_call", "custom_tool_call", "mcp_call")


class Message(BaseModel):
    """A message of OpenAI's or Anthropic's API, or an item of OpenAI's Responses API. Other fields are ignored."""

    model_config = ConfigDict(strict=True)

    role: Literal["user", "assistant", "system", "developer", "tool", "function"] | None = None
    content: Any = Field(default=None, description="A string, or a list of content blocks")
    tool_calls: Any = Field(default=None, description="The tools' names count, and their arguments don't")
    type: str | None = Field(default=None, description="Of an item that has no role, such as `function_call`")
    name: str | None = None

    @model_validator(mode="after")
    def _readable(self) -> Self:
        if self.role is None and self.type in (None, "message"):
            raise ValueError("needs a role")
        if self.role in _SPEAKERS and not isinstance(self.content, str | list | None):
            raise ValueError("its content must be a string or a list of blocks")
        return self

    def said(self) -> str:
        """Return its text and the names of the tools that it calls. Instructions and tools' results give nothing."""
        if self.role in _SPEAKERS:
            blocks = [*_as_list(self.content), *_as_list(self.tool_calls)]
        else:
            blocks = [{"type": self.type, "name": self.name}] if self.role is None else []
        return "\n".join(text for block in blocks for text in _texts(block)).strip()


def turns(context: Sequence[Message], query: str) -> tuple[str, ...]:
    """Pick the last few turns before `query`, oldest first. A run of tool calls doesn't push out the user's last."""
    kept: list[str] = []
    user_heard = False
    for message in reversed(context):
        by_user = message.role == "user"
        if len(kept) == TURNS - 1 and not (user_heard or by_user):
            continue
        text = message.said()
        if not by_user and len(text) > 2 * _REPLY_END:
            text = f"{text[:_REPLY_END]} {text[-_REPLY_END:]}"
        # A caller may well pass the whole conversation, the query included.
        if text and not (by_user and text == query.strip() and not user_heard):
            kept.append(text[-_MAX_TURN:])
        user_heard |= by_user and bool(text)
        if len(kept) == TURNS:
            break
    return tuple(reversed(kept))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _texts(block: Any) -> Iterator[str]:
    match block:
        case str():
            yield block
        case {"type": kind, "text": str(text)} if kind in _TEXTS:
            yield text
        case {"type": kind, "name": str(name)} if kind in _CALLS:
            yield spell(name[:200])
        case {"function": {"name": str(name)}} | {"custom": {"name": str(name)}}:
            yield spell(name[:200])
