"""What the PostgreSQL and SQLite connections share: measuring the rules, and keeping receipts in the ledger table."""

import math
import re
import time
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, Literal

from turnout_gate.databases.statement import Statement
from turnout_gate.protocol.errors import GateError, InDoubt, InvalidAction, NotARead, SimulatorFault
from turnout_gate.protocol.in_place import Attempt, Change
from turnout_gate.protocol.simulator import Action, Json

# How a transaction is begun. At a write, "read" raises InvalidAction, and "view" raises NotARead.
# "try" may write, and is always rolled back. "write" is exclusive, and may commit.
Mode = Literal["read", "view", "try", "write"]
Rows = list[tuple[Any, ...]]

LEDGER = "turnout_ledger"
CREATE_LEDGER = (
    f"create table {LEDGER} (id text primary key, committed_at bigint not null, receipt text not null, "
    "unique (committed_at, id))"  # an index, for deleting old receipts
)
_OWN_TABLE = f"{LEDGER} is the gate's own table"
RECEIPT_LIFETIME_S = 30 * 86_400
MOST_VIOLATIONS = 100_000  # for each rule
LOCK_WAIT_FACTOR = 1.5  # times `timeout_s`: the wait for another gate must outlast a runaway statement there
LEAST_SEVERITY = 1e-9  # of a row whose amount is zero: every row that a rule returns breaks it
FLOAT_DIGITS = 6  # after the point: a sum of floats depends on the order of its rows, which a write can change


class Unreachable(SimulatorFault):
    """The server gives no connection, or no answer. That may be permanent, as with a wrong password."""

    def __init__(self, message: str, is_permanent: Callable[[], bool] = lambda: False) -> None:
        super().__init__(message)
        self.is_permanent = is_permanent


class TooSlow(InvalidAction):
    """A statement ran past its time limit."""


class NoLedger(SimulatorFault):
    """The ledger table is missing, or the role may not use it."""


