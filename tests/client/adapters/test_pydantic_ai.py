import asyncio

import pytest

from tests.support import frameworks as f
from tests.support.frameworks import TOOLS, PydanticAI, forecast, refund_order, shown, spares, translate
from tests.support.model_endpoint import Call, Step
from tests.support.sdk_types import sdk

FORECAST = Step("forecast", "the weather", {"city": "Oslo"})


@pytest.fixture
def pydantic_ai():
    return sdk("pydantic_ai")


def test_a_no_and_a_time_limit(pydantic_ai, make, reports, messages):
    def refuse():
        raise pydantic_ai.ModelRetry("no such order")

    def fail():
        raise pydantic_ai.exceptions.ToolFailed("the order is closed")

    async def hang():
        await asyncio.Event().wait()

    rig = make(PydanticAI, [refuse, fail, pydantic_ai.Tool(hang, timeout=0.01)])
    rig.ask("Try them", Call("refuse"), Call("fail"), Call("hang"))
    assert reports() == [("refuse", "rejected"), ("fail", "rejected"), ("hang", "timeout")]
    assert messages()[:2] == ["no such order", "the order is closed"]


@pytest.mark.parametrize("model", [f.CHAT, f.CLAUDE], ids=["text", "native"])
async def test_a_person_approves_the_real_call_and_saved_history_goes_on(pydantic_ai, make, endpoint, reports, model):
    tools = [refund_order, pydantic_ai.Tool(forecast, requires_approval=True)]
    before, after = (make(PydanticAI, tools, model, k=1).agent for _ in range(2))
    output_type = [str, pydantic_ai.DeferredToolRequests]
    endpoint.play(FORECAST)
    paused = await before.run("I want my money back", output_type=output_type)
    [asked] = paused.output.approvals
    assert (asked.tool_name, asked.args_as_dict(), reports()) == ("forecast", {"city": "Oslo"}, [])
    history = pydantic_ai.ModelMessagesTypeAdapter.validate_json(paused.all_messages_json())
    answers = pydantic_ai.DeferredToolResults(approvals={asked.tool_call_id: True})
    await after.run(message_history=history, deferred_tool_results=answers, output_type=output_type)
    assert reports() == [("forecast", "success")]
    assert not endpoint.changes


async def test_events_name_the_real_tool(pydantic_ai, make, endpoint):
    rig = make(PydanticAI, TOOLS, k=1)
    endpoint.play(FORECAST)
    async with rig.agent.run_stream_events("I want my money back") as events:
        calls = [event.part async for event in events if isinstance(event, pydantic_ai.FunctionToolCallEvent)]
    assert [call.tool_name for call in calls] == ["search_tools", "forecast"]
    assert not endpoint.changes


def test_tools_that_come_and_go_are_uploaded_once_and_never_take_a_place(pydantic_ai, make, wire):
    rig = make(PydanticAI, TOOLS[1:], k=1)
    for toolsets in ([], [pydantic_ai.FunctionToolset(TOOLS[:1])], [], [pydantic_ai.FunctionToolset(TOOLS[:1])]):
        rig.forget()
        with rig.agent.override(toolsets=toolsets):
            [name] = shown(rig.ask("I want my money back for this order")[0])
        assert (name == "refund_order") == bool(toolsets)
    assert [len(body) for body in wire.bodies if isinstance(body, list)] == [3, 4]


def test_the_few_tools_of_a_capability_stay_shown_and_its_many_are_routed(pydantic_ai, make):
    from pydantic_ai.capabilities import Toolset

    rig = make(PydanticAI, [], k=1)
    few, many = (Toolset(pydantic_ai.FunctionToolset(tools)) for tools in ([translate], [refund_order, *spares(20)]))
    rig.agent = pydantic_ai.Agent(rig.model(), tools=[forecast], capabilities=[few, rig.capability, many])
    assert shown(rig.ask("I want my money back")[0]) == {"refund_order", "translate"}


def test_a_deferred_tool_is_left_to_the_frameworks_search(pydantic_ai, make):
    rig = make(PydanticAI, [refund_order, forecast, pydantic_ai.Tool(translate, defer_loading=True)], k=1)
    last = rig.ask("I want my money back", Call("turnout_search_tools", {"query": "the weather"}), FORECAST)[-1]
    assert list(last.tools) == ["refund_order", "search_tools", "turnout_search_tools", "call_tool"]
    assert last.results[-1] == "rain"


def test_a_model_with_fallbacks_gets_the_way_that_any_takes(pydantic_ai, make):
    from pydantic_ai.models.fallback import FallbackModel

    rig = make(PydanticAI, TOOLS, f.RESPONSES, k=1)
    with rig.agent.override(model=FallbackModel(rig.model(), rig.model())):
        last = rig.ask("I want my money back", FORECAST)[-1]
    assert "call_tool" in last.tools
    assert last.results[-1] == "rain"
