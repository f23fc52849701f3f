"""What both engines' connections share: measuring the rules, and the ledger."""

import math
import re
import time
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, Literal

from turnout_gate.databases.statement import Statement
from turnout_gate.protocol.errors import GateError, InvalidAction, NotARead, SimulatorFault
from turnout_gate.protocol.in_place import Attempt, Change
from turnout_gate.protocol.simulator import Action, Json

Mode = Literal["read", "view", "try", "write"]  # the first two can't write; a view answers a write with NotARead
Rows = list[tuple[Any, ...]]

LEDGER = "turnout_ledger"
CREATE_LEDGER = (
    f"create table {LEDGER} (id text primary key, committed_at bigint not null, receipt text not null, "
    "unique (committed_at, id))"  # an index, for clearing out
)
LEDGER_S = 30 * 86_400
MOST_VIOLATIONS = 100_000  # for each rule
TURN = 1.5  # times the time limit: the wait for other gates, which must outlast one runaway statement of theirs
LEAST = 1e-9  # the amount of a row that a rule returns with none
FLOAT_DIGITS = 6  # after the point: a sum of floats depends on the order of its rows, which a write can change


class Unreachable(SimulatorFault):
    """The server gives no connection, or no answer. `lasts` asks whether that is for good, as with a wrong password."""

    def __init__(self, message: str, lasts: Callable[[], bool] = lambda: False) -> None:
        super().__init__(message)
        self.lasts = lasts


class TooSlow(InvalidAction):
    pass


class NoLedger(SimulatorFault):
    pass


class DatabaseConnection(Attempt):
    """Each method raises only the gate's errors. What the engine refuses is an InvalidAction."""

    dialect: re.Pattern[str]
    mark: str  # a placeholder, in `ask`

    def __init__(self, rules: Mapping[str, str], timeout_s: float) -> None:
        self._rules, self._timeout_s = rules, timeout_s
        self._only_read, self._cleared_at = False, 0
        self._mode: Mode = "read"
        self._measured: dict[str, float] | None = None

    @abstractmethod
    def begin(self, mode: Mode) -> None:
        self._mode, self._only_read, self._measured = mode, False, None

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
    def finish(self) -> None:
        """Commit."""

    @abstractmethod
    def end(self) -> None:
        """Roll back what is left, and hold nothing."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def tables(self) -> list[Json]: ...

    @abstractmethod
    def has_ledger(self) -> bool: ...

    def apply(self, action: Action) -> Change:
        return self.serve(action.arguments["statement"], action.arguments.get("parameters") or ())

    def serve(self, text: str, parameters: Sequence[Any]) -> Change:
        statement = Statement(text, parameters, self.dialect)
        if not any(token.kind != "text" and token.value.lower() == LEDGER for token in statement.tokens):
            change = self.run(statement)
            if not any(table.rpartition(".")[2] == LEDGER for table in change.effects):
                self._only_read = statement.is_query and not change.effects
                return change
        raise InvalidAction(f"{LEDGER} is the gate's own table")

    def violations(self) -> dict[str, float]:
        if self._measured is None or self._mode != "view":  # nothing changes in a view
            # Every row that a rule returns breaks it, whatever its amount.
            broken = self.broken().items()
            self._measured = {branch: max(LEAST, math.fsum(map(abs, amounts))) for branch, amounts in broken}
        return self._measured

    def broken(self) -> dict[str, list[float]]:
        """Each branch that the rules' queries return, with its amounts. A null counts as 1."""
        limited = "select * from (\n{}\n) as broken limit {}".format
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
                if len(row) != 2 or not isinstance(row[1], int | float | Decimal | None):
                    raise SimulatorFault(f"the rule {rule} must return two columns: a key, and a number")
                amount = round(row[1], FLOAT_DIGITS) if isinstance(row[1], float) else 1 if row[1] is None else row[1]
                if not math.isfinite(amount):
                    raise SimulatorFault(f"the rule {rule} gives {amount} for {row[0]}, which is not a finite number")
                amounts[f"{rule}:{row[0]}"].append(float(amount))
        return amounts

    def recall(self, key: str) -> str | None:
        rows = self._ledger(f"select receipt from {LEDGER} where id = {self.mark}", key)
        return str(rows[0][0]) if rows else None

    def commit(self, keys: Sequence[str], receipt: str) -> None:
        if not self._only_read:  # a query can safely run twice, and its rows would swell the ledger
            now, row = int(time.time()), f"({self.mark}, {self.mark}, {self.mark})"
            # No upsert: the least role may not update the ledger.
            self._ledger(f"delete from {LEDGER} where id in ({', '.join([self.mark] * len(keys))})", *keys)
            values = [value for key in keys for value in (key, now, receipt)]
            self._ledger(f"insert into {LEDGER} values {', '.join([row] * len(keys))}", *values)
            if now != self._cleared_at:  # a few old receipts, at most once a second
                old = f"select id from {LEDGER} where committed_at < {self.mark} order by committed_at limit 1000"
                self._ledger(f"delete from {LEDGER} where id in ({old})", now - LEDGER_S)
                self._cleared_at = now
        self.finish()

    def make_ledger(self) -> None:
        """Commits, so that it stays whatever becomes of the action."""
        if not self.has_ledger():
            self._ledger(CREATE_LEDGER)
        self.recall("")
        self.finish()

    @abstractmethod
    def _measure(self, queries: Sequence[str]) -> Iterator[Rows]:
        """Each query's rows, in turn. One that fails raises at its turn."""

    def _ledger(self, query: str, *values: Any) -> Rows:
        try:
            return self.ask(query, *values)
        except InvalidAction as error:
            raise NoLedger(
                f"nothing can be executed without the gate's ledger ({error}); have the database's owner run "
                f"`{CREATE_LEDGER}`, and grant select, insert and delete on it"
            ) from None

    def _writes(self, message: str) -> GateError:
        """The error for a statement that the engine stopped because this transaction can't write."""
        return NotARead(message) if self._mode == "view" else InvalidAction(message)

    def _too_slow(self) -> TooSlow:
        return TooSlow(f"it ran for more than {self._timeout_s:g} s, and was stopped")
