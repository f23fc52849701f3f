"""The gate's table in the user's database. Its rows are committed with a write, so they are right whatever dies."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from turnout_gate.databases.results import LongText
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

# Each kept record has a mark: a row that names it, and whose id counts the bytes of all records up to its end. So the
# key's index gives the total, and the oldest records, with no scan. The count starts high, so that its width is fixed.
_MARK = "gate:kept:"
_MARKS_UP_TO = f"from {LEDGER} where id between '{_MARK}1' and"
_BYTES_SO_FAR = f"""coalesce(
    (select cast(substr(id, {len(_MARK) + 1}) as bigint) {_MARKS_UP_TO} '{_MARK}{16 * "9"}' order by id desc limit 1),
    {2 * 10**15})"""
_OVERRUN = 0.01  # the share of their limit that a connection's records may add before it clears the oldest


class Kept(NamedTuple):
    """A record that a commit keeps beside its receipts, under a new key."""

    key: str
    text: str
    lifetime_s: float
    most_bytes: int  # of all such records. Past that the oldest go sooner.


class NoLedger(SimulatorFault):
    """The ledger table is missing, or the role may not use it."""


class Ledger:
    def __init__(self, ask: Callable[..., list[tuple[Any, ...]]], mark: str, *, on_postgresql: bool) -> None:
        """`mark` is the placeholder of `ask`."""
        self._ask_database, self._mark, self._on_postgresql = ask, mark, on_postgresql
        self._cleared_at = self._bytes_since = 0

    def create(self) -> None:
        self._ask(CREATE_LEDGER)
        if self._on_postgresql:
            self._ask(NO_STATISTICS)

    def recall(self, key: str) -> str | None:
        rows = self._ask(f"select receipt from {LEDGER} where id = {self._mark}", key)
        if not rows:
            return None
        [[text]] = rows
        return text.raw.decode() if isinstance(text, LongText) else str(text)

    def write(self, keys: Sequence[str], receipt: str, kept: Kept | None) -> None:
        """Put the receipt under each key, in place of any there."""
        now, mark = int(time.time()), self._mark
        rows = "values " + ", ".join(f"({mark}, {mark}, {mark})" for _ in keys)
        values: list[Any] = [value for key in keys for value in (key, now, receipt)]
        if kept:
            dated_back = now + math.ceil(kept.lifetime_s) - RECEIPT_LIFETIME_S  # it goes sooner than a receipt
            size = len(kept.text.encode())
            rows += f", ({mark}, {mark}, {mark}), ('{_MARK}' || ({_BYTES_SO_FAR} + {mark}), {mark}, {mark})"
            values += [kept.key, dated_back, kept.text, size, dated_back, kept.key]
            self._bytes_since += size
        # No upsert: a role with the least privileges may not update the ledger.
        delete = f"delete from {LEDGER} where id in ({', '.join(mark for _ in keys)})"
        if self._on_postgresql:  # in one round trip; the count makes the delete run first
            new = f"select * from ({rows}) as new where (select count(*) from replaced) >= 0"
            self._ask(f"with replaced as ({delete} returning 1) insert into {LEDGER} {new}", *keys, *values)
        else:
            self._ask(delete, *keys)
            self._ask(f"insert into {LEDGER} {rows}", *values)
        if now != self._cleared_at or (kept and self._bytes_since > _OVERRUN * kept.most_bytes):
            self._clear(now, kept.most_bytes if kept else None)

    def _clear(self, now: int, most_bytes: int | None) -> None:
        """Delete a few rows whose time is up, and a few of the records that are more than `most_bytes` back."""
        expired = f"from {LEDGER} where committed_at < {self._mark} order by committed_at limit 1000"
        queries, values = [f"select id {expired}"], [now - RECEIPT_LIFETIME_S]
        if most_bytes is not None:
            crowded_out = f"{_MARKS_UP_TO} '{_MARK}' || ({_BYTES_SO_FAR} - {self._mark}) order by id limit 1000"
            queries += [f"select id {crowded_out}", f"select receipt {crowded_out}"]
            values += [most_bytes, most_bytes]
        old = " union all ".join(f"select * from ({query}) as old" for query in queries)
        self._ask(f"delete from {LEDGER} where id in ({old})", *values)
        self._cleared_at, self._bytes_since = now, 0

    def _ask(self, query: str, *values: Any) -> list[tuple[Any, ...]]:
        try:
            return self._ask_database(query, *values)
        except InvalidAction as error:
            raise NoLedger(
                f"nothing can be executed without the gate's ledger ({error}); have the database's owner run "
                f"`{CREATE_LEDGER}`, and grant select, insert and delete on it"
            ) from None
