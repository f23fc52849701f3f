"""The process reward: how good one step was, from the two violation vectors alone."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

from gate.rule import Vector, family_of

WORST = -1.0  # an invalid action, or one that leaves the system with no solution
STEP_COST = 0.05
RECOVERY_BONUS = 1.0


def for_pass(margin: float) -> float:
    return 1 + 0.5 * min(1.0, max(0.0, margin))


def for_progress(before: Vector, after: Vector) -> float:
    """Shares are taken within each family, since loading points and per-unit volts can't be added."""
    totals: dict[str, float] = defaultdict(float)
    earned: dict[str, float] = defaultdict(float)
    worst_rise = 0.0
    for branch, old in before.items():
        family, new = family_of(branch), after.get(branch)
        totals[family] += old
        if new is None:
            earned[family] += 0.6 * old
        elif new <= old:
            earned[family] += 0.3 * (old - new)
        else:
            worst_rise = max(worst_rise, (new - old) / old)
    return sum([earned[family] / total for family, total in totals.items()]) / len(totals) - 0.3 * min(1.0, worst_rise)


def for_failure(before: Vector, after: Vector, worsened: Sequence[str]) -> float:
    new, worst_rise = 0, 0.0
    for branch in worsened:
        if branch in before:
            worst_rise = max(worst_rise, after[branch] / before[branch] - 1)
        else:
            new += 1
    if new > 1 or worst_rise > 1:
        return WORST
    return -0.6 if new or worst_rise > 0.1 else -0.3


def episode_return(rewards: Sequence[float], recovered: bool) -> float:
    """Standing still is admitted and earns 0, so each step has a cost."""
    return sum(rewards) - STEP_COST * len(rewards) + RECOVERY_BONUS * recovered


def advantages(rewards: Sequence[float | None]) -> list[float | None]:
    """Each reward standardised within its group. None, where the agent wasn't to blame, stays out of the group."""
    group = [reward for reward in rewards if reward is not None]
    if not group or max(group) - min(group) < 1e-9:
        return [None if reward is None else 0.0 for reward in rewards]
    mean = statistics.fmean(group)
    spread = statistics.fmean([(reward - mean) ** 2 for reward in group]) ** 0.5
    return [None if reward is None else (reward - mean) / spread for reward in rewards]
