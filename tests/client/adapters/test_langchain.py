from typing import Any

import pytest
from pydantic import BaseModel

from tests.support import frameworks as f
from tests.support.frameworks import REFUND, TOOLS, LangChain, refund_order, shown, spares
from tests.support.model_endpoint import Call, Step

FORECAST = Step("forecast", "the weather", {"city": "Oslo"})


class Weather(BaseModel):
    wet: bool


@pytest.fixture
def agent_of(make):
    """Make a rig whose agent has Turnout's middleware between others."""

    def agent_of(tools, *, before=(), after=(), model=f.CHAT, **options):
        rig = make(LangChain, [], model, k=1)
        from langchain.agents import create_agent

        rig.agent = create_agent(rig.model(), tools, middleware=[*before, rig.middleware, *after], **options)
        return rig

    return agent_of


def test_an_error_that_a_tool_handles_is_sent_in_its_own_words(agent_of, reports, messages):
    from langchain_core.tools import ToolException, tool

    @tool("refund_order")
    def refuse(order_id: int):
        """Give a customer their money back."""
        raise ToolException("no such order")

    refuse.handle_tool_error = True
    agent_of([refuse]).ask("I want my money back", REFUND, Call("made_up"))
    assert reports() == [("refund_order", "rejected")]
    assert messages()[0] == "no such order"


def test_a_made_up_tool_reveals_no_other(agent_of):
    last = agent_of(TOOLS).ask("I want my money back", Call("made_up"))[-1]
    assert last.results == ["Error: there is no tool named 'made_up'. Search for one."]
    assert shown(last) == {"refund_order"}


def test_earlier_middleware_is_given_a_tool_for_a_search(agent_of):
    from langchain.agents.middleware import wrap_tool_call

    names = []
    log = wrap_tool_call(lambda request, handler: names.append(request.tool.name) or handler(request), name="log")
    agent_of(TOOLS, before=[log]).ask("I want my money back", FORECAST)
    assert names == ["search_tools", "forecast"]


def test_a_person_approves_the_real_call_and_another_process_goes_on(agent_of, endpoint, reports):
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langchain_core.callbacks import BaseCallbackHandler
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    class Trace(BaseCallbackHandler):
        def on_tool_start(self, serialized, _text, *, inputs=None, **_):
            traced.append((serialized["name"], inputs))

    traced, saver = [], InMemorySaver()
    config = {"configurable": {"thread_id": "1"}, "callbacks": [Trace()]}
    before, after = (
        agent_of(TOOLS, before=[HumanInTheLoopMiddleware({"forecast": True})], checkpointer=saver).agent
        for _ in range(2)
    )
    endpoint.play(FORECAST)
    [asked] = before.invoke({"messages": "I want my money back"}, config)["__interrupt__"][0].value["action_requests"]
    assert (asked["name"], asked["args"], reports()) == ("forecast", {"city": "Oslo"}, [])
    after.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
    assert traced == [("search_tools", {"query": "the weather"}), ("forecast", {"city": "Oslo"})]
    assert reports() == [("forecast", "success")]
    assert endpoint.prompts[-1].body["messages"][-2]["tool_calls"][0]["function"]["name"] == "call_tool"
    assert not endpoint.changes


def test_a_tool_that_waits_for_a_person_is_reported_once_it_ran(agent_of, endpoint, reports):
    from langchain_core.tools import tool
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command, interrupt

    @tool("refund_order")
    def ask_first(order_id: int):
        """Give a customer their money back."""
        return interrupt("May I?") and refund_order(order_id)

    agent, thread = agent_of([ask_first], checkpointer=InMemorySaver()).agent, {"configurable": {"thread_id": "1"}}
    endpoint.play(REFUND)
    assert "__interrupt__" in agent.invoke({"messages": "I want my money back"}, thread)
    assert reports() == []
    agent.invoke(Command(resume=True), thread)
    assert reports() == [("refund_order", "success")]


