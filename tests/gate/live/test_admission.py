"""Systems, leases and request ids, on both stores. Most steps go to the replica that didn't take the last."""

import asyncio
import json
import math
from contextlib import asynccontextmanager, suppress

import pytest

from tests.support.simulators import FAULTS, broken, turn
from turnout_gate import Action, Conflict, GateError, InvalidState, NotFound, SimulatorFault, UnknownSimulator
from turnout_gate.live.records import system_key

pytestmark = pytest.mark.asyncio(loop_scope="session")
START = {"a": 12, "b": 5}


@pytest.fixture
def one(replicas):
    return replicas.one


@pytest.fixture
def other(replicas):
    return replicas.other


@pytest.fixture
def clock(replicas):
    return replicas.clock


async def test_refusals_and_dry_runs_leave_the_stored_snapshot_untouched(replicas, one, other, name):
    await one.define(name, "dials", START)
    stored = await replicas.stores[0].get([system_key(name)])
    codes = [(await other.admit(name, action)).code for action in (turn(1), turn(2000), turn("x"), broken("raise"))]
    assert codes == ["worsens", "no_solution", "invalid_action", "fault"]
    assert (await other.admit(name, turn(-2), dry_run=True)).admitted
    assert [each.advantage for each in await other.admit_batch(name, [turn(-2), turn(3)])] == [1, -1]
    assert await other.admit_batch(name, []) == []
    assert await replicas.stores[0].get([system_key(name)]) == stored


async def test_of_many_admissions_at_once_one_gets_the_lease(one, other, name):
    await one.define(name, "dials", START)
    decisions = await asyncio.gather(*(gate.admit(name, turn(-1)) for gate in [one, other] * 20))
    [winner] = [decision for decision in decisions if decision.admitted]
    assert {(each.code, each.reward) for each in decisions if each is not winner} == {("busy", None)}
    assert (await other.system(name)).pending == winner.decision_id
    assert (await other.admit(name, turn(-2), dry_run=True)).verdict == "pass"


@pytest.mark.parametrize(
    ("outcome", "telemetry", "a", "version", "stale"),
    [
        ("executed", False, 11, 2, False),
        ("executed", True, 13, 2, True),
        ("not_executed", False, 12, 1, False),
        ("not_executed", True, 13, 2, False),
        ("unknown", False, 12, 1, True),
        ("unknown", True, 13, 2, True),
    ],
)
async def test_outcomes(one, other, name, outcome, telemetry, a, version, stale):
    await one.define(name, "dials", START)
    decision = await one.admit(name, turn(-1))
    if telemetry:
        assert (await other.observe(name, {"a": 13, "b": 5})).pending == decision.decision_id
    await asyncio.gather(*(gate.report(decision.decision_id, outcome) for gate in [one, other] * 3))
    system = await one.system(name)
    assert (system.state["a"], system.version, system.stale, system.pending) == (a, version, stale, None)
    with pytest.raises(Conflict, match=f"already ended as {outcome}"):
        await one.report(decision.decision_id, "executed" if outcome != "executed" else "unknown")
    assert (await one.admit(name, turn(), dry_run=True)).code == ("stale" if stale else None)
    await other.observe(name, START)
    assert (await one.admit(name, turn())).admitted


async def test_a_lease_that_runs_out_needs_an_observation_from_after_it(one, other, clock, name):
    await one.define(name, "dials", START, lease_s=10)
    late = await one.admit(name, turn(-1))
    clock.now += 11
    assert (await other.admit(name, turn())).code == "stale"
    with pytest.raises(Conflict, match="observed_at"):
        await other.observe(name, START, clock.now - 5)
    await other.observe(name, START, clock.now)
    fresh = await other.admit(name, turn())
    with pytest.raises(Conflict, match="ran out"):
        await one.report(late.decision_id, "executed")
    system = await one.system(name)
    assert (system.state, system.pending, system.stale) == (START, fresh.decision_id, True)
    await other.report(fresh.decision_id, "executed")
    assert (await one.admit(name, turn())).code == "stale"


@pytest.mark.parametrize("ended", ["ran out", "replaced", "unknown"])
async def test_word_of_an_action_that_outlived_its_lease_makes_the_system_stale_once(one, other, clock, name, ended):
    async def stale_after(outcome):
        await other.observe(name, START)
        with suppress(Conflict):
            await one.report(late.decision_id, outcome)
        return (await other.system(name)).stale

    await one.define(name, "dials", START, lease_s=10)
    late = await one.admit(name, turn(-1))
    if ended == "ran out":
        clock.now += 11
    else:
        await (other.define(name, "dials", START) if ended == "replaced" else other.report(late.decision_id, ended))
    reports = ["not_executed", "unknown", "unknown", "executed", "executed", "unknown"]
    assert [await stale_after(each) for each in reports] == [False, ended != "unknown", False, True, False, False]


