"""Put back the rows that a commit changed, while the database's own triggers and cascades stay on.

The commit's steps are run backwards. That sets off triggers, which may change more, so the capture is read and what
still differs from the first rows is written too, round after round. An undo succeeds only when nothing differs.
The one exception is an append-only table, such as an audit's: what triggers add there stays.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from turnout_gate.databases.connection import TooSlow
from turnout_gate.databases.undo.difference import difference, inverse, version
from turnout_gate.databases.undo.writer import RowWriter
from turnout_gate.protocol.errors import InvalidAction, RowsChanged
from turnout_gate.protocol.rows import RowChange

ROUNDS = 8  # each follows a chain of triggers one table further


class Reversal:
    """Undoes `steps` on a connection that has just begun to record. Its methods raise RowsChanged, or TooSlow."""

    def __init__(
        self, writer: RowWriter, steps: Sequence[RowChange], limit_s: float, append_only: Collection[str]
    ) -> None:
        self._writer, self._limit_s, self._append_only = writer, limit_s, append_only
        self._steps = [step for step in steps if step.table.name not in append_only]
        self.appended: list[RowChange] = []  # by the undo's own triggers, to the append-only tables
        self._stuck: Sequence[RowChange] = ()
        self._deadline = time.monotonic() + limit_s
        self._refusal: str | None = None  # the database's last

    @property
    def stuck(self) -> Sequence[RowChange]:
        """The changes that a run which failed couldn't take back."""
        return [inverse(self._writer.ended.at)] if self._writer.ended else self._stuck

    def check_rows(self) -> None:
        """Make sure that each row which the commit left is still as it left it."""
        left = [replace(inverse(change), after=None) for change in difference(self._steps) if change.after is not None]
        needed = Counter(version(row.table, row.before) for row in left)
        by_need = defaultdict(list)  # a table with no key may have equal rows
        for row in {version(row.table, row.before): row for row in left}.values():
            by_need[needed[version(row.table, row.before)]].append(row)
        for need, rows in by_need.items():
            for row, found in zip(rows, self._writer.counts(self._in_time(rows), need), strict=True):
                if found < need:
                    raise RowsChanged(f"{_named(row)} has been changed or deleted since")

    def run(self) -> Sequence[RowChange]:
        """Put the rows back, and return the steps that this took."""
        self._writer.begin(self._append_only)
        # What a trigger did is left to the triggers at first: most take back their own work, as a running total does.
        todo = [step for step in reversed(self._steps) if not step.by_trigger and step.changed_columns]
        done: Sequence[RowChange] = ()
        for round_ in range(ROUNDS):
            self._write([inverse(change) for change in todo])
            earlier, done = done, self._steps_so_far()
            self._check_no_other_row(done)
            todo = difference([*self._steps, *done])
            if not todo:
                self._check_the_end()
                return done
            if round_ and len(done) == len(earlier):
                break
        self._stuck = todo
        if self._refusal is None:
            self._check_the_end()
        cause = self._refusal or "a trigger or a policy keeps it from being written as it was"
        raise RowsChanged(f"{_named(todo[0])} can't be put back: {cause}")

    def _steps_so_far(self) -> list[RowChange]:
        """List what the undo has done, and set aside what its triggers added to append-only tables."""
        done, self.appended = [], []
        for step in self._writer.connection.steps(settle=False):
            if step.before is None and step.table.name in self._append_only:
                self.appended.append(replace(step, by_trigger=True))
            else:
                done.append(step)
        return done

    def _write(self, changes: list[RowChange]) -> None:
        """Write as many changes as the constraints allow, in any order that they do."""
        self._refusal = None
        if self._try(changes) or len(changes) == 1 or self._try(changes[::-1]):  # a cascade lists the parent first
            return
        while changes:
            refused = [change for part in _parts(changes) if not self._try(part) for change in part]
            if len(refused) == len(changes):
                if len(refused) > 1:  # they may refer to each other
                    self._writer.write_at_once(refused)
                return
            changes = refused[::-1]

    def _try(self, changes: Sequence[RowChange]) -> bool:
        refusal = self._writer.write(self._in_time(changes)) if changes else None
        self._refusal = refusal or self._refusal
        return refusal is None

    def _check_no_other_row(self, done: Sequence[RowChange]) -> None:
        """Refuse an undo that reaches a row which the commit didn't, such as a child that was added since."""
        own = {step.table.identity(row) for step in self._steps for row in (step.before, step.after) if row}
        for step in done:
            if step.after and not (step.before and step.table.identity(step.before) == step.table.identity(step.after)):
                own.add(step.table.identity(step.after))
        for step in done:
            if step.before and step.table.identity(step.before) not in own:
                verb = "change" if step.after else "delete"
                raise RowsChanged(f"putting the rows back would also {verb} {_named(step)}")

    def _check_the_end(self) -> None:
        """Check the deferred constraints, and that the capture missed nothing."""
        try:
            done = self._writer.connection.recorded()
        except InvalidAction as error:
            raise RowsChanged(f"the rows can't be put back: {error}") from None
        # A write that was refused halfway counts as unseen too, so a table whose rows were seen is above suspicion.
        if unseen := set(done.unseen) - {step.table.name for step in done.steps}:
            raise RowsChanged(f"putting the rows back changes rows of {min(unseen)} that the gate can't see")

    def _in_time(self, changes: Sequence[RowChange]) -> Iterable[RowChange]:
        for change in changes:
            self._check_time()
            yield change

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise TooSlow(f"putting the rows back takes more than {self._limit_s:g} s")


def _parts(changes: Iterable[RowChange]) -> Iterable[list[RowChange]]:
    """Split changes into those to try one by one. An audit table refuses all its deletes alike, so they are one."""
    parts: dict[int | str, list[RowChange]] = defaultdict(list)
    for place, change in enumerate(changes):
        parts[change.table.name if is_appended(inverse(change)) else place].append(change)
    return parts.values()


def is_appended(change: RowChange) -> bool:
    """Tell whether a trigger inserted the row."""
    return change.by_trigger and change.before is None


def _named(change: RowChange) -> str:
    return f"a row of {change.table_and_key()}"
