"""What either engine's capture gives: the rows that were changed, and the tables whose rows it couldn't see."""

from collections.abc import Iterable
from dataclasses import replace

from turnout_gate.protocol.errors import TooManyRows
from turnout_gate.protocol.in_place import Change, Effects
from turnout_gate.protocol.rows import OPERATIONS, RowChange, net

MOST_RECORDED_BYTES = 128 * 2**20  # of one transaction's rows, before and after
OVERRUN_ROWS = 100  # a write may go this far past `max_rows`, so that the refusal of a near miss has its exact counts

# Why a table's changed rows are unseen.
NO_TRIGGER = "the gate's trigger there is missing or disabled"
TRIGGERS_OFF = "the config has `triggers = false`"
TOO_LARGE = f"they are over {MOST_RECORDED_BYTES >> 20} MiB"
VIRTUAL = "it is a virtual table"


class Recording:
    """Collects what the parts of a transaction changed."""

    def __init__(self) -> None:
        self.effects: Effects = {}
        self.steps: list[RowChange] = []
        self.unseen: dict[str, str] = {}

    def count(self, table: str, operation: str, rows: int = 1) -> None:
        if rows:
            self.effects.setdefault(table, dict.fromkeys(OPERATIONS, 0))[operation] += rows

    def extend(self, part: "Recording", statement: int = 0) -> None:
        for table, counts in part.effects.items():
            for operation, rows in counts.items():
                self.count(table, operation, rows)
        self.steps += _of_statement(part.steps, statement) if statement else part.steps
        self.unseen |= part.unseen

    def change(self) -> Change:
        effects = {table: dict(counts) for table, counts in self.effects.items()}
        return Change(effects, steps=list(self.steps), rows=net(self.steps), unseen=dict(self.unseen))


def stopped() -> TooManyRows:
    """Make the error for a statement that was stopped on its way."""
    return TooManyRows("it would change far too many rows, so it was stopped")


def _of_statement(steps: Iterable[RowChange], statement: int) -> list[RowChange]:
    return [replace(step, statement=statement) for step in steps]