@asynccontextmanager
async def held_up(gate, name, state):
    """A state that has arrived, and is taken only after the block."""
    async with gate._turn(await gate.system(name), dry_run=False):
        telemetry = asyncio.create_task(gate.observe(name, state))
        await asyncio.sleep(0.02)
        yield
    await telemetry


@pytest.mark.parametrize("skew_s", [0, -5, 5])
@pytest.mark.parametrize("outcome", ["executed", "unknown", "not_executed"])
async def test_a_state_that_an_action_overtakes_leaves_the_system_stale(one, other, clock, name, outcome, skew_s):
    await one.define(name, "dials", START)
    async with held_up(one, name, START):
        clock.now += skew_s
        await other.report((await other.admit(name, turn(-1))).decision_id, outcome)
        clock.now -= skew_s
    assert (await other.system(name)).stale == (outcome != "not_executed")
    assert not (await one.observe(name, START)).stale


async def test_of_two_states_at_once_the_later_stays_and_neither_fails(one, other, name):
    await one.define(name, "dials", START)
    async with held_up(one, name, {"a": 1, "b": 0}):
        await other.observe(name, {"a": 2, "b": 0})
    system = await one.system(name)
    assert (system.state["a"], system.stale) == (2, False)
    assert not any(each.stale for each in await asyncio.gather(*(g.observe(name, START) for g in [one, other] * 4)))


async def test_with_no_lease_each_admission_builds_on_the_last(one, other, name):
    await one.define(name, "dials", {"a": 0, "b": 0}, lease_s=0)
    decisions = await asyncio.gather(*(gate.admit(name, turn(1)) for gate in [one, other] * 8))
    admitted = [decision for decision in decisions if decision.admitted]
    assert sorted(decision.version for decision in admitted) == list(range(1, 11))
    await other.report(admitted[0].decision_id, "executed")
    system = await one.system(name)
    assert (system.state["a"], system.pending, system.stale) == (10, None, False)
    await other.report(admitted[-1].decision_id, "unknown")
    assert (await one.system(name)).stale


async def test_only_telemetry_keeps_a_system_young(one, other, clock, name):
    await one.define(name, "dials", START, max_age_s=60, lease_s=0)
    clock.now += 50
    assert (await other.admit(name, turn(-1))).admitted
    clock.now += 20
    assert "more than 60 s old" in (await one.admit(name, turn())).reason
    clock.now += 100
    assert (await other.observe(name, START, clock.now - 90)).stale
    assert not (await other.observe(name, START, clock.now - 30)).stale
    with pytest.raises(InvalidState, match="future"):
        await other.observe(name, START, clock.now + 3600)


@pytest.mark.parametrize("outcome", ["executed", "unknown", "not_executed"])
async def test_the_allowance_survives_telemetry_until_the_branch_clears(one, other, name, outcome):
    await one.define(name, "dials", START)
    await other.report((await one.admit(name, turn(0.08))).decision_id, outcome)
    await one.observe(name, {"a": 15, "b": 5})
    assert (await other.admit(name, turn(0.08), dry_run=True)).admitted == (outcome == "not_executed")
    await one.observe(name, {"a": 9, "b": 5})
    await one.observe(name, START)
    assert (await other.admit(name, turn(0.08))).admitted


async def test_a_request_id_gives_the_first_decision(one, other, name):
    await one.define(name, "dials", START)
    twins = await asyncio.gather(*(gate.admit(name, turn(-1), request_id="r") for gate in [one, other] * 5))
    assert len({twin.decision_id for twin in twins}) == 1
    assert sorted(twin.replayed for twin in twins) == [False] + [True] * 9
    await one.observe(name, START)
    respelt = Action("turn", {"b": 0.0, "a": -1.0})
    assert (await other.admit(name, respelt, request_id="r", expected_version=1)).applied == turn(-1)
    with pytest.raises(Conflict, match="different action"):
        await other.admit(name, turn(-2), request_id="r")
    await one.report(twins[0].decision_id, "not_executed")
    with pytest.raises(Conflict, match="lease has ended"):
        await other.admit(name, turn(-1), request_id="r")


