"""Rows as JSON, within limits."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from turnout_gate.protocol.errors import InvalidAction
from turnout_gate.protocol.numbers import is_wide, may_be_rounded
from turnout_gate.protocol.rows import RowChange
from turnout_gate.protocol.simulator import Json

MOST_ROWS, MOST_BYTES = 1000, 256 * 2**10
MOST_ROW_BYTES = 64 * 2**20
ROW_TOO_LARGE = f"a row of the result is over the limit of {MOST_ROW_BYTES // 2**20} MiB; select less"
CUT_LETTERS = 8000  # of a value that is cut, so that its row leaves room for others
SAMPLE_ROWS, SAMPLE_COLUMNS, SAMPLE_LETTERS = 5, 50, 200


@dataclass(frozen=True)
class LongText:
    """Text that is too long for any result. As UTF-8 it takes as little as a quarter of a string's memory."""

    raw: bytes

    def __len__(self) -> int:
        return len(self.raw)

    def __str__(self) -> str:
        return self.raw[:MOST_BYTES].decode(errors="replace")


class Result:
    """Collects a statement's rows. Once one doesn't fit, it is `truncated`, and the caller stops adding.

    A row that would fit in no result has its long values cut.
    """

    def __init__(self) -> None:
        self.columns: list[str] = []
        self.truncated = False
        self._rows: list[list[Any]] = []
        self._cut: set[int] = set()  # the places of the columns in which a value was cut
        self._bytes = 0

    def add(self, row: Sequence[Any]) -> None:
        size = sum(len(value) for value in row if isinstance(value, str | bytes | LongText))
        if size > MOST_ROW_BYTES:
            raise InvalidAction(ROW_TOO_LARGE)
        values = whole = [as_json(value) for value in row]
        size = size if size > MOST_BYTES else len(json.dumps(values))
        letters = CUT_LETTERS
        while size > MOST_BYTES and letters:
            values = [_cut(value, stored, letters) for value, stored in zip(whole, row, strict=True)]
            size, letters = len(json.dumps(values)), letters // 2
        self._bytes += size
        self.truncated = len(self._rows) == MOST_ROWS or self._bytes > MOST_BYTES
        if not self.truncated:
            self._rows.append(values)
            self._cut.update(place for place, value in enumerate(values) if value is not whole[place])

    def json(self) -> Json:
        result = {"columns": self.columns, "rows": self._rows, "truncated": self.truncated or bool(self._cut)}
        return result | {"cut": [self.columns[place] for place in sorted(self._cut)]} if self._cut else result


def _cut(value: Any, stored: Any, letters: int) -> Any:
    """Shorten a value to its first letters and a note of its length. A list or an object is cut as JSON text."""
    if not isinstance(value, str | list | dict):
        return value
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    length = f"{len(stored):,} bytes" if isinstance(stored, bytes | LongText) else f"{len(text):,} characters"
    note = f"… [cut: {length} in all]"
    return text[:letters] + note if len(text) > letters + len(note) else value


def as_json(value: Any) -> Any:
    """Convert a column's value to JSON. What a reader of JSON might not hold exactly becomes text."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(value) if is_wide(value) else value
    if isinstance(value, float):
        return value if math.isfinite(value) and not may_be_rounded(value) else str(value)
    if isinstance(value, Decimal):
        if not _fits_a_double(value):
            return format(value, "f")
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, bytes):
        return "\\x" + value[:MOST_BYTES].hex()
    if isinstance(value, list | tuple):
        return [as_json(each) for each in value]
    return {key: as_json(each) for key, each in value.items()} if isinstance(value, dict) else str(value)


def json_value(text: str | bytes) -> Any:
    """Read a JSON column. One with a number that a double would round stays text, which can be written back."""

    def exact(digits: str) -> Any:
        if not _fits_a_double(Decimal(digits)):
            raise OverflowError
        return json.loads(digits)

    try:
        return json.loads(text, parse_int=exact, parse_float=exact)
    except OverflowError:
        return text if isinstance(text, str) else text.decode()


def _fits_a_double(number: Decimal) -> bool:
    return number.is_finite() and not is_wide(number) and Decimal(repr(float(number))) == number


def sample_of(changes: Sequence[RowChange]) -> Json:
    """Shorten a few rows of each table for a person to read: `{table: {"before": [...], "after": [...]}}`."""
    sample: Json = {}
    for change in changes:
        sides = sample.setdefault(change.table.name, {"before": [], "after": []})
        for side, row in (("before", change.before), ("after", change.after)):
            if (
                row
                and len(sides[side]) < SAMPLE_ROWS
                and (shown := change.table.shown(row, list(row)[:SAMPLE_COLUMNS]))
            ):
                sides[side].append({column: _shortened(value) for column, value in shown.items()})
    return {table: sides for table, sides in sample.items() if any(sides.values())}


def _shortened(value: Any) -> Any:
    text = value if isinstance(value, str) else json.dumps(value)
    return value if len(text) <= SAMPLE_LETTERS else text[:SAMPLE_LETTERS] + "…"
