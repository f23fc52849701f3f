"""Read what the capture needs to know of SQLite's tables, and bind their values exactly."""

import re
from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple

from turnout_gate.databases.connection import Rows
from turnout_gate.databases.results import as_json
from turnout_gate.databases.statement import SQLITE, SqlToken, quoted, tokens
from turnout_gate.protocol.rows import Column, Table

Ask = Callable[..., Rows]

_RANDOM = re.compile(r"random", re.IGNORECASE)
_UNIQUE = """select listed.name, origin, sql from pragma_index_list(?) as listed
    left join sqlite_master as stored on (stored.type, stored.name) = ('index', listed.name) where "unique" """


class ForeignKey(NamedTuple):
    columns: list[str]
    parent: str
    parent_columns: list[str | None]  # None stands for the parent's key


class StoredTable(NamedTuple):
    table: Table
    rowid: str | None  # a name for it that no column has
    conflicts: list[str]  # for each unique index, a condition that finds the row which `new` would replace
    foreign_keys: list[ForeignKey]


def read_table(ask: Ask, name: str, *, has_rowid: bool, has_triggers: bool) -> StoredTable:
    described = ask("select name, type, dflt_value, pk, hidden from pragma_table_xinfo(?)", name)
    key = tuple(column for _, column in sorted((place, column) for column, _, _, place, _ in described if place))
    indexes = ask(_UNIQUE, name)
    key_is_rowid = has_rowid and all(origin != "pk" for _, origin, _ in indexes)
    listed = ask('select id, "table", "from", "to" from pragma_foreign_key_list(?) order by id, seq', name)
    foreign_keys = []
    for (_, parent), parts in groupby(listed, lambda row: row[:2]):
        _, _, own, theirs = zip(*parts, strict=True)
        foreign_keys.append(ForeignKey(list(own), parent, list(theirs)))
    columns = {
        column: Column(
            column,
            type_,
            _as_json,
            generated=hidden > 1,
            fresh=(key_is_rowid and column in key) or bool(_RANDOM.search(default or "")),
            references=any(column in each.columns for each in foreign_keys),
        )
        for column, type_, default, _, hidden in described
    }
    taken = {column.lower() for column in columns}
    rowid = next((alias for alias in ("rowid", "_rowid_", "oid") if alias not in taken), None) if has_rowid else None
    conflicts = [_conflict(ask, index, sql, list(columns)) for index, _, sql in indexes]
    if rowid:
        conflicts.append(f"{rowid} = new.{rowid}")
    table = Table(name, f"main.{quoted(name)}", columns, key, has_triggers)
    return StoredTable(table, rowid, conflicts, foreign_keys)


def bound(value: Any) -> tuple[str, Any]:
    """Give a placeholder for an exact value, and what to bind to it. Text that isn't valid has to go as bytes."""
    if isinstance(value, str):
        return "cast(? as text)", value.encode(errors="surrogateescape") if _is_invalid(value) else value
    return {int: "cast(? as integer)", float: "cast(? as real)"}.get(type(value), "?"), value


def _is_invalid(text: str) -> bool:
    return not text.isascii() and re.search("[\udc80-\udcff]", text) is not None


def _as_json(value: Any) -> Any:
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, str) and _is_invalid(value):
        return value.encode(errors="surrogateescape").decode(errors="replace")
    return as_json(value)


def _conflict(ask: Ask, index: str, sql: str | None, columns: list[str]) -> str:
    """Write a condition that the index can answer, also if it is partial or on expressions."""
    expressions, where = _parts_of_index(sql) if sql else ([], "")
    new_row = ", ".join(f"new.{quoted(column)} as {quoted(column)}" for column in columns)
    terms = []
    for place, column, collation in ask("select seqno, name, coll from pragma_index_xinfo(?) where key", index):
        own = quoted(column) if column is not None else f"({expressions[place]})"
        new = f"new.{own}" if column is not None else f"(select {own} from (select {new_row}))"
        terms.append(f"{own} = {new} collate {quoted(collation)}")
    return " and ".join([*terms, f"({where}\n)"] if where else terms)


def _parts_of_index(sql: str) -> tuple[list[str], str]:
    """Split CREATE INDEX into the text of each item that it lists, and that of its WHERE."""
    items: list[list[SqlToken]] = []
    depth, where = 0, ""
    for token in tokens(sql, SQLITE):
        depth += token.nesting
        if depth == 1 and token.is_sign("(", ","):
            items.append([])
        elif depth and not (depth == 1 and token.is_word("asc", "desc")):
            items[-1].append(token)
        elif items and token.is_word("where"):
            where = sql[token.end :]
            break
    return [sql[item[0].start : item[-1].end] for item in items], where
