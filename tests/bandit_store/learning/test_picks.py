"""Learning from picks, and the harm that it must not do."""

import asyncio
import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bandit_rig import QUERY, Rig, candidates, direction
from turnout_bandit import Candidate
from turnout_bandit.learning import memory, records
from turnout_bandit.learning.availability import Hold
from turnout_bandit.learning.memory import Memory
from turnout_bandit.learning.policies import POLICIES
from turnout_bandit.learning.ranking import Choice, choose
from turnout_bandit.learning.simhash import cosines, simhash

FIVE = candidates("a/one", "b/two", "c/three", "d/four", "e/five")


async def pick(rig, tool_id, among=FIVE, query=QUERY, **options):
    route = await rig.route(among, query, **options)
    return await rig.bandit.feedback(route.id, tool_id, "success")


async def learned(rig):
    """The tools that ran, for each route that is remembered."""
    found = await rig.store.get(await rig.store.keys(records.MEMORY))
    return [ran for _, value in found for ran in Memory.load(value).ran]


async def order(rig, among=FIVE, query=QUERY):
    return [tool.id for tool in (await rig.bandit.rank(query, among, 5)).tools]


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


async def test_a_best_match_that_nobody_has_needed_yet_keeps_its_queries(rig):
    unused = candidates("f/unused", "a/one", gap=0.1)
    for variant in range(100, 130):
        await pick(rig, "a/one", query=direction(1, 2, variant))
    await pick(rig, "a/one", unused, direction(1, 2, 3))
    assert await rig.first(unused, direction(1, 2, 200)) == "f/unused"
    for variant in range(100, 115):  # but not once agents keep passing it over
        await pick(rig, "a/one", unused, direction(1, 2, variant))
    assert await rig.first(unused, direction(1, 2, 200)) == "a/one"


async def test_only_a_habit_passes_a_tool_that_the_query_names(rig):
    named = [FIVE[0]._replace(similarity=1.0), *FIVE[1:]]
    for variant in range(100, 130):
        await pick(rig, "c/three", query=direction(*range(9), variant))
    assert await rig.first(named, direction(*range(9))) == "a/one"


async def test_an_agent_that_always_takes_the_first_entrenches_nothing(rig):
    for variant in [*range(30), *[0] * 30]:
        await pick(rig, "a/one", query=direction(*range(100, 120), variant))
    for _ in range(5):
        await pick(rig, "c/three", query=direction(*range(100, 120), 0))
    assert await rig.first(FIVE, direction(*range(100, 120), 0)) == "c/three"


@pytest.mark.parametrize("calls", [*itertools.permutations(["a/one", "c/three", "e/five"])])
async def test_tools_that_run_together_are_shown_together_with_the_best_match_first(rig, calls):
    for _ in range(10):
        route = await rig.route(FIVE)
        for tool_id in calls:
            await rig.bandit.feedback(route.id, tool_id, "success")
    for query in (QUERY, direction(0, 0, 1)):
        assert (await order(rig, query=query))[:3] == ["a/one", "c/three", "e/five"]


async def test_late_reports_undo_what_the_looks_alone_taught(rig):
    routes = []
    for _ in range(10):
        routes.append(await rig.route(FIVE))
        await rig.bandit.feedback(routes[-1].id, "c/three", "success")
    assert await rig.first(FIVE) == "c/three"
    for route in routes:
        effect = await rig.replica().feedback(route.id, "a/one", "success")
    assert (effect.earlier_pick.tool, await learned(rig)) == ("c/three", [("a/one", "c/three")] * 5)
    assert await rig.first(FIVE) == "a/one"


async def test_a_look_that_sometimes_ends_the_task_doesnt_pass_the_tool_that_was_asked_for(rig):
    for variant in range(100, 140):
        route = await rig.route(FIVE, direction(1, 2, variant))
        for tool_id in ["b/two", "a/one"] if variant % 4 else ["b/two"]:
            await rig.bandit.feedback(route.id, tool_id, "success")
    assert {await rig.first(FIVE, direction(1, 2, variant)) for variant in range(200, 220)} == {"a/one"}


async def test_a_look_becomes_no_habit_while_its_task_is_still_running(rig):
    for calls in [["c/three", "a/one"], ["c/three", "a/one"], ["c/three"], ["c/three", "a/one"]]:
        route = await rig.route(FIVE)
        for tool_id in calls:
            await rig.bandit.feedback(route.id, tool_id, "success")
            assert await rig.first(FIVE) == "a/one"


async def test_a_look_doesnt_pass_the_destructive_tool_that_it_ran_beside(rig):
    tools = [FIVE[0], FIVE[1]._replace(destructive=True), *FIVE[2:]]
    for _ in range(20):
        route = await rig.route(tools)
        for tool_id in ("e/five", "b/two"):
            await rig.bandit.feedback(route.id, tool_id, "success")
    for query in (QUERY, direction(0, 0, 1)):
        assert (await order(rig, tools, query))[:3] == ["a/one", "b/two", "e/five"]


