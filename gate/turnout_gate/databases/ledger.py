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
_TRIM_SHARE, _TRIM_BYTES = 0.01, 2**20  # a connection trims after it has kept this share of the limit, or this much
_SMALLEST_RECORD_BYTES = 256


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
        self._cleared_at = 0
        self._untrimmed_bytes = _TRIM_BYTES  # so that a process which makes only one write trims too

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
            self._untrimmed_bytes += size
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
        if kept and self._untrimmed_bytes >= min(_TRIM_SHARE * kept.most_bytes, _TRIM_BYTES):
            self._trim(kept.most_bytes)

    def _trim(self, most_bytes: int) -> None:
        """Delete the records that are more than `most_bytes` back. After a limit is lowered, that takes many calls."""
        last = f"'{_MARK}' || ({_BYTES_SO_FAR} - {most_bytes})"
        most_rows = self._untrimmed_bytes // _SMALLEST_RECORD_BYTES  # enough to make room for what was added
        marks = f"select id, receipt {_MARKS_UP_TO} {last} order by id limit {most_rows}"
        old = f"with marks as ({marks}) select id from marks union all select receipt from marks"
        self._ask(f"delete from {LEDGER} where id in ({old})")
        self._untrimmed_bytes = 0

    def _ask(self, query: str, *values: Any) -> list[tuple[Any, ...]]:
        try:
            return self._ask_database(query, *values)
        except InvalidAction as error:
            raise NoLedger(
                f"nothing can be executed without the gate's ledger ({error}); have the database's owner run "
                f"`{CREATE_LEDGER}`, and grant select, insert and delete on it"
            ) from None
