import asyncio
import time
from datetime import date

import httpx
import pytest

from turnout_client import AsyncClient, TurnoutError


@pytest.fixture
def route(turnout, shop):
    return turnout.route("give me my money back", sources=[shop], format="openai")


def test_a_route_takes_every_option(turnout, shop):
    def names(**options):
        return [tool.name for tool in turnout.route("refund order 1182", sources=shop, **options).tools]

    assert names() == ["refund", "weather"]
    assert names(k=1) == names(tags=["money"]) == names(min_relevance=0.4) == ["refund"]
    assert names(read_only=True) == names(exclude=[f"{shop}/refund"]) == ["weather"]
    assert names(k=1, include=[f"{shop}/weather"]) == ["refund", "weather"]
    assert turnout.route("refund", sources=[shop], explain=True).tools[0].explain


def test_a_models_name_for_a_tool_finds_it(turnout, shop):
    for format in ("mcp", "openai", "openai-responses", "anthropic"):
        route = turnout.route("refund", sources=[shop], format=format)
        assert route.find(f"{shop}__refund") is route.find(f"{shop}/refund") is route.tools[0]
    assert route.find("made_up") is None
    with pytest.raises(ValueError, match="ask for it with a format"):
        _ = turnout.route("refund", sources=[shop]).definitions


def test_no_block_runs_when_the_route_selected_nothing(turnout, route):
    down = route.model_copy(update={"selected": None, "note": "the tool for this is down"})
    with pytest.raises(TurnoutError, match="is down"), turnout.call(down, down.selected):
        pytest.fail("the block ran")


def test_each_block_reports_a_timed_success(turnout, route, wire, counts):
    for _ in range(2):
        with turnout.call(route, route.definitions[0]["function"]["name"]):
            time.sleep(0.01)
    assert wire.bodies[-1]["latency_ms"] >= 10
    assert counts(route.selected) == {"success": 2}


def test_the_tools_exception_is_reported_and_passes_through(turnout, route, counts):
    error = ConnectionError("down")
    with pytest.raises(ConnectionError) as raised, turnout.call(route, route.selected):
        raise error
    assert raised.value is error
    assert counts(route.selected) == {"failure": 1}


def test_a_rejections_words_reach_the_server_which_may_see_an_outage(turnout, route, wire, counts):
    for message in ("no such order \ud800" + "!" * 5000, "the database is down"):
        with turnout.call(route, route.selected) as call:
            call.outcome, call.message, call.arguments = "rejected", message, {"order": 7}
    assert wire.bodies[-1]["arguments"] == {"order": 7} and len(wire.bodies[-2]["message"]) == 2000
    assert counts(route.selected) == {"rejected": 1, "failure": 1}
    assert turnout.feedback(route.route_id, route.selected, "rejected", message="backend is down").outcome == "error"


def test_an_operator_previews_and_acts_for_a_team(turnout, shop, counts):
    preview = turnout.route("refund", sources=[shop], preview=True)
    assert (preview.route_id, preview.degraded, preview.selected) == (None, False, f"{shop}/refund")
    route = turnout.route("refund", sources=[shop], team="night shift")
    with turnout.call(route, route.selected, team="night shift"):
        pass
    assert turnout.tool(route.selected, team="night shift").health["successes"] == 1
    assert counts(route.selected) == {}


def test_an_empty_team_is_refused_and_not_taken_for_everyone(turnout, shop):
    with pytest.raises(TurnoutError, match="team"):
        turnout.put_notes(f"{shop}/refund", examples=["our own words"], team="")
    assert f"{shop}/refund" not in turnout.notes()


def test_what_is_the_callers_matter_is_not_held_against_the_tool(turnout, route, counts):
    def refund(order): ...

    with pytest.raises(TypeError), turnout.call(route, route.selected):
        refund(**{"odrer": 1})
    with turnout.call(route, route.selected) as call:
        call.outcome = "unauthorized"
    assert counts(route.selected) == {"bad_arguments": 1, "unauthorized": 1}


def test_a_rate_limit_holds_the_tool_for_as_long_as_it_asks(turnout, route, shop):
    limited = httpx.Response(429, headers={"Retry-After": "120"}, request=httpx.Request("GET", "/"))
    with pytest.raises(httpx.HTTPStatusError), turnout.call(route, route.selected):
        limited.raise_for_status()
    [held] = turnout.route("give me my money back", sources=[shop]).unavailable
    assert held.id == route.selected
    assert 60 < held.retry_after_s <= 120


def test_output_is_checked_if_it_can_be_sent(turnout, route, counts):
    deep = []
    for _ in range(150):  # past the server's limit
        deep = [deep]
    stream = iter("abc")
    for output in ({"refund_id": date(2030, 1, 1)}, object(), stream, float("nan"), "x" * 10**6, deep, {"other": 1}):
        with turnout.call(route, route.selected) as call:
            call.output = output
    assert counts(route.selected) == {"success": 6, "failure": 1}
    assert list(stream) == ["a", "b", "c"]


def test_a_failed_report_is_only_logged(turnout, route, wire, caplog):
    wire.faults = [httpx.ConnectError("refused")] * 3 + [RuntimeError("anything")]
    with turnout.call(route, route.selected):
        pass
    with pytest.raises(KeyError), turnout.call(route, route.selected):
        raise KeyError
    with turnout.call(route, "made_up"):
        pass
    assert caplog.text.count("Could not report") == 3


def test_a_degraded_route_reports_nothing(turnout, route, wire):
    with turnout.call(route.model_copy(update={"route_id": None}), route.selected):
        pass
    assert len(wire.bodies) == 1


def test_feedback_by_hand_raises(turnout, route):
    assert turnout.feedback(route.route_id, route.selected, "success").applied
    with pytest.raises(TurnoutError) as raised:
        turnout.feedback(route.route_id, route.selected, "error")
    assert raised.value.status == 409


def test_catalogs(turnout, shop):
    assert turnout.put_catalog(shop, [{"name": "a"}, {"name": "b"}]).tools == 2
    assert turnout.put_catalog(shop, {"tools": [{"name": "a"}]}).tools == 1
    with pytest.raises(TurnoutError, match=r"tools\[0\]: the tool has no name"):
        turnout.put_catalog(shop, b"[{}]")
    turnout.delete_catalog(shop)
    assert turnout.route("a", sources=[shop]).selected is None


async def test_a_task_that_is_cancelled_twice_still_reports(client_server, shop, counts):
    async with AsyncClient(client_server.url, client_server.tokens["agent"], timeout_s=60) as turnout:
        route = await turnout.route("refund", sources=[shop])
        running = asyncio.Event()

        async def agent():
            async with turnout.call(route, route.selected):
                running.set()
                await asyncio.Future()

        task = asyncio.create_task(agent())
        await running.wait()
        while task.cancel():
            await asyncio.sleep(0)
    assert task.cancelled()
    assert counts(route.selected) == {"cancelled": 1}
