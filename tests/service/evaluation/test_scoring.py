import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnout.evaluation.queries import LabelledQuery
from turnout.evaluation.scoring import Confusion, confusions, score

TWELVE = list("abcdefghijkl")


def test_scores_worked_by_hand():
    queries = [LabelledQuery("q", tuple(tools)) for tools in ("a", "cf", "j", "k", "a")]
    scores = score(queries, [TWELVE] * 4 + [[]])
    assert scores.queries == 5
    assert scores.hit_at_1 == pytest.approx(1 / 5)
    assert scores.mrr_at_10 == pytest.approx((1 + 1 / 3 + 1 / 10) / 5)
    assert scores.recall_at_5 == pytest.approx((1 + 1 / 2) / 5)


def test_a_miss_counts_against_the_right_tool_that_came_closest():
    labelled = {"longer": "cb", "short": "b", "lost": "zy", "found": "ba"}
    queries = [LabelledQuery(text, tuple(tools)) for text, tools in labelled.items()]
    assert confusions(queries, [TWELVE] * 4) == [Confusion("b", "a", 2, "short"), Confusion("z", "a", 1, "lost")]


@given(st.lists(st.tuples(st.sets(st.sampled_from(TWELVE), min_size=1), st.permutations(TWELVE)), min_size=1))
def test_every_query_is_a_hit_or_one_confusion(cases):
    queries, rankings = [LabelledQuery("q", tuple(tools)) for tools, _ in cases], [ranking for _, ranking in cases]
    scores = score(queries, rankings)
    assert sum(pair.count for pair in confusions(queries, rankings)) == round((1 - scores.hit_at_1) * len(cases))
    assert 0 <= scores.hit_at_1 <= scores.mrr_at_10 <= 1
