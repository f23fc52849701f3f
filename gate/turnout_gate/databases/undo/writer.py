"""Write rows exactly as given: what the two engines share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from turnout_gate.protocol.rows import RowChange, Table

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


class Ending(NamedTuple):
    """How the database came to roll the whole transaction back."""

    at: RowChange
    error: str


class RowWriter(ABC):
    """Makes changes in a connection's transaction. One that finds no row like its `before` changes nothing."""

    ended: Ending | None = None

    def __init__(self, connection: "DatabaseConnection") -> None:
        self.connection = connection

    @abstractmethod
    def begin(self, append_only: Collection[str]) -> None:
        """Get ready for the writes. The schema's triggers must be able to add rows to these tables."""

    def check_triggers(self, tables: Iterable[Table]) -> None:  # noqa: B027
        """Raise InvalidAction if writing to these tables may have effects that a rollback wouldn't undo."""

    @abstractmethod
    def counts(self, deletes: Iterable[RowChange], most: int) -> Iterator[int]:
        """For each delete, count the rows that have exactly its values, up to `most`. Nothing is deleted."""

    @abstractmethod
    def write(self, changes: Iterable[RowChange]) -> str | None:
        """Make all the changes. If the database refuses one, make none, and return what it said."""

    @abstractmethod
    def write_at_once(self, changes: Sequence[RowChange]) -> str | None:
        """Do the same, with foreign keys checked only after the last change."""

    @abstractmethod
    def may_break_a_constraint(self, change: RowChange) -> bool:
        """Tell whether the row, as it was before, may break a constraint that was never checked for it."""

    def _run(self, statement: Sql) -> list[Any]:
        return self.connection.ask(statement.text, *statement.values)


def has_key(change: RowChange) -> bool:
    """Tell whether the row's key singles it out. SQLite lets a key be null."""
    return bool(change.table.key) and all(change.row[name] is not None for name in change.table.key)


def written_columns(change: RowChange) -> list[str]:
    """List the columns that an insert or an update gives. A generated one is computed again."""
    return [name for name in change.changed_columns if not change.table.columns[name].generated]


def compared_columns(change: RowChange) -> list[str]:
    """List the columns by which a change finds its row, apart from the key.

    An update by key compares only those that it writes, since a trigger may have changed others in the meantime.
    """
    names = change.changed_columns if has_key(change) else change.row
    return [name for name in names if not (change.table.columns[name].generated or change.table.columns[name].hidden)]
