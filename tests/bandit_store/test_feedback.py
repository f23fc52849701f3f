"""Every outcome's effect, and that each is counted exactly once."""

import asyncio
import time

import pytest

from tests.support.bandit_rig import QUERY, TWINS, Rig, candidates, direction
from turnout_bandit import Health, NotListed, OutcomeConflict, StoreError, TooManyCalls, UnknownRoute, open_store

TOOL = "a/refund"


@pytest.mark.parametrize("outcome", ["error", "timeout"])
async def test_a_failure_penalises_its_own_arm_and_no_other(rig, outcome):
    before = await rig.scores()
    await rig.report(TOOL, outcome)
    after = await rig.scores()
    assert after.pop(TOOL) < before.pop(TOOL)
    assert after == before
    assert await rig.health(TOOL) == Health("failing", 0, 1, {})


async def test_wrong_tool_leaves_availability_alone(rig):
    await rig.report(TOOL, "error", "error", *["wrong_tool"] * 10)
    assert await rig.health(TOOL) == Health("failing", 0, 2, {"wrong_tool": 10})
    ranking = (await rig.route()).ranking
    assert (ranking.tools[0].id, ranking.unavailable, ranking.substituted) == ("b/refund", [], False)


@pytest.mark.parametrize("outcome", ["bad_arguments", "unauthorized", "cancelled", "rate_limited", "rejected"])
async def test_a_callers_matter_is_counted_and_nothing_else(rig, outcome):
    before = await rig.scores()
    await rig.report(TOOL, *[outcome] * 20)
    assert await rig.scores() == before
    assert await rig.health(TOOL) == Health("healthy", 0, 0, {outcome: 20})


async def test_each_retry_that_finds_the_back_end_down_counts_toward_a_hold(rig):
    route = await rig.route()
    effects = [await rig.bandit.feedback(route.id, TOOL, "rejected", call_id=call, outage=True) for call in "abc"]
    assert [effect.shifts for effect in effects] == [[], [], [("failures", True)]]
    assert await rig.health(TOOL) == Health("held", 0, 3, {})
    assert not (await rig.bandit.feedback(route.id, TOOL, "rejected", call_id="a")).applied


async def test_a_rate_limit_lasts_a_quarter_of_an_hour_at_most_and_a_success_ends_it(rig):
    assert await rig.bandit.observe(TOOL, "a", "rate_limited", retry_after_s=60_000) == [("rate_limit", True)]
    assert (await rig.route()).ranking.unavailable == [(TOOL, 1, 900)]
    assert await rig.bandit.observe(TOOL, "a", "success") == [("rate_limit", False)]
    assert (await rig.first(), await rig.bandit.troubled()) == (TOOL, [])


async def test_wrong_tool_counts_once_a_route(rig):
    route = await rig.route()
    await rig.bandit.feedback(route.id, TOOL, "wrong_tool")
    once = await rig.scores()
    for call in range(10):
        await rig.bandit.feedback(route.id, TOOL, "wrong_tool", call_id=str(call))
    assert await rig.scores() == once


@pytest.mark.parametrize("meanwhile", [[], ["rejected"], ["success"]])
async def test_wrong_tool_fades_whether_or_not_the_tool_runs(rig, meanwhile):
    await rig.report(TOOL, "wrong_tool")
    assert await rig.first() == "b/refund"
    for _ in range(5):
        rig.now += 3600
        await rig.report(TOOL, *meanwhile, query=direction(5))
    assert await rig.first() == TOOL


async def test_a_team_shares_nothing(store):
    ours, theirs = Rig(store), Rig(store)
    theirs.bandit = theirs.bandit.of_team("a:b")
    fresh, route = await ours.scores(), await theirs.route()
    with pytest.raises(UnknownRoute):
        await ours.bandit.feedback(route.id, TOOL, "error")
    await theirs.bandit.feedback(route.id, "c/other", "success")
    await theirs.report(TOOL, "wrong_tool", "error", "error", "error")
    assert (await ours.scores(), await ours.bandit.troubled()) == (fresh, [])
    await ours.bandit.reset(TOOL)
    assert await theirs.state(TOOL) == "held"
    await theirs.bandit.reset(TOOL)
    assert await theirs.first() == TOOL


async def test_a_rate_limit_holds_for_its_time_at_no_cost_and_needs_no_probe(rig):
    before = await rig.scores()
    await rig.report(TOOL, "rate_limited", retry_after_s=7)
    assert (await rig.route()).ranking.unavailable == [(TOOL, 1, 7)]
    assert (await rig.state(TOOL), await rig.bandit.troubled()) == ("rate_limited", [TOOL])
    rig.now += 7
    assert [await rig.first(), await rig.first()] == [TOOL, TOOL]
    assert (await rig.scores(), await rig.bandit.troubled()) == (before, [])


async def test_one_routes_failures_count_once_toward_a_hold(rig):
    route = await rig.route()
    for call in range(100):
        assert (await rig.bandit.feedback(route.id, TOOL, "error", call_id=str(call))).applied
    assert await rig.health(TOOL) == Health("failing", 0, 100, {})
    with pytest.raises(TooManyCalls):
        await rig.bandit.feedback(route.id, TOOL, "error", call_id="one more")
    assert not (await rig.bandit.feedback(route.id, TOOL, "error", call_id="7")).applied