class DatabaseConnection(Attempt):
    """A connection that serves one transaction after another, each as an attempt.

    Its methods raise only the gate's errors. What the engine refuses is an InvalidAction.
    """

    dialect: re.Pattern[str]
    placeholder: str  # for a value, in `ask`

    def __init__(self, rules: Mapping[str, str], timeout_s: float) -> None:
        self._rules, self._timeout_s = rules, timeout_s
        self._only_read, self._cleared_at = False, 0
        self._mode: Mode = "read"
        self._measured: dict[str, float] | None = None
        self._kept: dict[str, str] = {}

    @abstractmethod
    def begin(self, mode: Mode) -> None:
        self._mode, self._only_read, self._measured = mode, False, None
        self._kept = {}

    @abstractmethod
    def ask(self, query: str, *values: Any) -> Rows:
        """Run a statement of ours, or a rule's."""

    @abstractmethod
    def run(self, statement: Statement) -> Change:
        """Run an agent's statement."""

    @abstractmethod
    def check_rule(self, query: str) -> None:
        """Raise InvalidAction for a mistake that the engine would let pass for now."""

    @abstractmethod
    def rollback(self) -> None:
        """Roll back the transaction if one is open, so that no lock is held."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def tables(self) -> list[Json]: ...

    @abstractmethod
    def has_ledger(self) -> bool: ...

    def apply(self, action: Action) -> Change:
        return self.serve(action.arguments["statement"], action.arguments.get("parameters") or ())

    def serve(self, text: str, parameters: Sequence[Any]) -> Change:
        """Check an agent's statement and run it. It may neither name the ledger nor change it through a trigger."""
        statement = Statement(text, parameters, self.dialect)
        if any(token.kind != "text" and token.value.lower() == LEDGER for token in statement.tokens):
            raise InvalidAction(_OWN_TABLE)
        change = self.run(statement)
        if any(table.rpartition(".")[2] == LEDGER for table in change.effects):
            raise InvalidAction(_OWN_TABLE)
        self._only_read = statement.is_query and not change.effects
        return change

    def violations(self) -> dict[str, float]:
        if self._measured is None or self._mode != "view":  # nothing changes in a view
            broken = self.broken_rows().items()
            self._measured = {branch: max(LEAST_SEVERITY, math.fsum(map(abs, amounts))) for branch, amounts in broken}
        return self._measured

    def broken_rows(self) -> dict[str, list[float]]:
        """Run the rules' queries, and list the amounts of the rows that they return, by branch."""
        results = self._measure([limited(query, MOST_VIOLATIONS + 1) for query in self._rules.values()])
        amounts = defaultdict(list)
        for rule in self._rules:
            try:
                rows = next(results)
            except InvalidAction as error:
                raise SimulatorFault(f"the rule {rule} can't be measured: {error}") from None
            if len(rows) > MOST_VIOLATIONS:
                raise SimulatorFault(f"the rule {rule} returns more than {MOST_VIOLATIONS:,} rows")
            for row in rows:
                amount = _amount(rule, row)
                amounts[f"{rule}:{row[0]}"].append(amount)
        return amounts

    def recall(self, key: str) -> str | None:
        rows = self._ask_ledger(f"select receipt from {LEDGER} where id = {self.placeholder}", key)
        return str(rows[0][0]) if rows else None

    def keep(self, key: str, text: str) -> None:
        """Have the commit add this to the ledger too, under a new key."""
        self._kept[key] = text

    def commit(self, keys: Sequence[str], receipt: str) -> None:
        if not self._only_read:  # a query can safely run twice, and its rows would swell the ledger
            now, mark = int(time.time()), self.placeholder
            # No upsert: a role with the least privileges may not update the ledger.
            self._ask_ledger(f"delete from {LEDGER} where id in ({', '.join(mark for _ in keys)})", *keys)
            texts = dict.fromkeys(keys, receipt) | self._kept
            rows = ", ".join(f"({mark}, {mark}, {mark})" for _ in texts)
            values = [value for key, text in texts.items() for value in (key, now, text)]
            self._ask_ledger(f"insert into {LEDGER} values {rows}", *values)
            if now != self._cleared_at:  # delete a few old receipts, at most once a second
                old = f"select id from {LEDGER} where committed_at < {mark} order by committed_at limit 1000"
                self._ask_ledger(f"delete from {LEDGER} where id in ({old})", now - RECEIPT_LIFETIME_S)
                self._cleared_at = now
        self._commit_transaction()

    def make_ledger(self) -> None:
        """Create the ledger if it is missing, and commit, so that it stays whatever becomes of the action."""
        if not self.has_ledger():
            self._ask_ledger(CREATE_LEDGER)
        self.recall("")  # raises if the role can't read it
        self._commit_transaction()

    @abstractmethod
    def _measure(self, queries: Sequence[str]) -> Iterator[Rows]:
        """Yield each query's rows in turn. A query that fails raises when its turn comes."""

    def _commit_transaction(self) -> None:
        try:
            self.ask("commit")
        except SimulatorFault as error:
            raise InDoubt(str(error)) from None

    def _ask_ledger(self, query: str, *values: Any) -> Rows:
        try:
            return self.ask(query, *values)
        except InvalidAction as error:
            raise NoLedger(
                f"nothing can be executed without the gate's ledger ({error}); have the database's owner run "
                f"`{CREATE_LEDGER}`, and grant select, insert and delete on it"
            ) from None

    def _refuse_write(self, message: str) -> GateError:
        """Make the error for a statement that the engine stopped because this transaction can't write."""
        return NotARead(message) if self._mode == "view" else InvalidAction(message)

    def _too_slow(self) -> TooSlow:
        return TooSlow(f"it ran for more than {self._timeout_s:g} s, and was stopped")


def limited(rule_query: str, rows: int) -> str:
    return f"select * from (\n{rule_query}\n) as broken limit {rows}"


def _amount(rule: str, row: tuple[Any, ...]) -> float:
    """Read by how much a row breaks its rule. A null counts as 1."""
    if len(row) != 2 or not isinstance(row[1], int | float | Decimal | None):
        raise SimulatorFault(f"the rule {rule} must return two columns: a key, and a number")
    key, amount = row
    if amount is None:
        return 1.0
    if not math.isfinite(amount):
        raise SimulatorFault(f"the rule {rule} gives {amount} for {key}, which is not a finite number")
    return round(amount, FLOAT_DIGITS) if isinstance(amount, float) else float(amount)
