"""Turn the scores of a search's candidates into their order, and into what a reply says of them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from turnout_encoders.search.directory import NameMatches
from turnout_encoders.types import Match, Rows

# The similarity of a tool that the query names, and the most that any other gets. The rerank's prior can't close
# the gaps between them.
EXACT_NAME, LOOSE_NAME, CEILING = 1.0, 0.92, 0.84
STEP_LIFT = 0.6  # added to the similarity of a step's best tool; all others' are scaled to fit in what is left of 1
CLAUSE_LIFT = 0.9  # of the first tool's similarity: the least that a clause's best tool gets
FLOOR = 0.32  # the least score of a tool that fits: the highest that 95% of clinc's dev requests surely reach
# The first tool's lead over the second tells whether it is right far better than its score does, which adds a little.
SURE, SCORE_SHARE = 0.25, 0.15
SURE_IF_MAPPED = 0.38  # for a query that the second model encoded, whose cosines are noisier


class CandidateRanking(NamedTuple):
    """Ranked candidates. Each array is indexed by a candidate's place among the rows that were scored."""

    order: Rows  # places, best first
    similarity: NDArray[np.float32]
    relevance: NDArray[np.float32]
    match: Match

    @classmethod
    def of(cls, rows: Rows, fused: NDArray[np.float32], names: NameMatches, mapped: float = 0.0) -> Self:
        """Rank the rows by their fused scores, with the tools that the query names first."""
        order = (-fused).argsort(kind="stable")
        match = _judge(fused[order[:2]], SURE + mapped * (SURE_IF_MAPPED - SURE))
        fused = np.maximum(fused, 0)
        similarity = fused * (CEILING / max(fused.item(order[0]), CEILING))  # scaled, so strong matches stay apart
        relevance = np.tanh(fused)
        for matched, level in ((names.loose, LOOSE_NAME), (names.exact, EXACT_NAME)):
            if matched and (is_named := np.isin(rows, matched)).any():
                similarity[is_named], relevance[is_named] = level, 1
                order = np.concatenate([order[is_named[order]], order[~is_named[order]]])
                match = "good" if is_named.sum() == 1 else "weak"
        return cls(order, similarity, relevance, match)

    def with_clauses(self, clauses: Sequence[NDArray[np.float32]]) -> "CandidateRanking":
        """Lift each clause's best tool, if it has one, to soon after the first tool, which stays first."""
        similarity = self.similarity.copy()
        best = [scores.argmax() for scores in clauses if scores.max() >= FLOOR]
        similarity[best] = np.maximum(similarity[best], CLAUSE_LIFT * min(similarity.item(self.order[0]), CEILING))
        return self._replace(order=self.order[(-similarity[self.order]).argsort(kind="stable")], similarity=similarity)

    def with_steps(self, steps: Sequence["CandidateRanking"]) -> "CandidateRanking":
        """Put each step's best tool before all others."""
        similarity = np.max([each.similarity for each in (self, *steps)], axis=0) * (1 - STEP_LIFT)
        relevance = np.max([each.relevance for each in (self, *steps)], axis=0)
        similarity[np.unique([step.order[0] for step in steps])] += STEP_LIFT
        matches = {step.match for step in steps}
        match = matches.pop() if len(matches) == 1 else "weak"  # good if all the steps are, and none if all are none
        return CandidateRanking((-similarity).argsort(kind="stable"), similarity, relevance, match)


def _judge(scores: NDArray[np.float32], sure: float) -> Match:
    """Judge from the two best scores whether the first tool is very likely right, or no tool is."""
    best = scores.item(0)
    if best < FLOOR:
        return "none"
    lead = best - (scores.item(1) if len(scores) > 1 else FLOOR)
    return "good" if lead + SCORE_SHARE * best >= sure else "weak"
