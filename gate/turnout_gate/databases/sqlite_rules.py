"""Run rules on SQLite: rewrite a query that it would measure wrongly, find what one reads, and judge a changed row."""

import functools
from collections.abc import Sequence
from typing import Any

from turnout_gate.databases.change_rules import HAS_NEW, HAS_OLD, condition
from turnout_gate.databases.sqlite_tables import Ask, bound
from turnout_gate.databases.statement import SQLITE, quoted, tokens
from turnout_gate.protocol.rows import Row, RowChange, Table

_CLOCKS = {"current_timestamp": "datetime(?1)", "current_date": "date(?1)", "current_time": "time(?1)"}
_DATES = {"date", "time", "datetime", "julianday", "unixepoch", "strftime", "timediff"}


@functools.cache
def with_strict_names(query: str) -> str:
    """Quote names with backticks, so that a misspelt one is an error.

    SQLite reads a misspelt "name" as a string, and the rule would then never be broken.
    """
    for token in reversed(list(tokens(query, SQLITE))):
        if token.kind == "quoted" and query[token.start] == '"':
            query = f"{query[: token.start]}`{token.value.replace('`', '``')}`{query[token.end :]}"
    return query


@functools.cache
def with_one_time(query: str) -> tuple[str, bool]:
    """Put the parameter ?1 wherever the query reads the clock. Also tell whether it reads it anywhere.

    SQLite's clock runs on within a transaction. A rule such as "days overdue" would be worse after every statement.
    """
    changes, previous = [], ""
    inside = [""]  # for each open bracket, the word before it
    for token in tokens(query, SQLITE):
        if token.is_sign("("):
            inside.append(previous)
        elif token.is_sign(")") and len(inside) > 1:
            if inside.pop() in _DATES and previous == "(":  # as in date()
                changes.append((token.start, token.start, "?1"))
        elif token.is_word(*_CLOCKS):
            changes.append((token.start, token.end, _CLOCKS[token.value]))
        elif inside[-1] in _DATES and token.value.lower() == "'now'":
            changes.append((token.start, token.end, "?1"))
        previous = token.value
    for start, end, text in reversed(changes):
        query = f"{query[:start]} {text} {query[end:]}"
    return query, bool(changes)


def names_reached(query: str, ask: Ask) -> set[str]:
    """Collect, in lower case, the names in a query and in the views that it uses."""
    views = {name.lower(): str(sql) for name, sql in ask("select name, sql from sqlite_master where type = 'view'")}
    names: set[str] = set()
    unread = [query]
    while unread:
        # SQLite takes a string for a name where it needs one.
        found = {token.value.lower().strip("'") for token in tokens(unread.pop(), SQLITE) if token.kind}
        unread += [views[name] for name in found - names if name in views]
        names |= found
    return names


def rows_where(when: str, table: Table, rows: Sequence[RowChange], ask: Ask) -> list[RowChange]:
    """Choose the changed rows for which a condition over `old` and `new` is true. With no rows, only check it."""
    test = with_strict_names(condition(when, SQLITE))

    def holds(before: Row | None, after: Row | None) -> bool:
        (old, old_values), (new, new_values) = _as_query(table, before), _as_query(table, after)
        flags = f"select {int(before is not None)} as {HAS_OLD}, {int(after is not None)} as {HAS_NEW}"
        query = f"with old as materialized ({old}), new as materialized ({new}) select 1 from old, new, ({flags})"
        return bool(ask(f"{query} where {test}{'' if rows else ' limit 0'}", *old_values, *new_values))

    if not rows:
        holds(None, None)
    return [row for row in rows if holds(row.before, row.after)]


def _as_query(table: Table, row: Row | None) -> tuple[str, Sequence[Any]]:
    """Write a query for one row. Its empty first part gives each column the table's affinity and collation."""
    marks, values = zip(*(bound(row[name] if row else None) for name in table.columns), strict=True)
    return (
        f"select {', '.join(map(quoted, table.columns))} from {table.sql} where 0 union all select {', '.join(marks)}",
        values,
    )
