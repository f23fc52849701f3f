"""Write rows exactly in PostgreSQL, where the gate's role can't switch a table's triggers off.

Neighbouring changes of one kind share a statement, whose parameters are arrays of their values as text.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from turnout_gate.databases.connection import TooSlow
from turnout_gate.databases.postgres_calls import CallGraph
from turnout_gate.databases.postgres_tables import row_text
from turnout_gate.databases.statement import POSTGRESQL, Statement, quoted
from turnout_gate.databases.undo.postgres_setup import WANTED_ROW
from turnout_gate.databases.undo.writer import RowWriter, Sql, compared_columns, composed, joined, written_columns
from turnout_gate.protocol.errors import InvalidAction
from turnout_gate.protocol.rows import RowChange, Table

_NOT_VALID = "select from pg_constraint where conrelid = %s::regclass and not convalidated"


class PostgresWriter(RowWriter):
    def begin(self, append_only: Collection[str]) -> None:
        """Have a write that must wait for another fail at once, so that it can be tried again later."""
        self.connection.ask("set constraints all immediate")

    def check_triggers(self, tables: Iterable[Table]) -> None:
        for table in tables:
            statement = Statement(f"delete from {table.sql}", (), POSTGRESQL)  # any write to it would do
            CallGraph(statement, self.connection.ask, self.connection.options.functions)

    def counts(self, deletes: Iterable[RowChange], most: int) -> Iterator[int]:
        for batch in _batches(deletes):
            yield from (count for [count] in self._run(batch.counting(most)))

    def write(self, changes: Iterable[RowChange]) -> str | None:
        return self._all_or_none(batch.writing() for batch in _batches(changes))

    def write_at_once(self, changes: Sequence[RowChange]) -> str | None:
        """Foreign keys are checked at the end of a statement, so the changes become the parts of one."""
        parts = (composed(f"part_{at} as ({{}})", batch.writing()) for at, batch in enumerate(_batches(changes)))
        return self._all_or_none([composed("with {} select", joined(", ", parts))])

    def may_break_a_constraint(self, change: RowChange) -> bool:
        return change.before is not None and bool(self.connection.ask(_NOT_VALID, change.table.sql))

    def _all_or_none(self, statements: Iterable[Sql]) -> str | None:
        ask = self.connection.ask
        ask("savepoint turnout_undo")
        try:
            for statement in statements:
                self._run(statement)
        except TooSlow:
            raise
        except InvalidAction as error:
            ask("rollback to turnout_undo; release turnout_undo")
            return str(error)
        ask(f"release turnout_undo; set local {WANTED_ROW} = ''")
        return None


class _Batch:
    """Changes of one kind to one table, from which one statement is made."""

    def __init__(self, changes: Sequence[RowChange]) -> None:
        self._changes, self._first, self._table = changes, changes[0], changes[0].table
        self._name = _escaped(self._table.sql)
        self._arrays: list[list[str | None]] = []  # the columns of `turnout_given`, with an item for each change

    def writing(self) -> Sql:
        first, name = self._first, self._name
        if first.before is None:
            values = self._new_values()
            listed = ", ".join(values), ", ".join(values.values())
            text = f"insert into {name} ({listed[0]}) overriding system value select {listed[1]} from {self._given()}"
            return Sql(text, self._arrays)
        where = self._one_row()
        if first.after is None:
            return Sql(f"delete from {name} using {self._given()} where {where}", self._arrays)
        assignments = ", ".join(f"{column} = {value}" for column, value in self._new_values().items())
        return Sql(f"update {name} set {assignments} from {self._given()} where {where}", self._arrays)

    def counting(self, most: int) -> Sql:
        found = f"select from {self._name} where {self._one_row() if most == 1 else self._matching()} limit {most}"
        text = f"select (select count(*) from ({found}) as found) from {self._given()} order by turnout_place"
        return Sql(text, self._arrays)

    def _new_values(self) -> dict[str, str]:
        values = {_column(name): self._value(name, "after") for name in written_columns(self._first)}
        if self._table.has_triggers:  # a row's values are computed just before its triggers fire
            wanted = self._item(lambda change: row_text(change.after, self._table.columns))
            column, value = next(iter(values.items()))
            values[column] = f"case when set_config('{WANTED_ROW}', {wanted}, true) <> '' then {value} end"
        return values

    def _matching(self) -> str:
        """Write a condition for the rows that are as the changes expect. The primary key's index can answer it.

        The other columns are compared as text, since json has no equality, and 1.0 equals 1.00.
        """
        names = compared_columns(self._first)
        columns, values = ", ".join(map(_column, names)), ", ".join(self._value(name, "before") for name in names)
        by_key = [f"{_column(name)} = {self._value(name, 'before')}" for name in self._table.key]
        return " and ".join([*by_key, f"row({columns})::text = row({values})::text"])

    def _one_row(self) -> str:
        """Write a condition for one matching row. With no key, look first at the address where it last was."""
        matching = self._matching()
        if self._table.key:
            return matching
        search, address = f"select ctid from {self._name} where {matching}", self._item(lambda each: each.before_at)
        found = f"coalesce(({search} and ctid = {address}::tid limit 1), ({search} limit 1))"
        return f"ctid = {found} and {matching}"  # partitions share addresses

    def _value(self, name: str, side: str) -> str:
        item = self._item(lambda change: getattr(change, side)[name])
        return f"cast({item} as {_escaped(self._table.columns[name].type)})"

    def _item(self, of: Callable[[RowChange], Any]) -> str:
        """Add a column to `turnout_given`, and return its name."""
        self._arrays.append([of(change) for change in self._changes])
        return f"turnout_{len(self._arrays)}"

    def _given(self) -> str:
        """Write the table of the parameters. It must come last, when all its columns are known."""
        arrays = ", ".join("%s::text[]" for _ in self._arrays)
        columns = ", ".join(f"turnout_{place}" for place in range(1, len(self._arrays) + 1))
        return f"unnest({arrays}) with ordinality as turnout_given({columns}, turnout_place)"


def _batches(changes: Iterable[RowChange]) -> Iterator[_Batch]:
    for _, group in groupby(changes, _kind):
        yield _Batch(list(group))


def _kind(change: RowChange) -> Hashable:
    """Tell which changes can share a statement. In a table with no key, two could find the same row."""
    if change.before is not None and not change.table.key:
        return object()
    return change.table.name, change.operation, *change.changed_columns


def _column(name: str) -> str:
    return _escaped(quoted(name))


def _escaped(sql: str) -> str:
    return sql.replace("%", "%%")