async def test_a_repeat_or_a_refusal_changes_nothing(store):
    rig = Rig(store)
    route = await rig.route(k=2)
    assert await rig.bandit.listed(route.id) == (TOOL, "b/refund")
    assert await rig.bandit.feedback(route.id, TOOL, "success") == (True, True)
    assert await rig.bandit.feedback(route.id, "b/refund", "success") == (True, False)
    keys = await store.keys("")
    before = await store.get(keys)

    assert await rig.bandit.feedback(route.id, TOOL, "success") == (False, False)
    with pytest.raises(OutcomeConflict, match="already reported as success"):
        await rig.bandit.feedback(route.id, TOOL, "error")
    with pytest.raises(NotListed):
        await rig.bandit.feedback(route.id, "c/other", "error")
    for unknown in ("0" * 32, "", "\ud800"):
        with pytest.raises(UnknownRoute):
            await rig.bandit.feedback(unknown, TOOL, "error")
    rig.now += 900
    with pytest.raises(UnknownRoute):
        await rig.bandit.feedback(route.id, TOOL, "error", call_id="late")
    assert (await store.keys(""), await store.get(keys)) == (keys, before)


async def test_everything_stored_expires_and_feedback_gives_a_route_no_more_time(rig):
    route = await rig.route()
    rig.now += 600
    await rig.bandit.feedback(route.id, TOOL, "error")
    expiries = {record.key: record.expires_at for record in (await rig.store.dump()).records}
    assert None not in expiries.values()
    assert expiries[f"bandit:route:{route.id}"] == pytest.approx(time.time() + 300, abs=10)


async def test_replicas_lose_no_update_and_count_none_twice(store, store_url):
    other = await open_store(store_url)
    rigs, tools = [Rig(store), Rig(other)], candidates("a/one", "a/two", "a/three")
    routes = [await rigs[n % 2].route(tools) for n in range(20)]
    reports = [
        rig.bandit.feedback(route.id, tool.id, "error" if n % 2 else "success")
        for n, route in enumerate(routes)
        for tool in tools
        for rig in rigs
    ]
    receipts = await asyncio.gather(*reports)
    await other.close()
    assert (sum(r.applied for r in receipts), sum(r.first for r in receipts)) == (60, 20)
    assert [(h.successes, h.failures) for h in await rigs[0].bandit.health([t.id for t in tools])] == [(10, 10)] * 3

    alone = Rig(await open_store("sqlite:///:memory:"))
    await alone.report("a/one", *["error", "success"] * 10)
    for rig in (rigs[0], alone):
        rig.now += 1000
    [shared, serial] = [(await rig.bandit.rank(QUERY, tools[:1], 1)).tools[0].terms for rig in (rigs[0], alone)]
    await alone.store.close()
    assert shared["exploration"] == serial["exploration"]  # which depends on how many updates the arm has had


async def test_a_retry_after_a_lost_reply_counts_once(rig, monkeypatch):
    route, swap = await rig.route(), rig.store.swap

    async def lose_the_reply(*arguments, **options):
        await swap(*arguments, **options)
        raise StoreError("the connection broke")

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(rig.store, "swap", lose_the_reply)
        await rig.bandit.feedback(route.id, TOOL, "success")
    assert not (await rig.bandit.feedback(route.id, TOOL, "success")).applied
    assert (await rig.health(TOOL)).successes == 1


async def test_arms_stay_with_their_encoder_and_policy_and_availability_carries_over(rig):
    fresh, route = await rig.scores(), await rig.route()
    other = rig.replica(space="another encoder", policy="paper")
    await other.feedback(route.id, TOOL, "wrong_tool")
    assert await rig.first() == "b/refund"
    assert (await other.rank(QUERY, TWINS, 3)).tools == other.rank_offline(QUERY, TWINS, 3).tools

    await rig.report("b/refund", "error", "error", "error")
    ranking = await rig.replica(space="another encoder").rank(QUERY, TWINS, 3)
    assert (ranking.tools[0][:2], ranking.unavailable[0].id) == ((TOOL, fresh[TOOL]), "b/refund")


async def test_an_observed_outcome_bears_on_availability_alone(rig):
    before = await rig.scores()
    for _ in range(3):
        await rig.bandit.observe(TOOL, "a", "timeout")
    assert await rig.first() == "b/refund"
    await rig.bandit.observe(TOOL, "a", "success")
    assert (await rig.scores(), await rig.health(TOOL)) == (before, Health("healthy", 1, 3, {}))


async def test_reset_forgets_one_tool_in_every_space(store):
    rig, paper = Rig(store), Rig(store, policy="paper")
    fresh = await rig.scores(), await paper.scores()
    await rig.report(TOOL, "wrong_tool", "error", "error", "error")
    await paper.report(TOOL, "error")
    await rig.report("b/x:a/refund", "error")
    await rig.bandit.reset(TOOL)
    assert (await rig.scores(), await paper.scores()) == fresh
    assert await rig.health(TOOL) == Health("healthy", 0, 0, {})
    assert await rig.bandit.troubled() == ["b/x:a/refund"]
    assert len(await store.keys("bandit:arm:")) == 1
