"""Judge whether the best tool is very likely right, or no tool is."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from turnout_encoders.types import Match

FLOOR = 0.32  # the least score of a tool that fits: the highest that 95% of clinc's dev requests surely reach
# The first tool's lead over the second tells whether it is right far better than its score does, which adds a little.
SURE, SCORE_SHARE = 0.25, 0.15


def judge(scores: NDArray[np.float32]) -> Match:
    """Judge a search by its best few scores, best first."""
    best = scores.item(0)
    if best < FLOOR:
        return "none"
    lead = best - (scores.item(1) if len(scores) > 1 else FLOOR)
    return "good" if lead + SCORE_SHARE * best >= SURE else "weak"


def judge_steps(steps: Sequence[Match]) -> Match:
    """Judge a task: good if all its steps are, none if all are none, and otherwise weak."""
    return steps[0] if len(set(steps)) == 1 else "weak"
