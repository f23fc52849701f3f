"""The branchwise rule: no violation may be new, and none may rise by more than its allowance in total."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from turnout_gate.protocol.simulator import Family

Vector = dict[str, float]  # branch id -> positive severity

UNDECLARED = Family()
ROUNDING = 1e-9  # of an allowance: 11.3 - 11.2 fits in 0.1, and falls that undo a rise end it
MOST_NAMED = 8  # branches in one reason; `worsened` has them all


class Rise(NamedTuple):
    """The net rise that admitted actions have caused on a branch, and its severity when that began."""

    total: float
    start: float


Rises = Mapping[str, Rise]


class BranchwiseRule:
    """The rule on one snapshot. What doesn't depend on the action is worked out once, for the sake of batches."""

    def __init__(self, families: Mapping[str, Family], slack: float, before: Vector, rises: Rises) -> None:
        self.before = before
        self._families = families
        self._ledger: dict[str, tuple[float, float, float, float]] = {}  # severity, total, start, allowance
        self._wordings: dict[str, tuple[str | None, str, str]] = {}
        totals: dict[str, float] = defaultdict(float)
        for branch, severity in before.items():
            total, start = rises.get(branch) or (0.0, severity)
            self._ledger[branch] = severity, total, start, max(self._family(branch).resolution, slack * start)
            totals[family_of(branch)] += severity
        # Loading points and per-unit volts can't be added, so each family weighs the same in the reward.
        self.weights = {branch: 1 / (totals[family_of(branch)] * len(totals)) for branch in before}

    def judge(self, after: Vector) -> tuple[list[str], Rises]:
        """The new and the worse branches, and the running rises if the action is executed."""
        worsened, rises, ledger = [], {}, self._ledger
        for branch, severity in after.items():
            if branch not in ledger:
                worsened.append(branch)
                continue
            old, total, start, allowance = ledger[branch]
            total += severity - old
            if severity > old and total > allowance * (1 + ROUNDING):
                worsened.append(branch)
            elif total > (allowance * ROUNDING if severity < old else 0):
                rises[branch] = Rise(total, start)
        return worsened, rises

    def explain(self, after: Vector, worsened: list[str]) -> str:
        changes = []
        for branch in worsened[:MOST_NAMED]:
            old, opening, closing = self._wordings.get(branch) or self._word(branch)
            new = _figure(after[branch], self._family(branch).digits)
            if new == old:
                opening, new = f"{branch} would rise from {self.before[branch]!r} to", repr(after[branch])
            changes.append(f"{opening} {new} {closing}")
        if len(worsened) > MOST_NAMED:
            changes.append(f"and {len(worsened) - MOST_NAMED} more")
        return "; ".join(changes)

    def _word(self, branch: str) -> tuple[str | None, str, str]:
        """The old severity as it is shown, and what stands before and after the new one."""
        old, opening, closing = None, f"{branch} would become violated, at", self._family(branch).unit
        if branch in self._ledger:
            severity, total, _, allowance = self._ledger[branch]
            old = _figure(severity, self._family(branch).digits)
            opening = f"{branch} would rise from {old} to"
            if total:
                closing += f" (earlier actions used {_figure(total)} of its allowance of {_figure(allowance)})"
        self._wordings[branch] = old, opening, closing
        return old, opening, closing

    def _family(self, branch: str) -> Family:
        return self._families.get(family_of(branch), UNDECLARED)


def family_of(branch: str) -> str:
    return branch.partition(":")[0]


def _figure(value: float, digits: int = 3) -> str:
    return f"{value:.{digits}g}" if value < 10 ** (digits - 1) else f"{value:.0f}"
