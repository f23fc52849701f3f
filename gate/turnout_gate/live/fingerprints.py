"""Fingerprints of the rows that a person was shown, so that their answer holds for those rows and values.

A second try is never quite the first: the clock has moved on, and new rows get other keys. So a value is compared
without its times, which must have moved as the clock has, and with the first try's keys in place of the second's.
Columns that differ even between two tries in a row, as a random token does, aren't compared.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product
from typing import Any

from pydantic import SkipValidation

from turnout_gate.live.encoding import Stored
from turnout_gate.protocol.in_place import Change
from turnout_gate.protocol.rows import Column, Row, RowChange

SLACK_S = 60.0  # for a time that is cut to the minute, and for the clocks of two replicas
NEAR_S = 400 * 86_400  # a number is taken for a time only this close to the present
MOST_KEYS_IN_A_TEXT = 6  # each may be a key or just an equal number, and every combination is tried
_TIME = re.compile(
    r"""(?P<day>\d{4}-\d\d-\d\d[ T])? (?P<clock>\d\d:\d\d (:\d\d)?) (\.\d+)?
    | (?<!\d) (?P<packed>20\d{6}) [-_T]? (?P<packed_clock>\d{6})
    | (?<![\w.]) ((?P<unix>\d{10}) (\d{3}|\d{6})? (\.\d+)? | (?P<julian>24\d{5}\.\d+)) (?![\w.])""",
    re.VERBOSE,
)
_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_KEY = re.compile(rf"({_UUID}|[0-9a-fA-F]{{16,}}|[1-9]\d*)")
_WORD = re.compile(r"\\[nrt]|(\w+)")  # in JSON, where a line's end is a letter too
_NAMES_A_KEY = re.compile(r"(id|key|pk|ref|no|number)$", re.IGNORECASE)
_JULIAN_DAY_OF_1970 = 2_440_587.5

Cell = list[Any]  # a value's digest without its times, and then those times
OldKeys = Mapping[str, Sequence[str]]  # for a new row's key, the first try's; two tables may have the same new key
Varying = Mapping[str, Sequence[str]]  # for each table, the columns whose new values are made up afresh in each try


@dataclass(frozen=True)
class SeenRows(Stored):
    """What a decision that waits would change. It holds no value but times and new keys."""

    at: float
    # Each row is `{table, operation, id, changed, before, after}`. The last two have a cell for each column.
    rows: SkipValidation[list[dict[str, Any]]]
    new_keys: SkipValidation[dict[str, list[str]]]  # by table
    unseen: SkipValidation[list[str]]  # the tables of which the person saw only counts
    varying: SkipValidation[Varying]


class Fingerprinter:
    """Takes the fingerprints of one try's change. `at` is when it was made, by the real clock."""

    def __init__(self, change: Change, at: float, varying: Varying | None = None) -> None:
        self._change, self._at, self._varying = change, at, varying or {}
        self._new_keys: dict[str, list[str]] = defaultdict(list)
        for row in change.rows:
            columns = row.table.columns
            self._new_keys[row.table.name] += [
                str(row.row[name]) for name in columns if row.before is None and self._is_new_key(row, columns[name])
            ]

    def seen(self) -> SeenRows:
        rows = [
            {"table": row.table.name, "operation": row.operation, "id": self._id(row), "changed": row.changed_columns}
            | {side: self._cells(row, side) for side in ("before", "after")}
            for row in self._change.rows
        ]
        return SeenRows(self._at, rows, dict(self._new_keys), list(self._change.unseen), self._varying)

    @property
    def may_vary(self) -> bool:
        """Whether another try could give other values, apart from new keys, their foreign keys, and times."""
        updates = (row for row in self._change.rows if row.operation == "updated")
        resets = any(row.table.columns[name].fresh for row in updates for name in row.changed_columns)
        return resets or bool(self._change.made_up) or self._repeats_a_new_key()

    def varying(self, again: "Fingerprinter", action_text: str) -> Varying:
        """Find the columns that another try, made at once, has given other values. `action_text` is JSON."""
        words, old_keys = set(_WORD.findall(action_text.lower())), again._old_keys(self._new_keys)
        found: dict[str, set[str]] = defaultdict(set)
        for row, other in zip(self._change.rows, again._change.rows, strict=False):
            if row.table.name != other.table.name or row.before != other.before or not (row.after and other.after):
                continue
            for name, column in row.table.columns.items():
                cell, value = self._cell(row, "after", name, row.after[name]), other.after.get(name)
                cells = (again._cell(other, "after", name, each) for each in _readings(row, name, value, old_keys))
                if column.references or any(each[0] == cell[0] for each in cells):
                    continue
                follows_a_key = str(row.after[name]) in old_keys.get(str(value), ())
                is_named = set(_WORD.findall(name.lower())) <= words
                if follows_a_key or not self._is_amount(row, column, value, is_named=is_named):
                    found[row.table.name].add(name)
        return {table: sorted(names) for table, names in found.items()}

    def ids(self) -> dict[str, RowChange]:
        """Give each row that is changed by its id, which is the same in any write that touches it."""
        return {self._id(row): row for row in self._change.rows if row.changed_columns}

    def beyond(self, seen: SeenRows) -> str | None:
        """Say how this change differs from the one that was seen, if it does. It may have fewer rows.

        It must have been made with the same `varying`.
        """
        if lost := set(self._change.unseen) - set(seen.unseen):
            return f"the gate can no longer see which rows of {min(lost)} it changes"
        old_keys, unmatched = self._old_keys(seen.new_keys), defaultdict(list)
        for each in seen.rows:
            unmatched[each["table"], each["operation"], None if each["before"] is None else each["id"]].append(each)
        for row in self._change.rows:
            if row.table.name in seen.unseen:
                continue
            candidates = unmatched[row.table.name, row.operation, None if row.before is None else self._id(row)]
            match = next((each for each in candidates if self._matches(row, each, seen.at, old_keys)), None)
            if match:
                candidates.remove(match)
            elif row.changed_columns:
                what = "has other values than were approved" if candidates else "is not among the rows approved"
                return f"{row.in_words()} {what}"
        return None

    def _old_keys(self, earlier: Mapping[str, Sequence[str]]) -> OldKeys:
        """Pair this try's new keys with those of an earlier one, table by table."""
        old_keys = defaultdict(list)
        for table, keys in self._new_keys.items():
            for new, old in zip(keys, earlier.get(table, ()), strict=False):
                if new != old:
                    old_keys[new].append(old)
        return old_keys

    def _repeats_a_new_key(self) -> bool:
        """Tell whether a column with no foreign key may refer to a new row. It may also just hold an equal number."""
        keys = {key for each in self._new_keys.values() for key in each}
        return any(
            str(row.after[name]) in keys
            for row in self._change.rows
            for name, column in row.table.columns.items()
            if row.after and not (column.fresh or column.references)
        )

    def _matches(self, row: RowChange, seen: Mapping[str, Any], then: float, old_keys: OldKeys) -> bool:
        for side, name in product(("before", "after"), {*row.changed_columns, *seen["changed"]}):
            values: Row | None = getattr(row, side)
            if values is None:
                continue
            if name not in values or name not in seen[side]:
                return False
            cells = (self._cell(row, side, name, value) for value in _readings(row, name, values[name], old_keys))
            if not any(self._agree(cell, seen[side][name], then, side) for cell in cells):
                return False
        return True

    def _agree(self, cell: Cell, seen: Cell, then: float, side: str) -> bool:
        if cell[0] != seen[0]:
            return False
        return all(
            new == old
            or abs((new - self._at) - (old - then)) <= SLACK_S
            or (side == "before" and then - SLACK_S <= new <= self._at + SLACK_S)  # another writer's stamp
            for new, old in zip(cell[1:], seen[1:], strict=True)
        )

    def _id(self, row: RowChange) -> str:
        """Identify a row by its key. A new one may get any key, so it goes by its values."""
        if row.before is not None:
            return _digest(row.table.identity(row.before))
        made_up = row.table.key if self._change.made_up else ()
        names = [name for name, column in row.table.columns.items() if name not in made_up or column.references]
        return _digest([row.table.name, *(self._cell(row, "after", name, row.row[name])[0] for name in names)])

    def _cells(self, row: RowChange, side: str) -> dict[str, Cell] | None:
        values: Row | None = getattr(row, side)
        return None if values is None else {name: self._cell(row, side, name, values[name]) for name in values}

    def _cell(self, row: RowChange, side: str, name: str, value: Any) -> Cell:
        column, made_up = row.table.columns[name], self._change.made_up
        if row.before is None and (_is_fresh(column) or (row.by_trigger and "session" in made_up)):
            return [""]
        if side == "after" and value is not None and name in self._varying.get(row.table.name, ()):
            return [""]
        text, times = value.hex() if isinstance(value, bytes) else str(value), []
        if row.before is None and self._is_counted_on(row, column):
            text = re.sub(r"\d+", "0", text)

        def without_time(found: re.Match[str]) -> str:
            if (seconds := _seconds(found, self._at)) is None:
                return found[0]
            times.append(seconds)
            return "\0"

        text = _TIME.sub(without_time, text)
        return [_digest([type(value).__name__, text, len(times)]), *times]

    def _is_new_key(self, row: RowChange, column: Column) -> bool:
        varies = column.name in row.table.key and column.name in self._varying.get(row.table.name, ())
        return varies or _is_fresh(column) or self._is_counted_on(row, column)

    def _is_counted_on(self, row: RowChange, column: Column) -> bool:
        """Tell whether a key may be `max(id) + 1`. Two tries in a row agree on that, and a later one may not."""
        return "max" in self._change.made_up and row.table.key[-1:] == (column.name,) and not column.references

    def _is_amount(self, row: RowChange, column: Column, value: Any, *, is_named: bool) -> bool:
        """Tell a number that the action sets from a key or a serial number. An approval never covers any amount."""
        is_inserted = row.before is None and not row.by_trigger  # an insert can set a column without naming it
        if not (column.numeric or isinstance(value, int | float)) or not (is_named or is_inserted):
            return False
        if row.before is None and column.name in row.table.key:
            return False
        is_serial = str(value).isdigit() and (not is_named or _NAMES_A_KEY.search(column.name))
        return "random" in self._change.made_up or not is_serial


