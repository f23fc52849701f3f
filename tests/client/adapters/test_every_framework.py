"""What every adapter does, with its real framework and the real server."""

import importlib
import re
import sys
from contextlib import suppress

import httpx
import pytest

import turnout as library
from tests.support import frameworks
from tests.support.frameworks import NAMES, REFUND, TOOLS, AsyncLangChain, LangChain, OpenAIAgents, PydanticAI
from tests.support.machine import ROOT, free_port
from turnout_client import AsyncClient, Client


@pytest.fixture(params=[LangChain, AsyncLangChain, frameworks.LangGraph, OpenAIAgents, PydanticAI])
def rig(request):
    return request.param


def test_each_turn_is_narrowed_and_each_call_reported(rig, turnout, catalog, counts, wire):
    agent = rig(turnout, catalog, TOOLS, k=1)
    assert agent.ask("I want my money back", REFUND) == [["refund_order"]] * 2
    assert counts(f"{catalog}/refund_order") == {"success": 1}
    assert agent.ask("What is the weather forecast for Oslo?") == [["refund_order", "forecast"]]  # it stays callable
    context = wire.bodies[-1]["context"]
    assert context[0]["content"] == "I want my money back"
    assert "refund_order" in str(context) and "refunded" not in str(context)
    assert sum(isinstance(body, list) for body in wire.bodies) == 1  # one upload


def test_a_tools_failure_and_the_models_are_told_apart(rig, turnout, catalog, counts):
    agent = rig(turnout, catalog, TOOLS, k=2, always="refund_order")
    with suppress(ConnectionError):  # as the framework has it
        agent.ask("Where is my parcel?", ("refund_order", {"order_id": "x"}), ("track_parcel", {"order_id": 1}))
    assert counts(f"{catalog}/refund_order") == {"bad_arguments": 1}
    assert counts(f"{catalog}/track_parcel") == {"failure": 1}


def test_the_model_is_told_that_its_tool_is_down_for_as_long_as_it_is(rig, turnout, catalog):
    agent = rig(turnout, catalog, TOOLS, k=1)
    agent.ask("Where is my parcel?")
    assert agent.instructions == frameworks.RULE
    route = turnout.route("Where is my parcel?", sources=[catalog])
    turnout.feedback(route.route_id, route.selected, "rate_limited", retry_after_s=600)
    assert agent.ask("Where is my parcel?") != [["track_parcel"]]
    assert agent.instructions.startswith(f"{frameworks.RULE}\n\ntrack_parcel, the best match, is down. No other tool")
    turnout.feedback(route.route_id, route.selected, "success", call_id="later")
    agent.ask("Where is my parcel?")
    assert agent.instructions == frameworks.RULE


def test_without_turnout_the_model_sees_every_tool(rig, caplog):
    with Client(f"http://127.0.0.1:{free_port()}", retries=0) as down:
        assert rig(down, "support", TOOLS, k=1).ask("I want my money back", REFUND) == [NAMES] * 2
    assert caplog.text.count("did not answer") == 1  # the second turn didn't wait for it


def test_a_lost_report_does_not_reach_the_agent(rig, turnout, catalog, wire, caplog):
    def refund_order(order_id: int) -> str:
        """Give a customer their money back."""
        wire.faults.append(httpx.Response(500))
        return "refunded"

    agent = rig(turnout, catalog, [refund_order])
    agent.ask("I want my money back", REFUND)
    assert "refunded" in str(agent.history)
    assert "Could not report" in caplog.text


@pytest.mark.parametrize("same_name", [False, True])
def test_two_agents_see_only_their_own_tools(turnout, catalog, same_name):
    shop = LangChain(turnout, catalog, TOOLS[:2], k=1)
    other = PydanticAI(turnout, catalog if same_name else f"{catalog} 2", TOOLS[2:], k=1)
    for _ in range(2):
        shop.history = other.history = []
        assert shop.ask("Track my parcel, and forecast the weather") == [["track_parcel"]]
        assert other.ask("Track my parcel, and forecast the weather") == [["forecast"]]
    turnout.delete_catalog(catalog if same_name else f"{catalog} 2")


def test_a_catalog_that_was_lost_is_uploaded_again(turnout, catalog):
    agent = LangChain(turnout, catalog, TOOLS, k=1)
    agent.ask("I want my money back")
    turnout.delete_catalog(catalog)
    assert agent.ask("I want my money back") == [["refund_order"]]


