"""Learning from picks, and the harm that it must not do."""

import asyncio
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bandit_rig import QUERY, Rig, candidates, direction
from turnout_bandit.learning import preference
from turnout_bandit.learning.preference import Leaning, Picks, Preference, after_pick, load_preference, preferred

FIVE = candidates("a/one", "b/two", "c/three", "d/four", "e/five")


async def pick(rig, tool_id, among=FIVE, query=QUERY, **options):
    route = await rig.route(among, query, **options)
    return await rig.bandit.feedback(route.id, tool_id, "success")


async def learned(rig):
    return await rig.store.keys("bandit:preference:")


@pytest.mark.parametrize("gap", [0, 0.02, 0.39])
async def test_five_picks_put_a_tool_first_for_that_query_and_no_other(rig, gap):
    three = candidates("a/one", "b/two", "c/three", gap=gap)
    for _ in range(5):
        await pick(rig, "c/three", three)
    [first, *_] = (await rig.replica().rank(QUERY, three, 3)).tools
    assert (first.id, first.score) == ("c/three", pytest.approx(sum(first.terms.values())))
    assert first.terms["preference"] > 0
    assert await rig.first(FIVE, direction(9)) == "a/one"
    for _ in range(5):
        await pick(rig, "b/two", three)
    assert await rig.first(three) == "b/two"


async def test_a_habit_doesnt_take_over_a_query_that_is_nearly_its_own(rig):
    lock, unlock = (direction(*range(20), last) for last in (100, 101))
    for _ in range(5):
        await pick(rig, "c/three", query=lock)
    for _ in range(10):
        await pick(rig, "a/one", query=unlock)
        for _ in range(3):
            await pick(rig, "c/three", query=lock)
    assert [await rig.first(FIVE, lock), await rig.first(FIVE, unlock)] == ["c/three", "a/one"]


async def test_picks_carry_over_to_like_queries_and_a_new_tool_keeps_its_place(rig):
    for variant in range(100, 130):
        await pick(rig, "c/three", query=direction(1, 2, variant))
        await pick(rig, "a/one", query=direction(3, 4, variant))
    assert await rig.first(FIVE, direction(1, 2, 200)) == "c/three"
    assert await rig.first(FIVE, direction(3, 4, 200)) == "a/one"
    assert await rig.first(candidates("f/new", "a/one", "c/three"), direction(1, 2, 200)) == "f/new"
    assert (await rig.bandit.rank(direction(1, 2, 200), FIVE, 5, by_picks=False)).tools[0].id == "a/one"


async def test_picks_dont_carry_over_while_they_foretell_new_queries_worse_than_meaning(rig):
    for variant in range(100, 140):
        await pick(rig, "a/one" if variant % 4 else "c/three", query=direction(1, 2, variant))
        await pick(rig, "c/three", query=direction(1, 2, 100))
    assert await rig.first(FIVE, direction(1, 2, 100)) == "c/three"
    assert {await rig.first(FIVE, direction(1, 2, variant)) for variant in range(200, 220)} == {"a/one"}


async def test_an_agent_that_always_takes_the_first_teaches_nothing_and_erases_nothing(rig):
    for variant in range(30):
        await pick(rig, "a/one", query=direction(1, variant))
    assert await rig.store.keys("bandit:p") == []
    for _ in range(5):
        await pick(rig, "c/three")
    assert await rig.first(FIVE) == "c/three"


@pytest.mark.parametrize("outcomes", [["error"] * 3, ["error"], ["rate_limited"]])
async def test_a_stand_in_says_nothing_against_the_better_tool(rig, outcomes):
    await rig.report("a/one", *outcomes, retry_after_s=10)
    for _ in range(10):
        await pick(rig, "c/three")
    assert await learned(rig) == []


