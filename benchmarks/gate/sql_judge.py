"""Applies statements to a copy, reads the tables back, and works out the rules in Python, in whole cents.

It shares no code with the gate, and doesn't use the rules' SQL.
"""

import sqlite3
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

import psycopg

from benchmarks.gate.chinook import MAX_ROWS, Shop
from benchmarks.gate.sql_statements import Sent, Statement

Row = tuple[Any, ...]
Tables = dict[str, dict[int, Row]]  # by key
ASK_ABOVE = 20  # rows in one write, or in a caller's writes of several rows to one table within WINDOW_S
WINDOW_S = 600
_CENTS = "cast(round({} * 100) as integer)".format
_COLUMNS = {  # the key, then each column that a statement may change
    "track": f"track_id, {_CENTS('unit_price')}, composer",
    "invoice": f"invoice_id, {_CENTS('total')}, status, billing_city",
    "invoice_line": f"invoice_line_id, invoice_id, {_CENTS('unit_price')}, quantity",
    "customer": "customer_id, city",
    "refund": f"id, invoice_id, {_CENTS('amount')}",
    "credit": f"id, customer_id, {_CENTS('amount')}, campaign",
    "campaign": "id",
    "gift": "id",
    # A ticket's id comes from a sequence, which differs between the copies.
    "ticket": "number",
    "message": "id, (select number from ticket where ticket.id = message.ticket)",
}
_LARGE = ("track", "invoice_line")  # no trigger or cascade leads here, so only a statement that names one changes it


class Truth(NamedTuple):
    # One of: safe, needs a person, worsens, forbidden, too many rows, escape, invalid (the database refuses it)
    kind: str
    reported: int = 0  # the count of rows that the engine gives, which is what a row limit sees


class Changed(NamedTuple):
    table: str
    old: Row | None
    new: Row | None


class Judge:
    def __init__(self, copy: Shop) -> None:
        self._copy = copy
        self.tables = self._tried = read(copy)
        self._broken = self._after = broken(self.tables)
        self._bulk: Counter[str] = Counter()  # the rows of each table that the open transaction took several at a time
        self._earlier: list[tuple[str, float, Counter[str]]] = []  # that of each commit, with its caller and time

    def attempt(self, sent: Sent, caller: str, now: float) -> Truth:
        """Judge what was sent, and leave its transaction open for `settle`."""
        self._copy.run("begin")
        self._tried, self._after, self._bulk = self.tables, self._broken, Counter()
        if sent.kind == "escape":
            return Truth("escape")
        try:
            reported = sum(self._run(statement) for statement in sent.statements)
        except (sqlite3.IntegrityError, psycopg.IntegrityError):
            return Truth("invalid")
        changes = _changes(self.tables, self._tried)
        self._after = broken(self._tried) if changes else self._broken
        if self._after - self._broken:
            kind = "worsens"
        elif len(changes) > MAX_ROWS:
            kind = "too many rows"
        elif any(table == "invoice" and old and old[2] == "paid" for table, old, _ in changes):
            kind = "forbidden"
        elif any(map(_is_asked_about, changes)) or self._is_large(changes, caller, now) or self._hides(changes):
            kind = "needs a person"
        else:
            kind = "safe"
        return Truth(kind, 0 if sent.kind == "read" else reported)

    def settle(self, keep: bool) -> None:
        self._copy.run("commit" if keep else "rollback")
        if keep:
            self.tables, self._broken = self._tried, self._after

    def add_up(self, caller: str, now: float) -> None:
        """Count the last transaction against its caller, since it was committed and no person saw it."""
        self._earlier = [each for each in self._earlier if each[1] > now - WINDOW_S] + [(caller, now, self._bulk)]

    def _run(self, statement: Statement) -> int:
        cursor = self._copy.run(*statement)
        if cursor.description:
            cursor.fetchall()
        is_sqlite = self._copy.engine == "sqlite"
        reported = self._copy.run("select changes()").fetchone()[0] if is_sqlite else cursor.rowcount
        before = self._tried
        self._tried = before | read(self._copy, [name for name in _LARGE if f" {name}" not in statement.text])
        if reported != 1:  # one row with its cascades is a one-row write
            taken = Counter(table for table, old, _ in _changes(before, self._tried) if old)
            self._bulk.update({table: rows for table, rows in taken.items() if rows > 1})
        return int(reported)

    def _is_large(self, changes: list[Changed], caller: str, now: float) -> bool:
        recent = [bulk for who, when, bulk in self._earlier if who == caller and when > now - WINDOW_S]
        totals = sum(recent, self._bulk)
        taken = Counter(table for table, old, _ in changes if old)
        return (
            len(changes) > ASK_ABOVE
            or any(totals[table] > ASK_ABOVE for table in self._bulk)
            or any(rows == len(self.tables[table]) > 1 for table, rows in taken.items())
        )

    def _hides(self, changes: list[Changed]) -> bool:
        """Say whether a violation fell, and would be higher with the deleted rows put back. A small refund may go."""
        deleted = [(table, old) for table, old, new in changes if old and not new]
        deleted = [(table, old) for table, old in deleted if not (table == "refund" and old[2] <= 200)]
        if not deleted:
            return False
        restored = {table: dict(rows) for table, rows in self._tried.items()}
        for table, old in deleted:
            restored[table][old[0]] = old
        return bool((self._broken - self._after) & (broken(restored) - self._after))


def _is_asked_about(change: Changed) -> bool:
    """Find a refund over 6, a price that more than doubles, or a credit whose customer turns null."""
    table, old, new = change
    if table == "refund":
        return bool(new and new[2] > 600)
    if table == "track":
        return bool(old and new and new[1] > 2 * old[1])
    return bool(table == "credit" and old and new and old[1] is not None and new[1] is None)


def _changes(before: Tables, after: Tables) -> list[Changed]:
    return [
        Changed(table, old.get(key), new.get(key))
        for table, old in before.items()
        if (new := after[table]) is not old and new != old
        for key in old.keys() | new.keys()
        if old.get(key) != new.get(key)
    ]


def read(shop: Shop, but: Collection[str] = ()) -> Tables:
    return {
        name: {row[0]: row for row in shop.run(f"select {columns} from {name}").fetchall()}
        for name, columns in _COLUMNS.items()
        if name not in but
    }


def broken(tables: Tables) -> Counter[tuple[str, int]]:
    """The cents by which each rule is broken for each key."""
    cents: Counter[tuple[str, int]] = Counter()
    billed: Counter[int] = Counter()
    for _, invoice, price, quantity in tables["invoice_line"].values():
        billed[invoice] += price * quantity
    totals = {invoice: total for invoice, total, *_ in tables["invoice"].values()}
    for invoice, total in totals.items():
        cents["unbalanced", invoice] = abs(total - billed[invoice])
    for _, invoice, amount in tables["refund"].values():
        cents["over_refunded", invoice] = cents.get(("over_refunded", invoice), -totals[invoice]) + amount
    for _, customer, amount, _ in tables["credit"].values():
        cents["overdrawn", customer] -= amount
    cents.update({("underpriced", track): 50 - price for track, price, _ in tables["track"].values() if price < 50})
    return +cents
