"""Look at a write's rows: judge them by the rules about changes, and find what needs a person by default."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from turnout_gate.databases.change_rules import no_table, wrong_rule
from turnout_gate.databases.recording import NO_TRIGGER, TOO_LARGE
from turnout_gate.protocol.errors import InvalidAction, SimulatorFault
from turnout_gate.protocol.in_place import Change, Concerns
from turnout_gate.protocol.rows import Column, RowChange, Table

if TYPE_CHECKING:
    from turnout_gate.databases.connection import DatabaseConnection

_NOT_FINITE = {"NaN": "NaN", "Infinity": "infinity", "-Infinity": "infinity"}  # as PostgreSQL writes them
_KINDS = {int: "a number", float: "a number", str: "text", bytes: "a blob", type(None): "null"}


class Inspection:
    """One change, on the connection in whose transaction it is."""

    def __init__(self, connection: "DatabaseConnection", change: Change) -> None:
        self._connection, self._options, self._change = connection, connection.options, change
        self._rows = [row for row in change.rows if row.changed_columns]
        self._names_in = cache(connection.names_reached)
        self._tables = _change_rule_tables(connection)

    def concerns(self, eased: Collection[str]) -> Concerns:
        if forbidden := next(self._matches("refuse", self._rows), None):
            return Concerns(forbidden=f"the rule {forbidden[0]} refuses {_worded(forbidden[1])}")
        asked = [f"the rule {rule} asks about {_worded(rows)}" for rule, rows in self._matches("ask", self._rows)]
        return Concerns(
            asked="; ".join(asked) or None,
            evades=self._spoilt_value() or self._eased_by_deleting(eased),
            doubted=self._unseen_rows() or self._whole_table(),
        )

    def statements_behind(self, branches: Collection[str]) -> list[int]:
        """List the statements that changed what these branches measure: rows with their keys, or else their tables."""
        keys = defaultdict(set)
        for branch in branches:
            rule, _, key = branch.partition(":")
            keys[self._options.rules[rule]].add(key)
        statements: set[int] = set()
        for query, broken in keys.items():
            steps = [step for step in self._change.steps if self._reads(query, step.table)]
            statements.update(step.statement for step in [each for each in steps if _keys(each) & broken] or steps)
        return sorted(statements)

    def _matches(self, then: str, rows: Sequence[RowChange]) -> Iterator[tuple[str, list[RowChange]]]:
        """Yield each rule of this kind whose condition holds for any of the rows, with those rows."""
        for name, table in self._tables.items():
            rule = self._options.changes[name]
            if rule.then != then or not (judged := [row for row in rows if row.table.is_part_of(table)]):
                continue
            try:
                matching = self._connection.rows_where(rule.when, table, judged)
            except InvalidAction as error:
                raise SimulatorFault(f"the rule {name} can't be judged: {error}") from None
            if matching:
                yield name, matching

    def _not_allowed(self, rows: Sequence[RowChange]) -> list[RowChange]:
        allowed = {id(row) for _, matching in self._matches("allow", rows) for row in matching}
        return [row for row in rows if id(row) not in allowed]

    def _spoilt_value(self) -> str | None:
        """Find a value that a rule reads, and that has become null, NaN or of another type. No rule would see it."""
        spoilt = {id(row): found for row in self._rows if (found := next(self._spoilt_columns(row), None))}
        for row in self._not_allowed([row for row in self._rows if id(row) in spoilt]):
            column, kind, rule = spoilt[id(row)]
            return f"{_worded([row])} would turn {column} into {kind}, and the rule {rule} reads it"
        return None

    def _spoilt_columns(self, row: RowChange) -> Iterator[tuple[str, str, str]]:
        if row.before is None or row.after is None:
            return
        for name in row.changed_columns:
            old, new = (_kind(row.table.columns[name], side[name]) for side in (row.before, row.after))
            is_value = new in ("a number", "text", "a blob")
            if old != new and not (is_value and old in ("null", "NaN", "infinity")):
                yield from ((name, new, rule) for rule in self._rules_reading(row.table, name))

    def _rules_reading(self, table: Table, column: str) -> Iterator[str]:
        for name, query in self._options.rules.items():
            if self._reads(query, table) and column.lower() in self._names_in(query):
                yield name
        for name, own_table in self._tables.items():
            rule = self._options.changes[name]
            query = f"select {rule.when}"
            reads_table = rule.then != "allow" and (table.is_part_of(own_table) or self._reads(query, table))
            if reads_table and column.lower() in self._names_in(query):
                yield name

    def _eased_by_deleting(self, eased: Collection[str]) -> str | None:
        deleted = [row for row in self._rows if row.after is None]
        counted = [name for name in self._change.unseen if self._change.effects[name]["deleted"]]
        for rule in sorted(eased) if deleted or counted else ():
            query = self._options.rules[rule]
            rows = self._not_allowed([row for row in deleted if self._reads(query, row.table)])
            tables = [name for name in counted if _is_among(name, self._names_in(query))]
            if rows or tables:
                what = _worded(rows) if rows else f"the delete from {tables[0]}"
                return f"{what} would ease the rule {rule} by taking away what it measures"
        return None

    def _unseen_rows(self) -> str | None:
        for table, why in self._change.unseen.items():
            counts = self._change.effects[table]
            if why not in (NO_TRIGGER, TOO_LARGE):
                continue
            if (unjudged := self._rules_on(table)) or counts["updated"] or counts["deleted"]:
                lost = f", so it can't judge the rule {' or '.join(unjudged)}" if unjudged else ""
                mend = f". Its owner can run what `{self._options.setup_command}` prints" if why == NO_TRIGGER else ""
                return f"the gate can't see which rows of {table} it changes, as {why}{lost}{mend}"
        return None

    def _rules_on(self, name: str) -> list[str]:
        """List the rules that refuse a change to this table, or ask about one."""
        rules = [rule for rule in self._tables if self._options.changes[rule].then != "allow"]
        table = self._connection.table(name) if rules else None
        return [rule for rule in rules if table and table.is_part_of(self._tables[rule])]

    def _whole_table(self) -> str | None:
        """Find a table of which no row was left alone. Two one-row writes, as in a transfer, are ordinary anywhere."""
        if self._options.approve_above is None:
            return None
        counts: Counter[tuple[str, str]] = Counter((row.table.name, row.operation) for row in self._change.rows)
        for table in self._change.unseen:
            for operation, rows in self._change.effects[table].items():
                counts[table, operation] = rows
        for table in self._change.effects:
            taken = counts[table, "updated"] + counts[table, "deleted"]
            written = counts[table, "updated"] + counts[table, "inserted"]
            if taken >= (2 if table in self._change.bulk else 3) and self._has_at_most(table, written):
                return f"it would change every row of {table}"
        return None

    def _has_at_most(self, name: str, rows: int) -> bool:
        table = self._connection.table(name)
        if table is None or all(column.hidden for column in table.columns.values()):
            return False
        return not self._connection.ask(f"select 1 from {table.sql} limit 1 offset {rows}")

    def _reads(self, query: str, table: Table) -> bool:
        names = self._names_in(query)
        return any(_is_among(name, names) for name in (table.name, *table.ancestors))


def _is_among(table: str, names: Collection[str]) -> bool:
    """Look for a table without its schema. A dot may also be part of its own name."""
    parts = table.lower().split(".")
    return any(".".join(parts[at:]) in names for at in range(len(parts)))


def _worded(rows: Sequence[RowChange]) -> str:
    return rows[0].in_words() + (f" and {len(rows) - 1:,} more" if len(rows) > 1 else "")


def _change_rule_tables(connection: "DatabaseConnection") -> dict[str, str]:
    """Find the table of each rule about changes. One that is gone is a fault, or its rule would fall silent."""
    rules = connection.options.changes
    names = connection.table_names([rule.table for rule in rules.values()]) if rules else []
    tables = {}
    for (name, rule), table in zip(rules.items(), names, strict=True):
        if table is None:
            raise SimulatorFault(str(wrong_rule(name, no_table(rule))))
        tables[name] = table
    return tables


def _keys(step: RowChange) -> set[str]:
    """Collect the values of a row's primary and foreign keys, as text."""
    names = [name for name, column in step.table.columns.items() if column.references or name in step.table.key]
    return {str(row[name]) for row in (step.before, step.after) if row for name in names}


def _kind(column: Column, value: Any) -> str:
    if column.numeric and value in _NOT_FINITE:
        return _NOT_FINITE[value]
    return "infinity" if isinstance(value, float) and math.isinf(value) else _KINDS[type(value)]
