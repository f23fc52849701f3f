"""Cuts a long result to its start, with a note that says how to read the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from mcp import types

from turnout.errors import Problem
from turnout.gateway.results import tokens
from turnout.gateway.results.shrinking import shrunken
from turnout.gateway.results.whole import heading, json_text, text_of
from turnout.schemas.checking import BrokenSchema, violation

READ = "read_result"
RESULT_ID, NEXT_OFFSET = "turnout/result", "turnout/offset"  # in `_meta`
NOTE_TOKENS = 150
_CLOSING_BLOCKS = 3  # a link to the next page, and the gateway's own notes, come last
_ENDING = 200  # characters. A log ends with its outcome, and JSON often with whether there is more.


OutputSchema = dict[str, Any] | None  # a pinned tool's, which its client holds each result to


@dataclass(frozen=True)
class Cut:
    """The parts of a long result that are shown."""

    id: str
    result: types.CallToolResult  # with the blocks before the note
    closing: list[types.ContentBlock]  # the short ones after it
    shown: int  # characters
    size: str  # of the whole, in words
    ending: str  # of the whole, unless the closing blocks show it
    forms: list[Any] | None  # of the structured content, if that was shrunk for `schema`
    schema: OutputSchema

    async def finished(self, *, kept: bool) -> types.CallToolResult:
        result, notes = self.result, [f"The result is cut here, after {self.shown:,} of its {self.size}."]
        if kept:
            result.meta = (result.meta or {}) | {RESULT_ID: self.id, NEXT_OFFSET: self.shown}
            notes.append(
                f'{READ} has it all: {{"id": "{self.id}", "offset": {self.shown}}} reads on, and '
                f'{{"id": "{self.id}", "find": "some text"}} searches it.'
            )
        else:
            notes.append("The tool ran, but the gateway couldn't keep the rest. If it only reads, ask it for less.")
        if self.schema is not None and self.forms is not None:
            result.structured_content = await _first_that_fits(self.forms, self.schema)
            if result.structured_content is None:  # a client checks no error against the schema
                result.is_error = True
                notes.append("It ran, and this is marked as an error only because no part of it fits its schema.")
        notes.append("Its last parts follow." if self.closing else f"It ends:\n…{self.ending}")
        result.content = [*result.content, types.TextContent(text=f"[{' '.join(notes)}]"), *self.closing]
        return result


def cut(result: types.CallToolResult, whole: str, id: str, limit: int, schema: OutputSchema) -> Cut:
    """Cut a result to `limit` tokens. `whole` is all of its text."""
    structured, room = result.structured_content, limit - NOTE_TOKENS
    closing = _closing(result.content, room // 5)
    ending = "" if closing else whole[-min(_ENDING, room // 10) :]
    room -= sum(tokens.count(text or "", room) for text in (ending, *map(text_of, closing)))
    forms = None
    if structured is not None:
        # A client may show a model both kinds of content, so they share the room.
        if (needed := tokens.count(json_text(structured), room)) <= room // 2:
            room -= needed
        elif schema is not None and not result.is_error:
            room //= 2
            forms = list(shrunken(structured, schema, room, f"[Cut. Read it all with {READ}, id {id}]"))
            structured = None
        else:
            structured = None  # a part of it would pass for the whole
    start = tokens.head(whole, room)
    blocks = _blocks_of(start, result.content)
    closing = [block for block in closing if not any(block is shown for shown in blocks)]
    estimate = tokens.count(start, room) * len(whole) / len(start)
    lines = whole.count("\n") + (not whole.endswith("\n"))
    size = f"{len(whole):,} characters (lines: {lines:,}; tokens: about {round(estimate, -2):,.0f})"
    shown = result.model_copy(update={"content": blocks, "structured_content": structured})
    return Cut(id, shown, closing, len(start), size, ending, forms, schema)


def _closing(content: Sequence[types.ContentBlock], room: int) -> list[types.ContentBlock]:
    """Pick the short texts at the end of a result."""

    def is_short(block: types.ContentBlock) -> bool:
        return isinstance(block, types.TextContent) and tokens.fits(block.text, room // _CLOSING_BLOCKS)

    return list(takewhile(is_short, reversed(content[1:][-_CLOSING_BLOCKS:])))[::-1]


def _blocks_of(start: str, content: Sequence[types.ContentBlock]) -> list[types.ContentBlock]:
    """Give the start of the whole text the blocks that it had, among all the binary ones."""
    blocks, position, is_first = [], 0, True
    for block in content:
        if (text := text_of(block)) is None:
            blocks.append(block)
            continue
        position += len(heading(block, is_first))
        if position + len(text) <= len(start):
            blocks.append(block)
        elif part := start[position:]:
            blocks.append(_with_text(block, part))
        position, is_first = position + len(text), False
    if rest := start[position:].removeprefix("\n"):  # of the structured content
        blocks.append(types.TextContent(text=rest))
    return blocks


def _with_text(block: types.ContentBlock, text: str) -> types.ContentBlock:
    if isinstance(block, types.EmbeddedResource):
        return block.model_copy(update={"resource": block.resource.model_copy(update={"text": text})})
    return types.TextContent(text=text, annotations=block.annotations)


async def _first_that_fits(forms: Sequence[Any], schema: dict[str, Any]) -> Any:
    for form in forms:
        try:
            if not await violation(schema, form):
                return form
        except BrokenSchema:  # so no client can check it either
            return form
        except Problem:
            continue
    return None