async def test_which_replies_use_up_a_request_id(one, other, clock, name):
    await one.define(name, "dials", START)
    assert (await one.admit(name, turn(-1), request_id="r", dry_run=True)).admitted
    assert (await one.admit(name, broken("raise"), request_id="r")).code == "fault"
    holder = await one.admit(name, turn())
    assert (await one.admit(name, turn(-1), request_id="r")).code == "busy"
    await one.report(holder.decision_id, "unknown")
    assert (await one.admit(name, turn(-1), request_id="r")).code == "stale"
    await one.observe(name, START)
    refusal = await one.admit(name, turn(3), request_id="r")
    await one.observe(name, {"a": 0, "b": 0})
    again = await other.admit(name, turn(3), request_id="r")
    assert (refusal.replayed, again.replayed, again.decision_id) == (False, True, refusal.decision_id)
    clock.now += 86_400
    assert (await other.admit(name, turn(3), request_id="r")).admitted


async def test_defining_replaces_and_never_reuses_a_version(one, other, name):
    await one.define(name, "dials", START)
    old = await one.admit(name, turn(-1))
    assert (await other.define(name, "dials", {"a": 0, "b": 0}, replace=False)).state == START
    assert (await other.define(name, "dials", {"a": 0, "b": 0})).version == 2
    with pytest.raises(Conflict):
        await one.report(old.decision_id, "executed")
    with pytest.raises(Conflict, match="expected_version is 1"):
        await one.admit(name, turn(), expected_version=1)
    await one.delete(name)
    for gone in (other.admit(name, turn()), other.observe(name, START), other.report("nothing", "executed")):
        with pytest.raises(NotFound):
            await gone
    assert (await other.define(name, "dials", START, replace=False)).version == 3


async def test_a_malformed_state_changes_nothing_and_an_unsolved_one_is_stale(one, name):
    defined = await one.define(name, "dials", START)
    for state in ({"a": 1}, {"a": math.nan, "b": 0}):
        with pytest.raises(InvalidState):
            await one.observe(name, state)
    with pytest.raises(InvalidState, match="come off"):
        await one.define(name, "dials", {"a": 5000, "b": 0})
    with pytest.raises(UnknownSimulator):
        await one.define(name, "tests.support.simulators:Dials", START)
    assert await one.system(name) == defined

    unsolved = await one.observe(name, {"a": 5000, "b": 0})
    assert (unsolved.stale, unsolved.violations) == (True, None)
    await one.observe(name, START)
    with pytest.raises(SimulatorFault, match="on fire"):
        await one.observe(name, START | {"break": {"how": "raise"}})
    assert (await one.admit(name, turn())).code == "stale"


async def test_every_fault_of_the_simulator_is_a_refusal(one, name):
    defined = await one.define(name, "dials", START)
    for how in FAULTS:
        decision = await one.admit(name, broken(how))
        assert (decision.admitted, decision.verdict, decision.code, decision.reward) == (False, "error", "fault", None)
    assert await one.system(name) == defined
    assert (await one.admit(name, broken("print"))).admitted


@pytest.mark.parametrize("failing", ["get", "swap", "reply"])
async def test_every_fault_of_the_store_is_a_refusal_that_a_retry_mends(replicas, one, other, name, failing):
    await one.define(name, "dials", START)
    replicas.stores[0].fails = lambda operation: operation == failing
    assert (await one.admit(name, turn(-1), request_id="r")).code == "fault"
    retry = await other.admit(name, turn(-1), request_id="r")
    assert (retry.admitted, retry.replayed) == (True, failing == "reply")


async def test_a_newer_format_is_refused_untouched(replicas, one, name):
    store, newer = replicas.stores[0], json.dumps({"format": 2}).encode()
    await store.swap({}, {system_key(name): newer})
    assert (await one.admit(name, turn())).code == "fault"
    with pytest.raises(GateError, match="newer Turnout"):
        await one.define(name, "dials", START)
    assert (await store.get([system_key(name)]))[0][1] == newer
    await store.swap({}, {system_key(name): None})


async def test_the_log_is_filtered_paged_and_bounded(one, other, name):
    await one.define(name, "dials", START)
    made = [await one.admit(name, turn(step)) for step in (1, 2, math.nan, 3, -1)]
    await one.report(made[-1].decision_id, "executed")
    await one.admit_batch(name, [turn()] * 700)

    [last], _ = await other.decisions(systems=name.__eq__, limit=1)
    assert (last.decision, last.action, last.outcome) == (made[-1], turn(-1), "executed")
    first, cursor = await other.decisions(systems=name.__eq__, verdict="fail", limit=2)
    rest, end = await other.decisions(systems=name.__eq__, verdict="fail", limit=2, cursor=cursor)
    assert ([entry.action for entry in first + rest], end) == ([turn(3), turn(2), turn(1)], None)
    assert len((await other.decisions(dry_run=True, limit=1000))[0]) == 300
