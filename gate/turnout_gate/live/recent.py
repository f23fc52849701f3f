"""What a caller has lately written, and lately been refused. Either can make its next write wait for a person."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import SkipValidation

from turnout_gate.live.encoding import Stored
from turnout_gate.protocol.rows import RowChange

RECENT_S = 600.0

Tally = Sequence[Sequence[Any]]  # for each write of several rows: when it was, a table, and its rows there


@dataclass(frozen=True)
class Denials(Stored):
    """The rows that people have lately refused one caller, on one system."""

    refused: SkipValidation[Sequence[Sequence[Any]]] = ()  # for each decision: when, its id, and its rows' ids

    def recent(self, now: float) -> "Denials":
        return Denials([each for each in self.refused if now - each[0] < RECENT_S])

    def touched_by(self, rows: Mapping[str, RowChange]) -> str | None:
        """Say which of these rows, by their ids, a person has refused."""
        for _, decision_id, ids in reversed(self.refused):
            if row := next((rows[each] for each in ids if each in rows), None):
                return f"{row.in_words()} touches a row that a person has just refused, in decision {decision_id}"
        return None


def tallied(earlier: Tally, bulk: Mapping[str, int], now: float) -> Tally:
    """Add a write to a caller's tally, and drop those that are no longer recent."""
    return [each for each in earlier if now - each[0] < RECENT_S] + [[now, *counted] for counted in bulk.items()]


def added_up(tally: Tally, bulk: Mapping[str, int], limit: int) -> str | None:
    """Say where a write, which is already in the tally, takes its caller past the limit."""
    for table, rows in bulk.items():
        in_all = sum(count for _, name, count in tally if name == table)
        if rows <= limit < in_all:
            return (
                f"with this caller's other writes of the last {RECENT_S / 60:g} minutes, it would have updated or "
                f"deleted {in_all:,} rows of {table}, which is more than {limit:,}"
            )
    return None
