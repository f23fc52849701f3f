"""Weigh the turns that come before a query. A text's strength is the best score that any tool gets for it."""

from collections.abc import Sequence

STANDS_ALONE = 0.8  # a query of this strength says what it wants, and gets no context
MAX_WEIGHT = 2.0  # the weight of all the turns together, beside a query of no strength, such as "yes"
DECAY = 0.75  # from a turn to the one before it


def context_weight(strength: float) -> float:
    """Return the weight of all the turns together, where the query's is 1."""
    return MAX_WEIGHT * min(max(1 - strength / STANDS_ALONE, 0), 1)


def turn_shares(strengths: Sequence[float]) -> list[float]:
    """Share that weight among the turns, oldest first. Recent turns that name a task get most of it."""
    weights = [max(strength, 0.01) ** 2 * DECAY**age for age, strength in enumerate(reversed(strengths))]
    return [weight / sum(weights) for weight in reversed(weights)]
