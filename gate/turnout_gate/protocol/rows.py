"""A changed row, as it was before and after, and the net of many changes."""

import json
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from turnout_gate.protocol.simulator import Json

# Each column's value, exactly. From PostgreSQL: its text, or None. From SQLite: an int, a float, a str, bytes or None,
# where text that isn't valid holds its bytes as lone surrogates.
Row = Mapping[str, Any]
Operation = Literal["inserted", "updated", "deleted"]
OPERATIONS = ("inserted", "updated", "deleted")
MOST_KEY_LETTERS = 100  # in a reason
_SURROGATE = re.compile("[\udc80-\udcff]")
_WORDS = {"inserted": "the insert into", "updated": "the update of", "deleted": "the delete from"}


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # as SQL spells it
    as_json: Callable[[Any], Any] = field(compare=False, repr=False)  # from an exact value to one as in a result
    generated: bool = False  # computed from the other columns, so it can't be written
    always_identity: bool = False  # it is written only with OVERRIDING SYSTEM VALUE, and never updated
    fresh: bool = False  # its default is new for each row, as a sequence's or a random one is
    references: bool = False  # it is part of a foreign key
    hidden: bool = False  # the gate's role may not read it, so nobody is shown it
    numeric: bool = False  # its values are numbers, although they are given as text


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # as in a decision's `effects`, where a partition has its table's
    sql: str  # quoted, for a statement
    columns: Mapping[str, Column]
    key: tuple[str, ...]  # the primary key's columns, if there is one
    has_triggers: bool = False  # of its own, apart from the gate's and those of foreign keys
    row_security: bool = False  # policies may hide some of its rows from the gate's role
    ancestors: tuple[str, ...] = ()  # the names of the tables that it inherits from

    def is_part_of(self, name: str) -> bool:
        return name == self.name or name in self.ancestors

    def identity(self, row: Row) -> tuple[Any, ...]:
        """Tell a row from the table's others: by its key, or if it has none, by all its values."""
        key = tuple(row[name] for name in self.key)
        return (self.name, *key) if key and None not in key else (self.name, *(row[name] for name in sorted(row)))

    def shown(self, row: Row, names: Iterable[str]) -> Json:
        """Give these columns of a row as JSON, without those that are hidden."""
        columns = (self.columns[name] for name in names if not self.columns[name].hidden)
        return {each.name: None if row[each.name] is None else each.as_json(row[each.name]) for each in columns}


@dataclass(frozen=True)
class RowChange:
    table: Table
    before: Row | None  # None if it was inserted
    after: Row | None  # None if it was deleted
    # Where each version is stored, which holds only within the transaction: PostgreSQL's ctid, or SQLite's rowid.
    before_at: Hashable = None
    after_at: Hashable = None
    statement: int = 0  # the place, in its transaction, of the statement that last changed it
    by_trigger: bool = False  # a trigger's statement changed it. On SQLite that is known only of an insert.

    @property
    def operation(self) -> Operation:
        return "inserted" if self.before is None else "deleted" if self.after is None else "updated"

    @property
    def row(self) -> Row:
        """The row as it was, or as it is if it is new."""
        return self.before or self.after or {}

    @property
    def changed_columns(self) -> list[str]:
        """All of them in an insert or a delete. An update may change none."""
        if self.before is None or self.after is None:
            return list(self.row)
        return [name for name, old in self.before.items() if (new := self.after[name]) != old or _retyped(old, new)]

    def in_words(self) -> str:
        """Name the change for an agent, as in "the update of invoices (id 7) by statement 2"."""
        text = f"{_WORDS[self.operation]} {self.table_and_key()}"
        return f"{text} by statement {self.statement}" if self.statement else text

    def table_and_key(self) -> str:
        """Name the row, as in "invoices (id 7)". A policy may hide even its key."""
        table = self.table
        key = {} if table.row_security else table.shown(self.row, table.key)
        named = ", ".join(f"{name} {json.dumps(value, ensure_ascii=False)}" for name, value in key.items())
        return table.name + (f" ({named[:MOST_KEY_LETTERS]})" if key else "")

    def json(self) -> Json:
        """Give `{table, key, before, after}`, with values as in a result. A table with no key has None for it.

        Where that would hide a change, as from JSON's null to SQL's, both values are given as they are stored.
        """
        table = self.table
        before, after = (None if row is None else table.shown(row, row) for row in (self.before, self.after))
        if self.before and self.after and before and after:
            for name in self.changed_columns:
                old, new = self.before[name], self.after[name]
                if name in before and before[name] == after[name] and _is_plain(old) and _is_plain(new):
                    before[name], after[name] = old, new
        return {"table": table.name, "key": table.shown(self.row, table.key) or None, "before": before, "after": after}


def net(steps: Iterable[RowChange]) -> list[RowChange]:
    """Join the steps of each row into one change, from before the first to after the last.

    A row that was inserted and then deleted is left out. One that was deleted, and inserted again under its key, was
    updated.
    """
    changes = [change for change in _chained(steps) if change.row]
    deleted = {each.table.identity(each.row): at for at, each in enumerate(changes) if each.after is None}
    joined: dict[int, RowChange] = dict(enumerate(changes))
    for at, change in enumerate(changes):
        if change.before is None and (gone := deleted.pop(change.table.identity(change.row), None)) is not None:
            joined[gone] = _joined(joined[gone], joined.pop(at))
    return list(joined.values())


def _chained(steps: Iterable[RowChange]) -> list[RowChange]:
    """Link steps by the version of the row that they share. A trigger's may come before the one that set it off."""
    chains: dict[int, RowChange] = {}
    ends: dict[Hashable, int] = {}  # for a version, the chain that ends in it
    starts: dict[Hashable, int] = {}
    for place, step in enumerate(steps):
        old, new = _version(step, step.before, step.before_at), _version(step, step.after, step.after_at)
        first = place
        if old in ends:
            first = ends.pop(old)
            step = _joined(chains[first], step)
        if new in starts and starts[new] != first:
            step = _joined(step, chains.pop(starts.pop(new)))
        chains[first] = step
        if step.before is not None:
            starts[_version(step, step.before, step.before_at)] = first
        if step.after is not None:
            ends[_version(step, step.after, step.after_at)] = first
    return list(chains.values())


def _version(step: RowChange, row: Row | None, address: Hashable) -> Hashable:
    return None if row is None else (step.table.name, address, *row.values())


def _joined(first: RowChange, then: RowChange) -> RowChange:
    return replace(first, after=then.after, after_at=then.after_at, statement=max(first.statement, then.statement))


def _is_plain(value: Any) -> bool:
    """Tell whether JSON can hold an exact value as it is. Text with bytes that aren't valid has surrogates."""
    return not _SURROGATE.search(value) if isinstance(value, str) else value is None or isinstance(value, int)


def _retyped(old: Any, new: Any) -> bool:
    """Tell 1 from 1.0, which SQLite stores differently."""
    return type(old) is not type(new)
