import copy
from datetime import datetime, timedelta

import httpx
import pytest

from turnout_client import Action, Refused, TurnoutError, Unavailable

SAFE = ("set_generator", {"device": 2, "p": 20.0, "q": 0.0})
HARMFUL = ("set_generator", {"device": 2, "p": 29.0, "q": 0.0})


def never():
    pytest.fail("the block ran")


def test_an_admitted_block_holds_the_lease_and_then_advances_the_system(turnout, define_grid):
    grid = define_grid()
    with turnout.gated(grid, *SAFE) as lease:
        assert (lease.tool, lease.arguments) == SAFE
        assert turnout.admit(grid, *SAFE).code == "busy"
    system = turnout.system(grid)
    assert (system.pending, system.stale, system.violations) == (None, False, lease.decision.after)


def test_the_block_gets_the_action_as_it_was_clipped(turnout, define_grid):
    grid = define_grid()
    state = turnout.system(grid).state
    state["available"]["2"] = state["setpoints"]["2"]["p"] = 15.0
    turnout.put_state(grid, state)
    with turnout.gated(grid, *SAFE) as lease:
        assert lease.arguments["p"] == 15  # all that the sun gives


def test_a_refused_block_never_runs(turnout, define_grid):
    grid = define_grid()
    with pytest.raises(Refused, match="line:") as raised, turnout.gated(grid, *HARMFUL):
        never()
    assert copy.copy(raised.value).decision.code == "worsens"
    assert not turnout.admit(grid, *HARMFUL)
    assert turnout.admit(grid, *SAFE, dry_run=True)
    with pytest.raises(TurnoutError, match="version"), turnout.gated(grid, *SAFE, expected_version=99):
        never()


@pytest.mark.parametrize("lease_s", [60, 0])
def test_an_exception_leaves_the_system_stale_until_telemetry(turnout, define_grid, lease_s):
    grid = define_grid(lease_s)
    state = turnout.system(grid).state
    with pytest.raises(OSError, match="half done"), turnout.gated(grid, *SAFE):
        raise OSError("half done")
    assert turnout.system(grid).stale
    with pytest.raises(TurnoutError) as raised:
        turnout.put_state(grid, state, observed_at=datetime.now() - timedelta(hours=1))
    assert raised.value.status == 409
    assert not turnout.put_state(grid, state).stale


def test_an_action_that_was_not_run(turnout, define_grid):
    leased, immediate = define_grid(), define_grid(lease_s=0)
    before = turnout.system(leased)
    for grid in (leased, immediate):
        with turnout.gated(grid, *SAFE) as lease:
            lease.outcome = "not_executed"
    after = turnout.system(leased)
    assert (after.state, after.stale, after.pending) == (before.state, False, None)
    assert turnout.system(immediate).stale


@pytest.mark.parametrize(
    "faults", [[], [httpx.ConnectError("refused")], [httpx.Response(429)], ["lost"], [httpx.Response(502)]]
)
def test_one_admission_runs_one_block(turnout, define_grid, wire, faults):
    grid = define_grid()
    with turnout.gated(grid, *SAFE, request_id="job1") as lease:
        wire.faults = list(faults)
        with pytest.raises(Refused, match="already") as raised, turnout.gated(grid, *SAFE, request_id="job1"):
            never()
        assert (raised.value.decision.admitted, raised.value.decision.code) == (False, "busy")
        assert turnout.system(grid).pending == lease.decision.decision_id


@pytest.mark.parametrize("request_id", [None, "job1"])
def test_lost_replies_neither_double_an_admission_nor_leave_the_lease(turnout, define_grid, wire, request_id):
    grid = define_grid()
    wire.faults = ["lost", None, "lost"]
    with turnout.gated(grid, *SAFE, request_id=request_id) as lease:
        assert lease.decision.replayed
    assert turnout.system(grid).violations == lease.decision.after


@pytest.mark.parametrize(
    "fault",
    [
        httpx.ConnectError("refused"),
        httpx.Response(502, text="<html>"),
        httpx.Response(200, text="<html>"),
        httpx.Response(200, json={"admitted": "yes", "verdict": "pass"}),
    ],
)
def test_admission_fails_closed(turnout, wire, fault):
    wire.faults = [fault] * 3
    with pytest.raises(Unavailable), turnout.gated("grid", *SAFE):
        never()


def test_a_lease_that_cannot_be_ended_is_only_logged(turnout, define_grid, wire, caplog):
    with turnout.gated(define_grid(), *SAFE):
        wire.faults = [httpx.ConnectError("refused")] * 3
    assert "Could not report the end of the lease" in caplog.text


def test_a_batch(turnout, define_grid):
    actions = [Action(tool=SAFE[0], arguments=SAFE[1]), {"tool": HARMFUL[0], "arguments": HARMFUL[1]}]
    safe, harmful = turnout.admit_batch(define_grid(), actions)
    assert safe.advantage > 0 > harmful.advantage
