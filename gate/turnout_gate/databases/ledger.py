"""The gate's table in the user's database. Its rows are committed with a write, so they are right whatever dies."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from turnout_gate.protocol.errors import InvalidAction, SimulatorFault

LEDGER = "turnout_ledger"
CREATE_LEDGER = (
    f"create table {LEDGER} (id text primary key, committed_at bigint not null, receipt text not null, "
    "unique (committed_at, id))"  # an index, for deleting old receipts
)
# Or PostgreSQL's pg_stats would show some of its values to an agent.
NO_STATISTICS = f"alter table {LEDGER} alter id set statistics 0, alter receipt set statistics 0"
OWN_TABLE = f"{LEDGER} is the gate's own table"
RECEIPT_LIFETIME_S = 30 * 86_400


class NoLedger(SimulatorFault):
    """The ledger table is missing, or the role may not use it."""


class Ledger:
    def __init__(self, ask: Callable[..., list[tuple[Any, ...]]], mark: str, *, on_postgresql: bool) -> None:
        """`mark` is the placeholder of `ask`."""
        self._ask_database, self._mark, self._on_postgresql = ask, mark, on_postgresql
        self._cleared_at = 0

    def create(self) -> None:
        self._ask(CREATE_LEDGER)
        if self._on_postgresql:
            self._ask(NO_STATISTICS)

    def recall(self, key: str) -> str | None:
        rows = self._ask(f"select receipt from {LEDGER} where id = {self._mark}", key)
        return str(rows[0][0]) if rows else None

    def write(self, keys: Sequence[str], receipt: str, others: Mapping[str, tuple[str, float]]) -> None:
        """Put the receipt under each key, in place of any there. `others` has a text and its lifetime for new keys."""
        now, mark = int(time.time()), self._mark
        texts = dict.fromkeys(keys, (receipt, RECEIPT_LIFETIME_S)) | dict(others)
        values: list[Any] = []
        for key, (text, lifetime_s) in texts.items():  # one that must go sooner than a receipt is dated back
            values += [key, now + math.ceil(lifetime_s) - RECEIPT_LIFETIME_S, text]
        rows = "values " + ", ".join(f"({mark}, {mark}, {mark})" for _ in texts)
        # No upsert: a role with the least privileges may not update the ledger.
        delete = f"delete from {LEDGER} where id in ({', '.join(mark for _ in keys)})"
        if self._on_postgresql:  # in one round trip; the count makes the delete run first
            new = f"select * from ({rows}) as new where (select count(*) from replaced) >= 0"
            self._ask(f"with replaced as ({delete} returning 1) insert into {LEDGER} {new}", *keys, *values)
        else:
            self._ask(delete, *keys)
            self._ask(f"insert into {LEDGER} {rows}", *values)
        if now != self._cleared_at:  # delete a few old receipts, at most once a second
            old = f"select id from {LEDGER} where committed_at < {mark} order by committed_at limit 1000"
            self._ask(f"delete from {LEDGER} where id in ({old})", now - RECEIPT_LIFETIME_S)
            self._cleared_at = now

    def _ask(self, query: str, *values: Any) -> list[tuple[Any, ...]]:
        try:
            return self._ask_database(query, *values)
        except InvalidAction as error:
            raise NoLedger(
                f"nothing can be executed without the gate's ledger ({error}); have the database's owner run "
                f"`{CREATE_LEDGER}`, and grant select, insert and delete on it"
            ) from None
