from contextlib import closing
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.machine import free_port
from tests.support.scripted_model import ScriptedModel, call, calls, generator
from tests.support.simulators import Dials
from turnout.errors import Invalid, Unavailable
from turnout.recovery.conversation import Conversation
from turnout.recovery.endpoint import ChatEndpoint
from turnout.recovery.loop import Position, attempts
from turnout_gate import Action, Checker, Plugin, SimulatorFault

GRID = Checker(Plugin("anm6").build())
CURE = [generator(2, 15), generator(4, 20)]


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as server:
        yield server


def run(propose, checker=GRID, state=None, **budget):
    state = state or checker.simulator.example_state

    def judge(position, action):
        return checker.check(position.state, action, rises=position.rises)

    return list(attempts(Position(state, checker.violations(state), {}), propose, judge, **budget))


def converse(url, checker=GRID, endpoint=None, **budget):
    with closing(ChatEndpoint(url, **(endpoint or {}))) as opened:
        return run(Conversation(opened, checker.simulator.actions, {"line": "points"}), checker, **budget)


def outline(tried):
    return [(each.step, each.number, each.check.verdict) for each in tried]


def test_the_model_gets_tools_violations_and_each_refusals_reason(model):
    model.play(generator(2, 28), *CURE)
    tried = converse(model.url, endpoint={"model": "m", "key": "k\n", "options": {"seed": 1}})
    assert outline(tried) == [(1, 1, "fail"), (1, 2, "safe_progress"), (2, 1, "pass")]
    first, refusal, progress = model.told()
    assert '"available": {"2": 28.0' in first
    assert f"line:1-3 is {tried[0].check.before['line:1-3']:.4g} points" in first
    assert tried[0].check.reason in refusal
    assert "setpoints.2.p = 15" in progress
    assert "line:1-3" not in progress
    request = model.requests[0]
    assert (request["model"], request["seed"], request["authorization"]) == ("m", 1, "Bearer k")
    assert [tool["function"]["name"] for tool in request["tools"]] == ["set_generator", "set_storage"]
    assert request["tools"][0]["function"]["parameters"]["required"] == ["device", "p", "q"]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ({"content": "I would lower the generator."}, "no tool call"),
        ({"content": None, "tool_calls": []}, "no tool call"),
        ({"content": "\ud83d"}, "no tool call"),
        ({"content": 7, "tool_calls": "set_generator"}, "no tool call"),
        (calls("set_generator"), "no tool call"),
        (calls({"function": None}), "no tool call"),
        (calls(call("set_generator", '{"device": 2, "p": ')), "no tool call"),
        (calls(call("set_generator", "[2, 15, 0]")), "no tool call"),
        (calls(call("set_generator", '{"device": 2, "p": NaN, "q": 0}')), "no tool call"),
        (calls(call("shed load", {})), "no tool 'shed load'; the tools are set_generator"),
        (generator(9, 15), "device"),
        ((200, "<html>"), "isn't a chat completion"),
        ((200, '{"choices": []}'), "isn't a chat completion"),
        ((500, "can't parse the call"), "500: can't parse the call"),
        ((429, ""), "429"),
        ("drop", "broke off"),
    ],
)
def test_a_bad_reply_costs_one_try(model, reply, reason):
    model.play(reply, CURE[0], reply, CURE[1])
    tried = converse(model.url)
    assert outline(tried) == [(1, 1, "error"), (1, 2, "safe_progress"), (2, 1, "error"), (2, 2, "pass")]
    assert reason in tried[0].check.reason
    assert reason in model.told()[1] if isinstance(reply, dict) else model.told()[1] == model.told()[0]


def test_the_first_of_several_calls_counts_and_so_does_one_in_text(model):
    first, second = (each["tool_calls"][0] for each in CURE)
    text = '<tool_call>[{"name": "set_generator", "arguments": {"device": 4, "p": 20, "q": 0}}]</tool_call>'
    model.play(calls(first | {"id": None, "signature": "s"}, second), {"content": text})
    assert [each.action.arguments["device"] for each in converse(model.url)] == [2, 4]
    assert model.requests[1]["messages"][2]["tool_calls"][0]["signature"] == "s"