def adding(functions):
    """Make a middleware that adds tools to each request."""
    from langchain.agents.middleware import wrap_model_call
    from langchain_core.tools import tool

    tools = list(map(tool, functions))
    return wrap_model_call(lambda request, handler: handler(request.override(tools=[*request.tools, *tools])), name="a")


@pytest.mark.parametrize("place", ["before", "after"])
def test_tools_that_other_middleware_adds_stay_shown(agent_of, place):
    from langchain.agents.middleware import TodoListMiddleware

    agent = agent_of(TOOLS, **{place: [TodoListMiddleware(), adding(spares(1))]})
    assert shown(agent.ask("I want my money back")[0]) == {"refund_order", "write_todos", "spare_0"}


def test_a_catalog_that_middleware_loads_is_routed_but_write_todos_is_not(agent_of):
    from langchain.agents.middleware import TodoListMiddleware

    agent = agent_of([], before=[TodoListMiddleware(), adding([*TOOLS, *spares(20)])])
    assert shown(agent.ask("I want my money back")[0]) == {"refund_order", "write_todos"}


@pytest.mark.parametrize("place", ["before", "after"])
def test_a_tool_that_middleware_withholds_is_neither_found_nor_run(agent_of, reports, place):
    from langchain.agents.middleware import wrap_model_call

    @wrap_model_call
    def no_refunds(request: Any, handler: Any):
        return handler(request.override(tools=[tool for tool in request.tools if tool.name != "refund_order"]))

    wrapped = Call("call_tool", {"name": "refund_order", "arguments": REFUND.arguments})
    agent = agent_of(TOOLS, **{place: [no_refunds]})
    last = agent.ask("I want my money back", Step("refund_order", "refund an order"), wrapped)[-1]
    assert "refund_order" not in shown(last)
    assert "refund_order" not in last.results[0]
    assert last.results[1].startswith("Error: call_tool has no tool")
    assert reports() == []


def test_later_middleware_sees_the_models_class_and_may_choose_another(agent_of, make):
    from langchain.agents.middleware import wrap_model_call

    other = make(LangChain, [], f.RESPONSES).model()

    @wrap_model_call
    def choose(request: Any, handler: Any):
        assert isinstance(request.model, type(other)) and {tool.name for tool in request.tools} >= f.NAMES
        return handler(request.override(model=other))

    last = agent_of(TOOLS, after=[choose]).ask("I want my money back", FORECAST)[-1]
    assert shown(last) == {"refund_order", "forecast"}
    assert "additional_tools" in str(last.body)


def test_a_tool_for_the_structured_response_stays_shown(agent_of):
    from langchain.agents.structured_output import ToolStrategy

    rig = agent_of([], before=[adding([*TOOLS, *spares(20)])], response_format=ToolStrategy(Weather))
    rig.endpoint.play(Step("Weather", "", {"wet": True}))
    assert rig.agent.invoke({"messages": "I want my money back"})["structured_response"] == Weather(wet=True)
    assert not rig.endpoint.agent.searched


def test_with_a_structured_response_every_schema_is_strict(agent_of):
    rig = agent_of(TOOLS, response_format=Weather)
    rig.endpoint.play(FORECAST, '{"wet": true}')
    assert rig.agent.invoke({"messages": "I want my money back"})["structured_response"] == Weather(wet=True)
    assert rig.endpoint.prompts[-1].results[-1] == "rain"
    assert not rig.endpoint.changes


def test_a_forced_tool_and_a_providers_own_are_in_tools(make, endpoint):
    rig = make(LangChain, [], f.RESPONSES, k=1)
    for choice in ("translate", {"type": "function", "function": {"name": "translate"}}):
        bound = rig.middleware.bind_tools(rig.model(), [*TOOLS, {"type": "web_search"}], tool_choice=choice)
        bound.invoke("Hello", user="ann")
        assert endpoint.prompts[-1].body["user"] == "ann"
        tools = endpoint.prompts[-1].body["tools"]
        assert [tool.get("name", tool["type"]) for tool in tools] == ["translate", "web_search", "search_tools"]
