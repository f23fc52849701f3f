"""The tasks' benchmark counts what it says, and its tasks name real tools."""

from collections import Counter

import pytest

from benchmarks.tasks.agents import Setup, langchain
from benchmarks.tasks.baselines import behind_bm25
from benchmarks.tasks.catalogs import read_tools
from benchmarks.tasks.conversations import Conversation, Step, Turn, joined, read_conversations
from benchmarks.tasks.playing import Player, Tally, input_cost
from tests.support.machine import SHARED, missing
from tests.support.model_endpoint import ModelEndpoint, Prompt
from tests.support.sdk_types import sdk


@pytest.mark.parametrize(("split", "least"), [("test", 60), ("dev", 20)])
def test_each_task_has_two_to_six_steps(split, least):
    conversations = read_conversations(split)
    steps = Counter(turn.task for each in conversations for turn in each.turns for _ in turn.steps)
    assert len(steps) >= least
    assert all(task and 2 <= count <= 6 for task, count in steps.items())
    assert {len(each.turns) for each in joined(conversations)} == {20}


@pytest.mark.parametrize("agent", ["platform", "assistant"])
def test_each_step_is_a_tool_of_its_agent(agent):
    if not (SHARED / "catalogs").is_dir():
        missing(f"there is no {SHARED}")
    names = {tool["name"] for tool in read_tools(SHARED, agent)}
    own = [each for split in ("test", "dev") for each in read_conversations(split) if each.agent == agent]
    assert {step.tool for each in own for turn in each.turns for step in turn.steps} <= names


def test_only_a_beginning_that_was_sent_before_is_cached():
    reads = [["tools", "hi"], ["tools", "hi", "more"], ["other", "hi", "more"], ["tools", "hi", "more", "end"]]
    prompts = [Prompt("/", {}, {}, read=read) for read in reads]
    assert input_cost(prompts, len) == pytest.approx(7 + (0.7 + 4) + 11 + (1.1 + 3))


def test_a_step_counts_only_if_its_tool_ran(monkeypatch):
    sdk("langchain")
    names = ("refund_order", "refund_status", "forecast")
    tools = [{"name": name, "description": "", "input_schema": {"type": "object"}} for name in names]
    found = (Step("refund_order", "refunds", "done"), Step("refund_status", "not asked", "paid"))
    lost = (Step("forecast", "weather", "rain"), found[0])
    conversation = Conversation("shop", (Turn("Refund it", "refund", found, "Done."), Turn("Rain?", "rain", lost, "?")))
    tally = Tally()
    with ModelEndpoint() as model:
        for name, value in model.environment.items():
            monkeypatch.setenv(name, value)
        player = Player(model)
        with langchain(behind_bm25(Setup("openai", tools, player.execute), k=5)) as say:
            player.play(conversation, say, tally)
    assert tally.reached == {"refund": [True, True], "rain": [False, True]}
    assert (tally.searches, tally.requests, tally.changed, tally.refused) == (2, 7, 0, 0)