async def test_a_tool_that_the_route_didnt_list_joins_it(rig):
    more = [*FIVE, FIVE[-1]._replace(id="f/six", similarity=0.3)]
    for _ in range(3):
        route = await rig.route(more)
        await rig.bandit.join(route.id, ["f/six", "a/one"])
    assert (await order(rig, more))[:2] == ["a/one", "f/six"]
    assert await rig.store.keys(records.ARM) == []


async def test_picks_bring_a_destructive_tool_to_second_place_and_no_further(rig):
    tools = [*FIVE[:3], FIVE[3]._replace(destructive=True), FIVE[4]]
    for _ in range(20):
        await pick(rig, "d/four", tools)
    assert (await order(rig, tools))[:2] == ["a/one", "d/four"]
    await rig.report("a/one", "error", "error", "error")
    assert (await order(rig, tools))[:2] == ["b/two", "d/four"]


async def test_picks_dont_shield_a_tool_from_its_sources_incident(rig):
    for _ in range(5):
        await pick(rig, "a/one")
    rig.now += 1
    for other in "xyz":
        await rig.report(f"a/{other}", "error", "error")
        await rig.report("a/well", "success")
    assert await rig.first(FIVE) == "b/two"


@pytest.mark.parametrize("outcomes", [["error"] * 3, ["error"], ["rate_limited"]])
async def test_a_stand_in_says_nothing_against_the_better_tool(rig, outcomes):
    await rig.report("a/one", *outcomes, retry_after_s=10)
    for _ in range(10):
        await pick(rig, "c/three")
    assert await learned(rig) == []


@pytest.mark.parametrize("outcome", ["rejected", "error", "bad_arguments"])
async def test_a_second_try_on_one_route_says_nothing_against_the_first_choice(rig, outcome):
    route = await rig.route(FIVE)
    assert (await rig.bandit.feedback(route.id, "a/one", outcome)).pick is None
    assert await learned(rig) == []
    assert (await rig.bandit.feedback(route.id, "b/two", "success")).pick == ("a/one", "a/one")
    assert await learned(rig) == [("a/one", "b/two")]


async def test_a_route_is_remembered_once_and_whole_whichever_replicas_hear_of_it(store):
    rig = Rig(store)
    route = await rig.route(FIVE)
    tools = ["c/three", "b/two"]
    await asyncio.gather(
        *(rig.replica().feedback(route.id, tools[n % 2], "success", call_id=str(n // 4)) for n in range(12))
    )
    assert await learned(rig) == [("b/two", "c/three")]
    assert (await rig.health("a/one")).successes == 0 and len(await store.keys("bandit:arm:")) == 2


def test_a_report_that_was_overtaken_changes_no_memory():
    later = Memory.load(None).with_route("1" * 32, 2, simhash(QUERY), ["a", "b"], "a")
    assert later.with_route("1" * 32, 1, simhash(QUERY), ["b"], "a").ran == [("a", "b")]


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
    assert (await pick(rig, "c/three")).pick == ("c/three", "a/one")
    assert await learned(rig) == []


def test_a_memory_stays_bounded_and_other_queries_dont_wash_out_a_habit():
    chance, known = random.Random(0), Memory.load(None)
    for number in range(3 * memory.ROUTES):
        query, tool_id = (QUERY, "habit") if number < 20 else (direction(number), f"tool {chance.randrange(9)}")
        known = known.with_route(f"{number:032x}", 1, simhash(query), [tool_id], "best")
    known = Memory.load(known.dump())
    assert (len(known.ran), known.ran.count(("habit",))) == (memory.ROUTES, memory.REPEATS)
    assert len(known.dump()) < 10_000


@pytest.mark.parametrize("dimension", [2, 384, 768])
def test_simhashes_give_the_cosine(dimension):
    vectors = np.random.default_rng(0).normal(0.5, size=(50, dimension)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    hashes = np.array([*map(simhash, vectors)])
    assert np.abs(cosines(hashes, hashes[0]) - vectors @ vectors[0]).mean() < 0.07


def test_the_planes_of_stored_hashes_never_change():
    assert simhash(np.eye(384, dtype=np.float32)[0])[0] == 0xD6E113078417A68A


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 3), st.booleans(), st.booleans()), min_size=1, max_size=8))
def test_no_lift_puts_a_destructive_tool_first_over_a_better_match_that_isnt(rows):
    tools = [Candidate(str(i), "s", row[0], 0.5, destructive=row[2]) for i, row in enumerate(rows)]
    holds = {i: Hold(9.0, 0.0, False, False) for i, row in enumerate(rows) if row[3]}
    lifts = {str(i): row[1] for i, row in enumerate(rows)}
    ranking = choose(Choice.of(QUERY, tools, 5, ()), POLICIES["stable"], [None] * len(rows), holds, 0, lifts=lifts)
    if ranking.tools and (first := tools[int(ranking.tools[0].id)]).destructive:
        better = [i for i, tool in enumerate(tools) if tool.similarity > first.similarity + 1e-6]
        assert all(tools[i].destructive or i in holds for i in better)
    assert all(tool.score == pytest.approx(sum(tool.terms.values())) for tool in ranking.tools)
