"""Write single rows exactly as given: what the two engines share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from turnout_gate.databases.statement import quoted
from turnout_gate.protocol.rows import Row, RowChange, Table

if TYPE_CHECKING:
    from turnout_gate.databases.connection import DatabaseConnection


class Sql(NamedTuple):
    """A piece of a statement, and the values of its placeholders."""

    text: str
    values: Sequence[Any] = ()


def joined(separator: str, parts: Iterable[Sql]) -> Sql:
    parts = list(parts)
    return Sql(separator.join(part.text for part in parts), [value for part in parts for value in part.values])


def composed(template: str, *parts: Sql) -> Sql:
    """Put the parts in the places of the template's `{}`."""
    return Sql(template.format(*(part.text for part in parts)), joined("", parts).values)


class RowWriter(ABC):
    """Makes changes in a connection's transaction. One whose row isn't as its `before` says changes nothing."""

    ended_by: str | None = None  # the error with which the database rolled the whole transaction back, if it did

    def __init__(self, connection: "DatabaseConnection") -> None:
        self.connection = connection

    def begin(self) -> None:  # noqa: B027
        """Get the transaction ready for the writes."""

    def check_triggers(self, tables: Iterable[Table]) -> None:  # noqa: B027
        """Raise InvalidAction if writing to these tables may have effects that a rollback wouldn't undo."""

    def finds(self, change: RowChange, rows: int) -> bool:
        """Tell whether the table has this many rows that are as the change left one."""
        assert change.after is not None
        table, row = change.table, change.after
        where = self._one_row(table, row, change.after_at) if rows == 1 else self._equals(table, row)
        query = composed(f"select 1 from {{}} where {{}} limit {rows}", self._name(table.sql), where)
        return len(self._run(query)) == rows

    @abstractmethod
    def write(self, changes: Iterable[RowChange]) -> str | None:
        """Make all the changes, in order. If the database refuses one, make none, and return what it said."""

    @abstractmethod
    def write_at_once(self, changes: Sequence[RowChange]) -> str | None:
        """Do the same, with foreign keys checked only after the last change."""

    @abstractmethod
    def may_break_a_constraint(self, change: RowChange) -> bool:
        """Tell whether the row, as it was before, may break a constraint that was never checked for it."""

    @abstractmethod
    def _value(self, value: Any) -> Sql: ...

    @abstractmethod
    def _equals(self, table: Table, row: Row) -> Sql:
        """Write a condition for the rows that have exactly these values. The primary key's index can answer it."""

    @abstractmethod
    def _one_row(self, table: Table, row: Row, address: Any) -> Sql:
        """Write a condition for one such row. In a table with no key, look first at the address where it last was."""

    def _name(self, sql: str) -> Sql:
        return Sql(sql)

    def _column(self, name: str) -> Sql:
        return self._name(quoted(name))

    def _run(self, statement: Sql) -> list[Any]:
        return self.connection.ask(statement.text, *statement.values)

    def _assignments(self, change: RowChange) -> Sql:
        assert change.after is not None
        after, columns = change.after, change.table.columns
        names = [name for name in change.changed_columns if not columns[name].generated]
        return joined(", ", (composed("{} = {}", self._column(name), self._value(after[name])) for name in names))


def stored_columns(table: Table) -> list[str]:
    """List the columns that a write gives: all but the generated ones."""
    return [name for name, column in table.columns.items() if not column.generated]


def has_key(table: Table, row: Row) -> bool:
    """Tell whether the row's key singles it out. SQLite lets a key be null."""
    return bool(table.key) and all(row[name] is not None for name in table.key)
