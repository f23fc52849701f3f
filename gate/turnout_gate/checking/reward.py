"""The process reward: how good one step was, from the two violation vectors alone."""

import statistics
from collections.abc import Sequence

from turnout_gate.checking.rule import BranchwiseRule, Vector

WORST = -1.0  # an invalid action, or one that leaves the system with no solution
STEP_COST = 0.05
RECOVERY_BONUS = 1.0


def for_pass(margin: float) -> float:
    return 1 + 0.5 * min(1.0, max(0.0, margin))


def for_progress(rule: BranchwiseRule, after: Vector) -> float:
    """Reward each violation that is cleared or eased, by its weight, less a charge for the worst rise."""
    earned, worst_rise = 0.0, 0.0
    for branch, old in rule.before.items():
        new = after.get(branch)
        if new is None:
            earned += 0.6 * old * rule.weights[branch]
        elif new <= old:
            earned += 0.3 * (old - new) * rule.weights[branch]
        else:
            worst_rise = max(worst_rise, (new - old) / old)
    return earned - 0.3 * min(1.0, worst_rise)


def for_failure(before: Vector, after: Vector, worsened: Sequence[str]) -> float:
    new = sum(branch not in before for branch in worsened)
    growth = max((after[branch] / before[branch] for branch in worsened if branch in before), default=1)
    if new > 1 or growth > 2:
        return WORST
    return -0.6 if new or growth > 1.1 else -0.3


def episode_return(rewards: Sequence[float], recovered: bool) -> float:
    """Add up an episode's rewards. Each step has a cost, since standing still is admitted and earns 0."""
    return sum(rewards) - STEP_COST * len(rewards) + (RECOVERY_BONUS if recovered else 0)


def advantages(rewards: Sequence[float | None]) -> list[float | None]:
    """Standardise each reward within its group. None, where the agent wasn't to blame, stays out of the group."""
    group = [reward for reward in rewards if reward is not None]
    if not group or max(group) - min(group) < 1e-9:
        return [None if reward is None else 0.0 for reward in rewards]
    mean = statistics.fmean(group)
    spread = statistics.fmean([(reward - mean) ** 2 for reward in group]) ** 0.5
    return [None if reward is None else (reward - mean) / spread for reward in rewards]
