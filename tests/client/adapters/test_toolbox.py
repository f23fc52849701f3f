import asyncio
import copy
import json
from datetime import date
from functools import partial

import httpx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import Field

from tests.support import frameworks as f
from tests.support.frameworks import MORE_TOOLS, REFUND, TOOLS, AsyncLoop, Loop, shown
from tests.support.model_endpoint import Call, Fault, Step
from tests.support.sdk_types import sdk
from turnout_client import Client, Toolbox

MODELS = [f.CHAT, f.RESPONSES, f.OLD_RESPONSES, f.OTHER_RESPONSES, f.CLAUDE, f.OLD_CLAUDE, f.OTHER_CLAUDE]
QUESTION = {"role": "user", "content": "I want my money back"}


def test_definitions_in_each_format_are_run_by_execute(make, reports):
    schema = {"type": "object", "properties": {"id": {"type": "integer"}}}
    tools = [
        {"type": "function", "function": {"name": "a", "description": "First", "parameters": schema}},
        {"type": "function", "name": "b", "parameters": schema},
        {"name": "c", "input_schema": schema},
        sdk("mcp").types.Tool(name="d", input_schema=schema),
        {"type": "web_search"},
    ]
    agent = make(Loop, tools, f.RESPONSES, execute=lambda name, arguments: {name: arguments})
    first, last = agent.ask("Try them", [Call(name, {"id": 1}) for name in "abcd"])
    assert [tool["type"] for tool in first.body["tools"]] == ["web_search", "tool_search"]
    assert [first.tools[name] for name in "abcd"] == [schema] * 4
    assert last.results == [f'{{"{name}":{{"id":1}}}}' for name in "abcd"]
    assert reports() == [(name, "success") for name in "abcd"]


def test_a_function_gets_the_types_that_it_declares_and_keeps_what_a_partial_bound(make, reports):
    def book(day: date, user: str, seats: int = Field(2, gt=0)):
        return f"{day:%A}, {seats} for {user}"

    day = {"day": "2027-01-04"}
    wrong = [day | {"user": "root"}, day | {"seats": 0}, {}, '{"day": "2027']
    calls = [Call("book", arguments) for arguments in (day, *wrong)]
    assert make(Loop, [partial(book, user="Ann")]).ask("Book it", [*calls, Call("made_up")])[-1].results == [
        "Monday, 2 for Ann",
        "Error: there is no argument named 'user'",
        "Error: seats: Input should be greater than 0",
        "Error: the argument 'day' is missing",
        "Error: the arguments are cut off, or are no JSON object",
        "Error: there is no tool named 'made_up'. Search for one.",
    ]
    assert [outcome for _, outcome in reports()] == ["success", *["bad_arguments"] * 4]


def test_awaited_calls_run_side_by_side_and_need_the_async_toolbox(make):
    both = asyncio.Barrier(2)

    async def meet():
        await asyncio.wait_for(both.wait(), 60)
        return "met"

    assert make(AsyncLoop, [meet]).ask("Meet", [Call("meet")] * 2)[-1].results == ["met"] * 2
    with pytest.raises(TypeError, match="meet must be awaited: use AsyncToolbox"):
        make(Loop, [meet]).ask("Meet", Call("meet"))
    with pytest.raises(TypeError, match="meet must be awaited: use AsyncToolbox"):
        make(Loop, [{"name": "meet"}], execute=lambda *_: meet()).ask("Meet", Call("meet"))


def test_whatever_execute_does_the_call_stays_as_made_and_gets_its_result(turnout, catalog, reports, messages):
    types, circle = sdk("mcp").types, []
    circle.append(circle)
    refusal = types.CallToolResult(content=[types.TextContent(type="text", text="no such order")], is_error=True)
    outputs = {"files": "caf\udce9", "circle": circle, "refund": refusal, "bash": "ran"}
    tools = [{"name": "files"}, {"name": "circle"}, {"name": "refund"}, {"type": "bash_20250124", "name": "bash"}]

    def execute(name, arguments):
        arguments["ids"].pop()
        return outputs[name]

    toolbox, history = Toolbox(turnout, catalog, tools, api="anthropic", model="m", execute=execute), [QUESTION]
    toolbox.request(history)
    calls = [{"type": "tool_use", "id": name, "name": name, "input": {"ids": [1]}} for name in outputs]
    toolbox.run(history, {"content": calls})
    assert history[1]["content"] == calls
    files, circle, refund, bash = history[2]["content"]
    assert [result["content"] for result in (files, circle, bash)] == ["caf?", "[[...]]", "ran"]
    assert refund["is_error"] and messages() == ["no such order"]
    assert reports() == [("files", "success"), ("circle", "success"), ("refund", "rejected")]
    with pytest.raises(TypeError, match="whole reply"):
        toolbox.run(history, iter(calls))