def test_tools_that_come_and_go_are_uploaded_once_and_never_take_a_place(turnout, catalog, wire):
    from pydantic_ai import FunctionToolset

    agent = PydanticAI(turnout, catalog, TOOLS[1:], k=1)
    for toolsets in ([], [FunctionToolset(TOOLS[:1])], [], [FunctionToolset(TOOLS[:1])]):
        with agent.agent.override(toolsets=toolsets):
            [[shown]] = agent.ask("I want my money back")
        assert (shown == "refund_order") == bool(toolsets)
    assert [len(body) for body in wire.bodies if isinstance(body, list)] == [3, 4]


def test_an_agents_token_routes_in_what_an_operator_uploaded(client_server, turnout, catalog, caplog):
    with Client(client_server.url, client_server.tokens["agent"], timeout_s=60) as limited:
        agent = LangChain(limited, catalog, TOOLS, k=1)
        assert agent.ask("I want my money back") == [NAMES]
        turnout.put_catalog(catalog, TOOLS[1:2])
        assert agent.ask("I want my money back") == [NAMES]  # those that it lacks stay shown
        turnout.put_catalog(catalog, TOOLS)
        assert agent.ask("I want my money back") == [["refund_order"]]
    assert caplog.text.count("can't upload") == 1


def test_a_message_without_text_or_with_too_much(turnout, catalog):
    assert LangChain(turnout, catalog, TOOLS, k=1).ask(" ") == [NAMES]
    assert LangChain(turnout, catalog, TOOLS, k=1).ask("refund " * 20_000) == [["refund_order"]]


def test_a_schema_that_json_cant_carry_and_a_typo_are_warnings(turnout, catalog, caplog):
    def limit(most: float = float("inf")):
        """Set a limit."""

    assert LangChain(turnout, catalog, [limit, *TOOLS], k=1).ask("Set a limit") == [["limit", *NAMES]]
    assert "sees all the tools" in caplog.text
    LangChain(turnout, catalog, TOOLS, always=["forecast", "refund"]).ask("I want my money back", REFUND)
    assert caplog.text.count("lacks: refund\n") == 1


@pytest.fixture(scope="module")
def local():
    with library.open(timeout_s=60) as local:
        yield local


def test_in_a_process(rig, local):
    assert rig(local, "support", TOOLS, k=1).ask("I want my money back", REFUND) == [["refund_order"]] * 2


@pytest.mark.parametrize("rig", [AsyncLangChain, OpenAIAgents, PydanticAI])
def test_with_an_async_client(rig, client_server, wire, catalog, reports):
    client = AsyncClient(client_server.url, client_server.tokens["operator"], transport=wire, timeout_s=60)
    assert rig(client, catalog, TOOLS, k=1).ask("I want my money back", REFUND) == [["refund_order"]] * 2
    assert reports() == [("refund_order", "success")]


@pytest.mark.parametrize(("index", "rig"), list(enumerate([LangChain, LangChain, OpenAIAgents, PydanticAI])))
def test_the_manuals_examples(index, rig, local, monkeypatch):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/frameworks.md").read_text(), re.DOTALL)
    monkeypatch.setattr(library, "open", lambda: local)
    scripted = rig(local, "unused", TOOLS)
    spare = [lambda: "spare" for _ in range(4)]
    for number, function in enumerate(spare):
        function.__name__, function.__doc__ = f"spare_{number}", "Nothing of use"
    tools = [sys.modules["agents"].function_tool(f) for f in TOOLS + spare] if rig is OpenAIAgents else TOOLS + spare
    scope = {"model": scripted.model(), "tools": tools}
    for example in examples[: index + 1] if rig is LangChain else [examples[index]]:
        scripted.script[:], scripted.seen[:] = [REFUND], []
        exec(example, scope)
    assert [len(shown) for shown in scripted.seen] == [5, 5]
    assert "refund_order" in scripted.seen[0]


def test_mistakes_are_named(turnout):
    for arguments, options, message in [
        ((turnout, "a/b"), {}, "no slash"),
        ((turnout, TOOLS), {}, "needs a name"),
        ((turnout, "a"), {"k": 0}, "from 1 to 100"),
        (("http://localhost:8700", "a"), {}, "a Client"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            LangChain(*arguments, TOOLS, **options)
    with pytest.raises(TypeError, match="without await"):
        LangChain(AsyncClient(), "a", TOOLS).ask("hello")


@pytest.mark.parametrize(
    ("adapter", "module", "distribution"),
    [
        ("langchain", "langchain.agents.middleware", "langchain"),
        ("openai_agents", "agents", "openai-agents"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai-slim"),
    ],
)
def test_a_missing_framework_is_one_sentence_with_the_command(monkeypatch, adapter, module, distribution):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"turnout_client.adapters.{adapter}", raising=False)
    with pytest.raises(ImportError, match=rf"^This adapter needs .*: run `pip install '{distribution}>=[\d.]+'`\.$"):
        importlib.import_module(f"turnout_client.adapters.{adapter}")