def _is_fresh(column: Column) -> bool:
    return column.fresh and not column.references


def _readings(row: RowChange, name: str, value: Any, old_keys: OldKeys) -> Iterator[Any]:
    """Yield a value, and then what it was in the first try if it holds the key of a new row."""
    yield value
    column = row.table.columns[name]
    if not old_keys or not isinstance(value, str | int):
        return
    if column.numeric or isinstance(value, int) or value in old_keys:
        may_refer = column.references or column.generated or _NAMES_A_KEY.search(name)
        for old in old_keys.get(str(value), ()) if may_refer else ():
            yield int(old) if isinstance(value, int) and old.lstrip("-").isdigit() else old
        return
    parts = _KEY.split(value)
    places = [at for at, part in enumerate(parts) if part in old_keys][:MOST_KEYS_IN_A_TEXT]
    for choice in product(*((*old_keys[parts[at]], parts[at]) for at in places)) if places else ():
        chosen = dict(zip(places, choice, strict=True))
        yield "".join(chosen.get(at, part) for at, part in enumerate(parts))


def _seconds(found: re.Match[str], now: float) -> float | None:
    """Read a time as seconds since 1970. Its zone doesn't matter, as only differences are used."""
    try:
        if found["clock"]:
            return _timestamp((found["day"] or "1970-01-01 ") + found["clock"])
        if found["packed"]:
            seconds = _timestamp(f"{found['packed']}T{found['packed_clock']}")
        elif found["julian"]:
            seconds = (float(found["julian"]) - _JULIAN_DAY_OF_1970) * 86_400
        else:
            seconds = float(found["unix"])
    except ValueError:
        return None
    return seconds if abs(seconds - now) <= NEAR_S else None


def _timestamp(text: str) -> float:
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def _digest(values: Sequence[Any]) -> str:
    return hashlib.blake2b(ascii(list(values)).encode(), digest_size=10).hexdigest()
