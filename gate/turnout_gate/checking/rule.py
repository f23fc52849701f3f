"""The branchwise rule: no violation may be new, and none may rise by more than its allowance in total."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from turnout_gate.protocol.simulator import Family

Vector = dict[str, float]  # branch id -> positive severity

UNDECLARED = Family()
ROUNDING = 1e-9  # as a share of an allowance: 11.3 - 11.2 fits in 0.1, and falls that undo a rise leave none of it
MOST_NAMED = 8  # branches in one reason; `worsened` has them all


class Rise(NamedTuple):
    """The net rise that admitted actions have caused on a branch, and its severity when that began."""

    total: float
    start: float


Rises = Mapping[str, Rise]


class _Wording(NamedTuple):
    """A branch's part of a reason, which reads: the opening, the new severity, the closing."""

    old: str | None  # the old severity, as the opening shows it
    opening: str
    closing: str


class BranchwiseRule:
    """The rule on one snapshot. What doesn't depend on the action is worked out once, for the sake of batches."""

    def __init__(self, families: Mapping[str, Family], slack: float, before: Vector, rises: Rises) -> None:
        self.before = before
        self._families, self._rises = families, rises
        self._allowances: dict[str, float] = {}
        self._wordings: dict[str, _Wording] = {}
        totals: dict[str, float] = defaultdict(float)
        for branch, severity in before.items():
            _, start = rises.get(branch) or (0.0, severity)
            self._allowances[branch] = max(self._family(branch).resolution, slack * start)
            totals[family_of(branch)] += severity
        # Loading points and per-unit volts can't be added, so each family weighs the same in the reward.
        self.weights = {branch: 1 / (totals[family_of(branch)] * len(totals)) for branch in before}

    def judge(self, after: Vector) -> tuple[list[str], Rises]:
        """Find the branches that are new or worse, and the running rises if the action is executed."""
        worsened, rises = [], {}
        for branch, severity in after.items():
            if branch not in self.before:
                worsened.append(branch)
                continue
            old, allowance = self.before[branch], self._allowances[branch]
            total, start = self._rises.get(branch) or (0.0, old)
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
            if new == old:  # rounding would hide the rise
                opening, new = f"{branch} would rise from {self.before[branch]!r} to", repr(after[branch])
            changes.append(f"{opening} {new} {closing}")
        if len(worsened) > MOST_NAMED:
            changes.append(f"and {len(worsened) - MOST_NAMED} more")
        return "; ".join(changes)

    def _word(self, branch: str) -> _Wording:
        family = self._family(branch)
        old, opening, closing = None, f"{branch} would become violated, at", family.unit
        if branch in self.before:
            old = _figure(self.before[branch], family.digits)
            opening = f"{branch} would rise from {old} to"
            used, _ = self._rises.get(branch) or (0.0, 0.0)
            if used:
                allowance = self._allowances[branch]
                closing += f" (earlier actions used {_figure(used)} of its allowance of {_figure(allowance)})"
        self._wordings[branch] = _Wording(old, opening, closing)
        return self._wordings[branch]

    def _family(self, branch: str) -> Family:
        return self._families.get(family_of(branch), UNDECLARED)


def family_of(branch: str) -> str:
    return branch.partition(":")[0]


def _figure(value: float, digits: int = 3) -> str:
    return f"{value:.{digits}g}" if value < 10 ** (digits - 1) else f"{value:.0f}"
