"""From the scores of a search's candidates to their order, and to what a reply says of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turnout_encoders.search.match import FLOOR, judge, judge_steps
from turnout_encoders.search.nearest import Rows
from turnout_encoders.types import Match

# Similarities. The steps between them are wider than any that the rerank's prior can make up.
NAMED, SPELLED, CEILING = 1.0, 0.92, 0.84
STEP_LIFT = 0.6  # added to the similarity of a step's best tool; all others' are scaled to fit in what is left of 1
CLAUSE_LIFT = 0.9  # of the first tool's similarity: the least that a clause's best tool gets


class Standing(NamedTuple):
    """Each array goes by a candidate's place among the rows that were scored."""

    order: Rows  # places, best first
    similarity: NDArray[np.float32]
    relevance: NDArray[np.float32]
    match: Match

    @classmethod
    def of(cls, rows: Rows, fused: NDArray[np.float32], named: Sequence[int], spelled: Sequence[int]) -> "Standing":
        """`named` and `spelled` are the rows whose name the text is, exactly and but for case and separators."""
        order = (-fused).argsort(kind="stable")
        match = judge(fused[order[:10]])
        fused = np.maximum(fused, 0)
        similarity = fused * (CEILING / max(fused.item(order[0]), CEILING))  # scaled, so strong matches stay apart
        relevance = np.tanh(fused)
        for matched, level in ((spelled, SPELLED), (named, NAMED)):
            if matched and (first := np.isin(rows, matched)).any():
                similarity[first], relevance[first] = level, 1
                order = order[(~first[order]).argsort(kind="stable")]
                match = "good" if first.sum() == 1 else "weak"
        return cls(order, similarity, relevance, match)

    def with_clauses(self, clauses: Sequence[NDArray[np.float32]]) -> "Standing":
        """Each clause's best tool, if it has one, comes soon after the first tool, which stays first."""
        similarity = self.similarity.copy()
        best = [scores.argmax() for scores in clauses if scores.max() >= FLOOR]
        similarity[best] = np.maximum(similarity[best], CLAUSE_LIFT * min(similarity.item(self.order[0]), CEILING))
        return self._replace(order=self.order[(-similarity[self.order]).argsort(kind="stable")], similarity=similarity)

    def with_steps(self, steps: Sequence["Standing"]) -> "Standing":
        """Each step's best tool goes before all others."""
        similarity = np.max([each.similarity for each in (self, *steps)], axis=0) * (1 - STEP_LIFT)
        relevance = np.max([each.relevance for each in (self, *steps)], axis=0)
        similarity[[*{step.order[0] for step in steps}]] += STEP_LIFT
        match = judge_steps([step.match for step in steps])
        return Standing((-similarity).argsort(kind="stable"), similarity, relevance, match)
