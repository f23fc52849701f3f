"""The branchwise rule: no violation may be new, and none may rise by more than its allowance in total."""

from collections.abc import Mapping
from typing import NamedTuple

from gate.simulator import Family

Vector = dict[str, float]  # branch id -> positive severity

UNDECLARED = Family()
ROUNDING = 1 + 1e-9  # so that 11.3 - 11.2 fits an allowance of 0.1
MOST_NAMED = 8  # branches in one reason; `worsened` has them all


class Rise(NamedTuple):
    """The net rise that admitted actions have caused on a branch, and its severity when that began."""

    total: float
    start: float


Rises = Mapping[str, Rise]


class Rule:
    def __init__(self, families: Mapping[str, Family], slack: float, before: Vector, rises: Rises) -> None:
        self._families, self._before = families, before
        self._rises = {branch: rises.get(branch) or Rise(0.0, severity) for branch, severity in before.items()}
        self._allowances = {
            branch: max(self._family(branch).resolution, slack * rise.start) for branch, rise in self._rises.items()
        }

    def judge(self, after: Vector) -> tuple[list[str], Rises]:
        """The new and the worse branches, and the running rises if the action is executed."""
        worsened, rises = [], {}
        for branch, severity in after.items():
            if branch not in self._before:
                worsened.append(branch)
                continue
            step = severity - self._before[branch]
            total, start = self._rises[branch]
            total += step
            if step > 0 and total > self._allowances[branch] * ROUNDING:
                worsened.append(branch)
            elif total > 0:
                rises[branch] = Rise(total, start)
        return worsened, rises

    def explain(self, after: Vector, worsened: list[str]) -> str:
        reason = "; ".join([self._change(branch, after[branch]) for branch in worsened[:MOST_NAMED]])
        return reason if len(worsened) <= MOST_NAMED else f"{reason}; and {len(worsened) - MOST_NAMED} more"

    def _change(self, branch: str, severity: float) -> str:
        unit = self._family(branch).unit
        if branch not in self._before:
            return f"{branch} would become violated, at {_figure(severity)} {unit}"
        old, new = _figure(self._before[branch]), _figure(severity)
        if old == new:
            old, new = repr(self._before[branch]), repr(severity)
        change = f"{branch} would rise from {old} to {new} {unit}"
        if used := self._rises[branch].total:
            change += f" (earlier actions used {_figure(used)} of its allowance of {_figure(self._allowances[branch])})"
        return change

    def _family(self, branch: str) -> Family:
        return self._families.get(family_of(branch), UNDECLARED)


def family_of(branch: str) -> str:
    return branch.partition(":")[0]


def _figure(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"