async def test_a_second_try_on_one_route_says_nothing_against_the_first_choice(rig):
    route = await rig.route(FIVE)
    await rig.bandit.feedback(route.id, "a/one", "rejected")
    assert (await rig.bandit.feedback(route.id, "b/two", "success")).pick == (2, "a/one")
    assert await learned(rig) == []


async def test_a_route_is_one_pick_whichever_replicas_hear_of_it(store):
    rig = Rig(store)
    route = await rig.route(FIVE)
    reports = [rig.replica().feedback(route.id, "c/three", "success", call_id=str(n // 2)) for n in range(10)]
    assert [effect.pick for effect in await asyncio.gather(*reports) if effect.pick] == [(3, "a/one")]
    assert (await rig.bandit.feedback(route.id, "b/two", "success")).pick is None
    [(_, value)] = await store.get([key for key in await learned(rig) if key.endswith("c/three")])
    assert [*load_preference(value).habits.values()] == [1]
    assert (await rig.health("a/one")).successes == 0 and len(await store.keys("bandit:arm:")) == 2


async def test_reset_forgets_a_tools_picks(rig):
    for _ in range(5):
        await pick(rig, "c/three")
    await rig.bandit.reset("c/three")
    assert await rig.first(FIVE) == "a/one"


async def test_wrong_tool_outweighs_picks_until_it_fades(rig):
    for _ in range(5):
        await pick(rig, "c/three")
    await rig.report("c/three", "wrong_tool", "wrong_tool")
    assert await rig.first(FIVE) == "a/one"
    rig.now += 86_400
    assert await rig.first(FIVE) == "c/three"


async def test_a_pick_that_turns_out_wrong_makes_no_habit(rig):
    for _ in range(10):
        route = await rig.route(FIVE, included=FIVE[2:3])
        await rig.bandit.feedback(route.id, "c/three", "success")
        await rig.bandit.feedback(route.id, "c/three", "wrong_tool", call_id="on second thoughts")
    assert await rig.first(FIVE) == "a/one"


async def test_a_far_tool_that_is_often_picked_is_recalled_for_that_kind_of_query(rig):
    *near, far = candidates(*(f"s/{number}" for number in range(21)), gap=0.01)
    for variant in range(100, 120):
        await pick(rig, far.id, near, direction(1, 2, variant), included=[far])
    assert (await rig.replica().rank(direction(1, 2, 200), near, 5)).recalled == [far.id]
    assert await rig.first([*near, far], direction(1, 2, 200)) == far.id
    assert (await rig.bandit.rank(direction(3, 4), near, 5)).recalled == []


@pytest.mark.parametrize("policy", ["static", "paper"])
async def test_only_the_default_policy_learns_picks(rig, policy):
    rig = Rig(rig.store, policy=policy)
    assert (await pick(rig, "c/three")).pick == (3, "a/one")
    assert await learned(rig) == []


def test_a_record_stays_bounded_whatever_is_picked():
    chance, picks = random.Random(0), Picks(np.zeros(384, np.float32), 200, 1.0)
    shown, queries = [Preference(np.zeros(384, np.float32))] * 2, [direction(1, seed) for seed in range(50)]
    for _ in range(2000):
        shown = after_pick(shown, [0.7, 0.0], 1, chance.choice(queries), picks)
    for known in shown:
        assert np.linalg.norm(known.offset) <= preference.LONGEST_OFFSET + 1e-3
        assert len(known.dump()) < 1800


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 0.75), st.booleans()), max_size=12))
def test_lifts_leave_the_two_best_in_the_five_and_an_unpicked_best_match_first(rows):
    scores = sorted((score for score, _, _ in rows), reverse=True)
    leaning = {i: Leaning(lift, 0.0, movable) for i, (_, lift, movable) in enumerate(rows)}
    order = [*preferred(range(len(rows)), scores, leaning)]
    assert sorted(order) == [*range(len(rows))]
    assert set(range(min(2, len(rows)))) <= set(order[:5])
    assert not rows or leaning[0].movable or order[0] == 0
