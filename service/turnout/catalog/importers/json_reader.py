"""JSON, JSON Lines, and indented values one after another as jq prints them: to one reader these are all the same."""

import json
import re
from collections.abc import Iterator
from typing import Any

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


def is_json(text: str) -> bool:
    """Whether the text is meant as JSON, even if its first line is broken."""
    return text.startswith(("{", "["), _skip(text, 0)) or bool(_RECORD.search(text, 0, 2**16))


def read_json(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value, with the line that it starts on."""
    line, previous, start = 1, 0, _skip(text, 0)
    while start < len(text):
        line += text.count("\n", previous, start)
        try:
            value, end = _DECODER.raw_decode(text, start)
            value = portable(value)
        except json.JSONDecodeError as error:
            raise _not_json(error, start, line) from None
        except (RecursionError, Invalid):
            raise Invalid(f"line {line}: {too_deep()}") from None
        yield line, value
        if _SWALLOWED.match(text, end):
            raise Invalid(
                f"line {line} has a tool inside a comment: if its line breaks were lost, use curl --data-binary"
            )
        previous, start = start, _skip(text, end)


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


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