def test_a_tool_whose_name_no_api_takes(model):
    class Dotted(Dials):
        actions = {"dials.turn both": Dials.actions["turn"]}  # noqa: RUF012

    model.play({"content": "?"})
    converse(model.url, Checker(Dotted()), steps=1, tries=1)
    model.play(calls(call(model.requests[0]["tools"][0]["function"]["name"], {"a": -1, "b": 0})))
    [attempt] = converse(model.url, Checker(Dotted()), steps=1)
    assert (attempt.action.tool, attempt.check.admitted) == ("dials.turn both", True)


@pytest.mark.parametrize(
    ("reply", "complaint", "asked"),
    [
        ((401, "bad key hunter2"), r"401: bad key \[secret\] \(set TURNOUT_MODEL_KEY\)", 1),
        ((404, ""), "404: Not Found .*--model-url", 1),
        ((503, "loading"), "3 times in a row.*503: loading", 3),
    ],
)
def test_a_lasting_fault_is_an_error(model, reply, complaint, asked):
    model.play(reply)
    with pytest.raises(Unavailable, match=complaint):
        converse(model.url, endpoint={"key": "hunter2"})
    assert len(model.requests) == asked


def test_a_key_that_is_a_word_is_not_pointed_at(model):
    model.play((404, "the server has no such model for key=server"))
    with pytest.raises(Unavailable, match=r"the server has no such model for key=\[secret\]"):
        converse(model.url, endpoint={"key": "server"})


def test_an_endpoint_that_hangs_is_dead_or_is_no_address():
    with ScriptedModel() as model, pytest.raises(Unavailable, match=r"no answer in 0\.05 s|can't be reached"):
        model.play("hang")
        converse(model.url, endpoint={"timeout_s": 0.05})
    with pytest.raises(Unavailable, match=r"the model at 127\.0\.0\.1:\d+ can't be reached"):
        converse(f"http://me:secret@127.0.0.1:{free_port()}/v1")
    for url in ("localhost:8080", "", "http://", "http://host:port"):
        with pytest.raises(Invalid, match="--model-url"):
            ChatEndpoint(url)


@pytest.mark.parametrize("path", ["", "/", "/v1/", "/v1/chat/completions"])
def test_an_address_as_it_is_typed(model, path):
    model.play(*CURE)
    converse(model.url.removesuffix("/v1") + path)
    assert model.requests[0]["path"] == "/v1/chat/completions"


def test_a_simulators_fault_ends_the_loop():
    class Failing(Dials):
        def apply(self, fork, action):
            raise RuntimeError("no licence")

    with pytest.raises(SimulatorFault, match="no licence"):
        run(lambda *_: Action("turn", {"a": 0, "b": 0}), Checker(Failing()))


MOVES = st.tuples(st.sampled_from([2, 4, 9]), st.sampled_from([0, 15, 20, 24, 24.01, 24.02, 31, 31.01, 45]))


@given(st.lists(MOVES, min_size=12, max_size=12))
def test_whatever_is_proposed_the_plan_replays_through_the_gate(moves):
    actions = iter(Action("set_generator", {"device": device, "p": p, "q": 0}) for device, p in moves)
    state = deepcopy(GRID.simulator.example_state)
    tried = run(lambda *_: next(actions), state=state, steps=4)
    assert state == GRID.simulator.example_state
    assert all(each.step <= 4 and each.number <= 3 for each in tried)
    rises = None
    for each in (each for each in tried if each.moved):
        check = GRID.check(state, each.check.applied, rises=rises)
        assert (check.admitted, check.after) == (True, each.check.after)
        assert check.state != state
        state, rises = check.state, check.rises
    assert bool(GRID.violations(state)) == (tried[-1].check.verdict != "pass")
