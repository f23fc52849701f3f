import asyncio
import json
from collections import Counter
from dataclasses import replace

import pytest

from tests.support.server import turnout
from turnout.catalog.tool import Tool
from turnout.evaluation.queries import LabelledQuery
from turnout.evaluation.replay.breaker import Breaker
from turnout.evaluation.replay.experiment import replay
from turnout.evaluation.replay.recording import Recording
from turnout.evaluation.replay.worlds import World
from turnout_bandit.learning.rules import Rules
from turnout_encoders import EncoderConfig, open_local

TOPICS = ["weather", "recipes", "flights", "stocks", "chess", "gardening", "taxes", "music", "dentists", "volcanoes"]
TOOLS = [Tool(topic, topic, "all", f"Answers questions about {topic}") for topic in TOPICS]
QUERIES = [
    LabelledQuery(f"{opening} {topic}", (topic,), 1)
    for place, topic in enumerate(TOPICS)
    for opening in ["tell me about", "help with", "news of"][: 3 if place == 0 else 2]
]


@pytest.fixture(scope="module")
def recording():
    return asyncio.run(Recording.make(open_local(EncoderConfig()), TOOLS, [query.text for query in QUERIES]))


def test_the_tools_after_the_most_needed_fail_from_a_fifth_to_half_way(recording):
    world = World("plain", TOOLS, QUERIES, recording, seed=0)
    assert world.failing == {"recipes", "flights", "stocks"}
    assert [world.is_down("recipes", step) for step in (1999, 2000, 4999, 5000)] == [False, True, True, False]
    assert (len(world.queries), world.time_s(2000), world.after) == (10_000, 200, slice(8000, 10_000))
    assert (
        world.queries
        == World("noise", TOOLS, QUERIES, recording, 0).queries
        != World("plain", TOOLS, QUERIES, recording, 1).queries
    )


def test_a_wrong_tool_that_runs_is_a_success_to_the_router_unless_the_agent_reports_it(recording):
    def call(name, tool_id):
        return World(name, TOOLS, QUERIES[:1], recording, seed=0).call(tool_id, 0)

    assert [call("plain", "weather"), call("plain", "chess")] == [(True, "success"), (False, "success")]
    assert call("reports", "chess") == (False, "wrong_tool")
    assert call("twins", "weather (second provider)") == (True, "success")
    noisy = World("noise", TOOLS, QUERIES, recording, seed=0)
    assert sum(noisy.call("chess", step)[1] == "error" for step in range(10_000)) == pytest.approx(500, abs=60)


def test_the_breaker_ejects_for_longer_each_time():
    breaker = Breaker.envoy()
    for outcome in ["error"] * 4 + ["success"] + ["error"] * 4:
        breaker.report("a", outcome, 0)
    assert breaker.ejected(0) == []
    breaker.report("a", "error", 0)
    assert [breaker.ejected(29), breaker.ejected(30)] == [["a"], []]
    for _ in range(5):
        breaker.report("a", "error", 30)
    assert [breaker.ejected(89), breaker.ejected(90)] == [["a"], []]


def test_the_half_open_breaker_backs_off_as_turnout_does_and_a_success_closes_it():
    breaker, now = Breaker.half_open(Rules()), 0
    for _ in range(2):
        breaker.report("a", "error", now)
    for hold_s in (30, 90, 270, 300):
        breaker.report("a", "error", now)
        now += hold_s
        assert [breaker.ejected(now - 1), breaker.ejected(now)] == [["a"], []]
    for outcome in ["success", "error", "error", "error"]:
        assert breaker.ejected(now) == []
        breaker.report("a", outcome, now)
    assert [breaker.ejected(now + 29), breaker.ejected(now + 30)] == [["a"], []]


def test_the_scattered_world_has_the_same_failures_in_small_sources(recording):
    plain, scattered = (World(name, TOOLS, QUERIES, recording, seed=0) for name in ("plain", "scattered"))
    assert scattered.failing == plain.failing
    assert [*Counter(tool.source for tool in scattered.tools).values()] == [5, 5]


async def test_the_default_routes_around_the_outage_and_heals(recording):
    world = World("twins", TOOLS, QUERIES, recording, seed=0, steps=600)
    static, stable = [(await replay(world, policy)).figures(world) for policy in ("static", "stable")]
    assert static.failed_picks > 0.2 and stable.failed_picks < 0.1
    assert stable.success_outage > static.success_outage + 0.1
    assert stable.success_before == stable.success_after == 1


async def test_the_right_answers_dont_reach_the_router(recording):
    world = World("plain", TOOLS, QUERIES, recording, seed=0, steps=200)
    honest = await replay(world, "stable")
    world.queries = [replace(query, tools=("volcanoes",)) for query in world.queries]
    relabelled = await replay(world, "stable")
    assert honest.picked_failed.tolist() == relabelled.picked_failed.tolist()
    assert relabelled.succeeded.mean() < 0.2 < honest.succeeded.mean()


def test_the_command_prints_every_policy_and_draws(tmp_path, caplog):
    catalog, queries, plot = tmp_path / "tools.jsonl", tmp_path / "queries.jsonl", tmp_path / "new" / "plot.png"
    catalog.write_text("\n".join(json.dumps({"name": tool.name, "description": tool.description}) for tool in TOOLS))
    queries.write_text("\n".join(json.dumps({"query": query.text, "tools": query.tools}) for query in QUERIES))
    done = turnout("replay", "--catalog", catalog, "--queries", queries, "--steps", 200, "--json", "--plot", plot)
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert "held back" not in done.stderr + caplog.text
    assert figures.keys() == {"static", "paper", "ban", "breaker", "half_open", "stable"}
    assert figures["ban"].keys() == {"success_before", "success_outage", "failed_picks", "success_after"}
    assert figures["ban"]["failed_picks"] == 3 / 60
    assert figures["ban"]["success_after"] < figures["stable"]["success_after"] == 1
    assert plot.read_bytes().startswith(b"\x89PNG")


async def test_one_retriever_records_several_catalogs():
    retriever = open_local(EncoderConfig())
    for tools in (TOOLS[:2], TOOLS[2:4]):
        recording = await Recording.make(retriever, tools, ["anything"])
        assert set(recording.searches["anything"].ids) == {tool.id for tool in tools}