def test_a_call_that_was_cut_short_is_not_run_and_a_paused_turn_goes_on(turnout, catalog):
    toolbox, messages = Toolbox(turnout, catalog, TOOLS, api="anthropic", model=f.CLAUDE[1]), [QUESTION]
    toolbox.request(messages)
    assert toolbox.run(messages, {"stop_reason": "pause_turn", "content": [{"type": "text", "text": "Searching."}]})
    assert toolbox.request(messages)["messages"][-1]["role"] == "assistant"
    cut = {"type": "tool_use", "id": "1", "name": "refund_order", "input": {"order_id": 11}}
    assert toolbox.run(messages, {"stop_reason": "max_tokens", "content": [cut]})
    assert "cut off" in messages[-1]["content"][0]["content"]
    assert QUESTION.keys() == {"role", "content"}  # a message that conversations share is left as it was


def test_a_request_that_failed_is_made_again_the_same_and_may_be_added_to(make, endpoint, wire):
    agent, messages = make(Loop, TOOLS, f.CLAUDE, k=1), [QUESTION]
    endpoint.play(Fault(500, "{}"), REFUND)
    request = agent.toolbox.request(messages)
    with pytest.raises(sdk("anthropic").InternalServerError):
        agent.reply(copy.deepcopy(request))
    assert agent.toolbox.request(messages) == request
    messages.append({"role": "user", "content": "And forecast the weather"})
    agent.loop(messages)
    assert shown(endpoint.prompts[-1]) == {"refund_order", "forecast"}
    assert sum("query" in body for body in wire.bodies) == 2


def test_after_a_compaction_a_tool_is_revealed_again(make):
    agent = make(Loop, TOOLS, f.RESPONSES, k=1)
    agent.ask("I want my money back")
    request = agent.toolbox.request([*agent.history, {"type": "compaction", "encrypted_content": "..."}, QUESTION])
    assert [tool["name"] for tool in request["input"][-1]["tools"]] == ["refund_order"]


def test_a_conversation_that_lost_its_records_is_routed_with_all_its_context(make, wire):
    agent = make(Loop, TOOLS, k=1)
    agent.history = [QUESTION, {"role": "assistant", "content": "Shall I?"}]
    [prompt] = agent.ask("Yes, please")
    assert (list(prompt.tools), shown(prompt)) == (["search_tools", "call_tool"], {"refund_order"})


def test_several_messages_in_a_row_are_routed_together(make):
    agent = make(Loop, TOOLS, k=1)
    agent.ask("Translate this into French")
    agent.history.append({"role": "user", "content": "What is the weather forecast for Oslo?"})
    assert shown(agent.ask("please")[0]) == {"translate", "forecast"}


def test_a_search_with_steps_finds_a_tool_for_each(make):
    search = Call("search_tools", {"query": "both", "steps": ["forecast the weather", "translate into French"]})
    last = make(Loop, TOOLS, k=1).ask("I want my money back", search)[-1]
    assert shown(last) == {"refund_order", "forecast", "translate"}


@pytest.mark.parametrize(
    ("tools", "options", "message"),
    [
        (TOOLS, {"api": "gemini"}, "api must be one of"),
        ([{"name": "a"}], {}, "give `execute"),
        ([{"name": "a.b"}], {"execute": print}, "letters, digits"),
        (TOOLS * 2, {}, "two tools are named"),
        (["refund_order"], {}, "a function or a definition"),
    ],
)
def test_mistakes_are_named(turnout, tools, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Toolbox(turnout, "shop", tools, **{"api": "openai", "model": "m"} | options)


STEPS = [
    Step("refund_order", "money back", {"order_id": 1}),
    Step("add_vectors", "embeddings", {"collection": "a"}),
    Step("book_room", "meeting", {"room_id": "1"}),
    Step("track_parcel", "parcel", {"order_id": 1}),
    Call("forecast", {"city": "Oslo"}),
    Call("made_up"),
]
TURNS = st.tuples(
    st.sampled_from(["thanks", None, "the weather", "French"]), st.lists(st.sampled_from(STEPS), max_size=2)
)


@pytest.fixture(scope="module")
def down():
    with Client(transport=httpx.MockTransport(lambda _: httpx.Response(503)), retries=0) as down:
        yield down


@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(MODELS), st.lists(TURNS, min_size=2, max_size=3))
def test_no_conversation_changes_what_was_sent_or_reveals_a_tool_twice(endpoint, down, model, turns):
    spare = [{"name": f"spare_{number}"} for number in range(20)]  # so that tools are picked by words
    agent = Loop(endpoint, down, "shop", [*MORE_TOOLS, *spare], model, execute=print)
    for question, steps in turns:
        last = agent.ask(question, *steps)[-1]
        assert not endpoint.agent.missed
    assert json.dumps(last.read).count("Give a customer their money back") <= 1
