"""Statements on a database, and waiting for a person."""

import uuid

import httpx
import pytest

from turnout_client import Refused, Unavailable


def deposit(where=""):
    """A write that equals no other, so the gate doesn't take it for a repeat."""
    return "till", "sql", {"statement": f"update drawers set cash = cash + 1 {where} /* {uuid.uuid4()} */"}


def in_one():
    return deposit("where id = 1 returning cash")


def test_a_lost_reply_commits_once_and_a_doubt_names_its_request_id(turnout, wire):
    assert turnout.admit(*in_one()).dry_run
    [[cash]] = turnout.admit(*in_one(), execute=True).result["rows"]
    wire.faults = ["lost"]
    assert turnout.admit(*in_one(), execute=True).result["rows"] == [[cash + 1]]
    wire.faults = ["lost"] * 10
    doubted = in_one()
    with pytest.raises(Unavailable, match="may have been committed") as raised:
        turnout.admit(*doubted, execute=True)
    wire.faults, request_id = [], wire.bodies[-1]["request_id"]
    assert request_id in str(raised.value)
    assert turnout.admit(*doubted, execute=True, request_id=request_id).result["rows"] == [[cash + 2]]


def test_a_gated_block_refuses_a_database(turnout):
    with pytest.raises(Refused, match="execute=True"), turnout.gated(*in_one()):
        pytest.fail("the block ran")


def test_an_agent_waits_for_the_answer_through_an_outage(turnout, connect, client_server):
    agent = connect(client_server.url, client_server.tokens["agent"], timeout_s=60)
    both = deposit()
    asked = agent.admit(*both, execute=True)
    assert not asked and agent.wait_for_approval(asked.decision_id, timeout_s=0.2).approval == "waiting"
    [waiting] = [each for each in turnout.approvals() if each.decision_id == asked.decision_id]
    assert len(waiting.sample["drawers"]["after"]) == 2
    turnout.answer(asked.decision_id, True, note="go on")
    assert agent.wait_for_approval(asked.decision_id).note == "go on"
    assert agent.admit(*both, execute=True, approval=asked.decision_id).executed


def test_the_wait_outlasts_a_restart(connect, client_server, wire):
    agent = connect(client_server.url, client_server.tokens["agent"], transport=wire, timeout_s=60, retries=0)
    asked = agent.admit(*deposit(), execute=True)
    waiting = client_server.http.get(f"/decisions/{asked.decision_id}")
    client_server.post(f"/decisions/{asked.decision_id}/approval", approve=False)
    wire.faults = [waiting, httpx.ConnectError("refused"), httpx.Response(503)]
    assert agent.wait_for_approval(asked.decision_id).approval == "denied" and not wire.faults
