"""JSON, JSON Lines, and indented values one after another as jq prints them: to one reader these are all the same."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from turnout.errors import Invalid
from turnout.limits import too_deep
from turnout.schemas.values import brief, integer, portable

_GAP = re.compile(r"(?:[\s\ufeff]+|(?:#|//)[^\n]*)*+")  # files joined with cat keep their byte-order marks
_RECORD = re.compile(r'\n\{\s?"')
_SWALLOWED = re.compile(r'(?:#|//)[^\n]*\{\s?"')  # as `curl -d` leaves JSON Lines that had a comment line
_NEXT_RECORD = re.compile(r"\s*(\{|\Z)")

# A hook written in Python lets other threads run after each object. Without one, and in orjson, the parser holds the
# interpreter lock from the first byte to the last.
_DECODER = json.JSONDecoder(object_hook=lambda members: members, parse_int=integer)


class Parsed(NamedTuple):
    """A JSON value, and where it stands in its text."""

    value: Any
    line: int
    start: int
    end: int


def is_json(text: str) -> bool:
    """Whether the text is meant as JSON, even if its first line is broken."""
    return text.startswith(("{", "["), skip_gap(text, 0)) or bool(_RECORD.search(text, 0, 2**16))


def read_json(text: str) -> Iterator[tuple[int, Any]]:
    """Read each top-level value of a catalog, with the line that it starts on."""
    for value, line, _, end in parse(text):
        try:
            value = portable(value)
        except Invalid:
            raise Invalid(f"line {line}: {too_deep()}") from None
        yield line, value
        if _SWALLOWED.match(text, end):
            raise Invalid(
                f"line {line} has a tool inside a comment: if its line breaks were lost, use curl --data-binary"
            )


def parse(text: str) -> Iterator[Parsed]:
    """Parse each top-level value."""
    parsed = Parsed(None, line=1, start=0, end=0)
    while (start := skip_gap(text, parsed.end)) < len(text):
        yield (parsed := _parse_at(text, start, parsed))


def members(text: str, container: Parsed) -> Iterator[Parsed]:
    """Locate the items of a parsed array, or an object's keys and values by turns."""
    parsed, separator = container, container.start
    while text[separator] not in "]}" and text[start := skip_gap(text, separator + 1)] not in "]}":
        yield (parsed := _parse_at(text, start, parsed))
        separator = skip_gap(text, parsed.end)


def skip_gap(text: str, position: int) -> int:
    """Return the position after any white space and comments."""
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _parse_at(text: str, start: int, previous: Parsed) -> Parsed:
    line = previous.line + text.count("\n", previous.start, start)
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise _not_json(error, start, line) from None
    except RecursionError:
        raise Invalid(f"line {line}: {too_deep()}") from None
    return Parsed(value, line, start, end)


def _not_json(error: json.JSONDecodeError, start: int, line: int) -> Invalid:
    line_end = error.doc.find("\n", start)
    # The parser only notices a record that was cut short when it reaches the next one.
    if error.doc[start] == "{" and 0 <= line_end <= error.pos and _NEXT_RECORD.match(error.doc, line_end):
        return Invalid(f"line {line} is not valid JSON: it ends before its object does")
    cause = error.msg.removesuffix(" at")
    near = brief(error.doc[max(error.pos - 10, start) : error.pos + 10])
    return Invalid(
        f"line {error.lineno} is not valid JSON: {cause[0].lower()}{cause[1:]} at column {error.colno}, near {near}"
    )
