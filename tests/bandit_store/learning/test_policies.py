import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bandit_rig import DIMENSION, QUERY, TWINS, Rig, candidates, direction
from turnout_bandit import Candidate, metadata_prior
from turnout_bandit.learning.availability import Hold
from turnout_bandit.learning.policies import POLICIES, Lesson, estimates
from turnout_bandit.learning.ranking import Choice, choose

TOOL, TWIN = "a/refund", "b/refund"


def test_the_prior_is_the_published_one():
    assert metadata_prior(0.8, 1.0, 1.0, -0.5) == pytest.approx(0.4 + 0.3 + 0.2 / (1 + math.exp(-0.4)))
    assert metadata_prior(0.0, 0.0, -1e6, 0.0) == 0


async def test_paper_is_the_published_formula(rig):
    rig = Rig(rig.store, policy="paper")
    a, b = np.ones(DIMENSION), np.full(DIMENSION, 0.5 / math.sqrt(DIMENSION))
    for seed, outcome in enumerate(["success", "error", "success", "timeout", "wrong_tool"]):
        score = 0.75 * 0.8 + 0.15 * (b / a @ QUERY + 0.1 * math.sqrt((QUERY * QUERY / a).sum())) + 0.10 * 0.5
        assert (await rig.scores())[TOOL] == pytest.approx(score, abs=1e-4)
        x = direction(0, seed)
        await rig.report(TOOL, outcome, query=x)
        a, b = 0.95 * a + x * x, 0.95 * b + (outcome == "success") * x
    assert (rig.bandit.breadth(5), rig.bandit.breadth(50)) == (10, 50)


async def test_static_learns_nothing(rig):
    rig = Rig(rig.store, policy="static")
    before = await rig.scores()
    await rig.report(TOOL, "success", *["wrong_tool", "error"] * 5)
    assert (await rig.scores(), await rig.store.keys("bandit:arm")) == (before, [])


@pytest.mark.parametrize("policy", ["stable", "static"])
async def test_metadata_only_breaks_ties_and_a_source_weight_decides_between_near_equals(rig, policy):
    rig = Rig(rig.store, policy=policy)

    def tool(tool_id, similarity, coherence=0.5, weight=0.6):
        return Candidate(tool_id, tool_id, similarity, metadata_prior(coherence, weight, 0, 0), weight)

    assert await rig.first([tool("plain", 0.7, 0.1), tool("neat", 0.7, 0.9)]) == "neat"
    assert await rig.first([tool("plain", 0.715, 0.1), tool("neat", 0.7, 0.9)]) == "plain"
    assert await rig.first([tool("unknown", 0.72), tool("official", 0.7, weight=1.0)]) == "official"
    assert await rig.first([tool("unknown", 0.8), tool("official", 0.7, weight=1.0)]) == "unknown"
    assert await rig.first([tool("named", 1.0, 0.0, weight=0), tool("spelled", 0.92, 1.0, weight=1.0)]) == "named"


async def test_merely_running_earns_nothing_over_a_new_tool(rig):
    await rig.report(TWIN, *["success"] * 300)
    assert await rig.first(candidates(TOOL, TWIN, gap=0.001)) == TOOL
    assert await rig.first(candidates(TWIN, TOOL, gap=0.005)) == TWIN


async def test_wrong_tool_moves_like_queries_and_no_others(rig):
    for variant in range(100, 105):
        await rig.report(TOOL, "wrong_tool", query=direction(1, 2, variant))
    far = candidates(TOOL, TWIN, gap=0.1)
    assert await rig.first(far, direction(1, 2, 200)) == TWIN
    assert await rig.first(far, direction(3, 4, 200)) == TOOL


async def test_wrong_tool_counts_on_a_query_that_once_succeeded(rig):
    await rig.report(TOOL, *["success"] * 20, "wrong_tool", "wrong_tool")
    assert await rig.first(candidates(TOOL, TWIN, gap=0.1)) == TWIN


@pytest.mark.parametrize("likeness", [(), (7,), (7, 8, 9, 10)])
async def test_a_tool_that_keeps_failing_for_one_kind_of_query_loses_that_kind_alone(rig, likeness):
    tools = candidates(TOOL, TWIN, gap=0.05)
    for variant in range(100, 160):
        for kind, outcome in (((1, 2), "error"), ((3, 4), "success")):
            query = direction(*kind, *likeness, variant)
            if await rig.first(tools, query) == TOOL:
                await rig.report(TOOL, outcome, query=query)
    assert await rig.first(tools, direction(1, 2, *likeness, 200)) == TWIN
    assert await rig.first(tools, direction(3, 4, *likeness, 200)) == TOOL
    assert (await rig.health(TOOL)).successes == 60


async def test_outages_and_noise_leave_no_scar(rig):
    queries = (direction(1, 2, variant) for variant in range(100, 999))
    for outcome in (["success"] * 5 + ["error"] + ["success"] * 3 + ["error"] * 10) * 10 + ["success"]:
        await rig.report(TOOL, outcome, query=next(queries))
    assert await rig.first(candidates(TOOL, TWIN, gap=0.006), next(queries)) == TOOL


@pytest.mark.parametrize("name", ["stable", "paper"])
@pytest.mark.parametrize("outcomes", [("success",), ("error",), ("success", "wrong_tool", "error")])
def test_an_arm_stays_bounded_long_after_its_start_is_forgotten(name, outcomes):
    policy, arm = POLICIES[name], None
    queries = [np.array(x, np.float32) for x in ([1, 0, 0], [0.6, 0.8, 0], [1, 1e-20, 0], [-0.8, 0.6, 0])]
    for step in range(4000):
        arm = policy.update(arm, Lesson(queries[step % 4], outcomes[step % len(outcomes)], 0.5, queries[1]))
    assert np.isfinite(arm).all()
    for query in np.eye(3, dtype=np.float32):
        score = sum(policy.terms(query, TWINS[:1], [*estimates(arm[None], query)])[0])
        assert math.isfinite(score) and (name == "paper" or 0 < score < 1.2)


@given(
    st.lists(st.tuples(st.floats(0, 1), st.booleans(), st.booleans()), max_size=12),
    st.integers(1, 12),
    st.integers(0, 12),
)
def test_a_ranking_lists_each_tool_once_in_order_and_none_that_is_held(rows, k, nearest):
    tools = [Candidate(str(i), "s", similarity, 0.5) for i, (similarity, _, _) in enumerate(rows)]
    held, included = {str(i) for i, row in enumerate(rows) if row[1]}, [tools[i] for i, r in enumerate(rows) if r[2]]
    choice = Choice.of(QUERY, tools[:nearest], k, included)
    holds = {i: Hold(9.0, 0.0, True, False) for i, tool in enumerate(choice.candidates) if tool.id in held}
    ranking = choose(choice, POLICIES["stable"], [None] * len(choice.candidates), holds, 0)

    returned, unavailable = [tool.id for tool in ranking.tools], [tool.id for tool in ranking.unavailable]
    free = [tool for tool in tools[:nearest] if tool.id not in held]
    top = ranking.tools[: min(k, len(free))]
    assert [tool.terms["similarity"] for tool in top] == pytest.approx(
        sorted((0.75 * tool.similarity for tool in free), reverse=True)[:k]
    )
    assert len({*returned, *unavailable}) == len(returned + unavailable)
    assert set(unavailable) <= held and not held & set(returned)
    assert {tool.id for tool in included} <= {*returned, *unavailable}
    assert ranking.short == (len(free) < k)
    assert all(tool.score == pytest.approx(sum(tool.terms.values())) for tool in ranking.tools)
