"""Score skills by their bodies too, and put those scores on the tools' scale."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from turnout_encoders.search.indexed_tool import IndexedTool
from turnout_encoders.search.lexical import LexicalIndex
from turnout_encoders.search.ranking import FLOOR
from turnout_encoders.search.terms import Terms
from turnout_encoders.types import Mask, Rows

LONG_QUERY = 8  # distinct stems; past this, BM25 is divided by the query's norm
FLOOR_RISE = 0.049  # for each unit of ln(skills): about 1 in 20 ordinary prompts then passes, from 1 skill to 221
CATCH_UP = 1.5  # the slope at which a score above the floor regains what it was lowered by

Scores = NDArray[np.float32]


class SkillIndex:
    """The words of an index's skills. They are counted apart, so that neither skills nor tools change the other's IDF.

    A body is so long that any prompt shares words with it, and a long prompt many. Two things keep that from passing
    for a match: a long query's BM25 is divided by its norm, as a cosine is, and a skill has a higher floor than a tool.
    """

    def __init__(self, tools: Sequence[IndexedTool], is_skill: Mask, shared: Mask) -> None:
        self.rows = np.flatnonzero(is_skill)
        self._is_skill = is_skill
        skills, counted = [tools[row] for row in self.rows.tolist()], shared[self.rows]
        self._descriptions = LexicalIndex([skill.terms for skill in skills], counted)
        self._bodies = LexicalIndex([skill.body for skill in skills], counted)
        # Both IDF and the best of the chance matches grow with the logarithm of the number of skills.
        self._floor = FLOOR + FLOOR_RISE * math.log(np.count_nonzero(counted))

    def lexical(self, query: Terms) -> Scores:
        """Score each skill by its words, in the order of `rows`."""
        stems = max(len({*query.tolist()} - {0}), LONG_QUERY)
        return (self._descriptions.sums(query) + self._bodies.sums(query)) * math.sqrt(LONG_QUERY / stems)

    def rescaled(self, scores: Scores, rows: Rows) -> Scores:
        """Lower the skills among these rows' scores, so that their floor falls on the tools'. Their order stays."""
        below = scores * (FLOOR / self._floor)
        above = np.minimum(FLOOR + CATCH_UP * (scores - self._floor), scores)
        return np.where(self._is_skill[rows], np.where(scores < self._floor, below, above), scores)
