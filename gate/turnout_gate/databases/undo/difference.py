"""Work out how the rows differ from what they were before some steps, in whatever order the steps are listed."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import replace

from turnout_gate.protocol.rows import Row, RowChange, Table


def difference(steps: Iterable[RowChange]) -> list[RowChange]:
    """List the fewest changes that do what all the steps do. It is empty if they cancel out.

    Rows count by their values alone, as in a multiset, since a row's address doesn't last from one commit to the next.
    """
    balance: Counter[Hashable] = Counter()  # for each version: how many more rows have it now than at first
    deletes: dict[Hashable, RowChange] = {}  # the change that takes a version away
    inserts: dict[Hashable, RowChange] = {}
    became: dict[Hashable, Hashable] = {}
    for step in steps:
        old, new = version(step.table, step.before), version(step.table, step.after)
        if old:
            balance[old] -= 1
            deletes.setdefault(old, replace(step, after=None, after_at=None))
        if new:
            balance[new] += 1
            inserts[new] = replace(step, before=None, before_at=None)
        if old and new and old != new:
            became[old] = new

    # A version that is gone and one that is new make an update, if one became the other or they have the same key.
    added = +balance
    by_key = {inserts[new].table.identity(inserts[new].row): new for new in added}
    changes = []
    for old in (-balance).elements():
        change = deletes[old]
        new = _descendant(old, became, added) or by_key.get(change.table.identity(change.row))
        if added[new] > 0:
            added[new] -= 1
            change = replace(change, after=inserts[new].after, after_at=inserts[new].after_at)
        changes.append(change)
    return changes + [inserts[new] for new in added.elements()]


def inverse(change: RowChange) -> RowChange:
    return replace(
        change, before=change.after, after=change.before, before_at=change.after_at, after_at=change.before_at
    )


def version(table: Table, row: Row | None) -> Hashable:
    """Make a row's values hashable. Their types are part of it, since SQLite stores 1 and 1.0 differently."""
    if row is None:
        return None
    values = [row[name] for name, column in table.columns.items() if not column.generated]
    return table.name, *values, *map(type, values)


def _descendant(old: Hashable, became: dict[Hashable, Hashable], added: Counter[Hashable]) -> Hashable:
    """Follow a version through its updates, to one that is still there. Each link is followed only once."""
    while (old := became.pop(old, None)) is not None:
        if added[old] > 0:
            return old
    return None
