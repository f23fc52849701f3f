import json
import pickle

import pytest

from tests.support.simulators import Dials, Faulty
from turnout_gate import InvalidState, ProcessReward

CURE = {"tool": "turn", "arguments": {"a": -2, "b": 0}}
HARM = {"tool": "turn", "arguments": {"a": 1, "b": 0}}
STATE = Dials.example_state


def as_trl_calls(reward, completions, states):
    """GRPOTrainer passes everything by keyword: its own arguments, and each column of the data set."""
    count = len(completions)
    extras = {"trainer_state": None, "log_extra": print, "log_metric": print, "answer": [None] * count}
    return reward(prompts=["?"] * count, completions=completions, completion_ids=[[1]] * count, state=states, **extras)


def call(arguments):
    return [
        {
            "role": "assistant",
            "tool_calls": [{"type": "function", "function": {"name": "turn", "arguments": arguments}}],
        }
    ]


@pytest.mark.parametrize(
    ("completion", "reward"),
    [
        (json.dumps(CURE), 1),
        (f"Not {json.dumps(HARM)} but\n```json\n{json.dumps(CURE, indent=2)}\n```", 1),
        ('<tool_call>{"name": "turn", "arguments": {"a": 1, "b": 0}}</tool_call>', -0.6),
        ([{"role": "assistant", "content": json.dumps(CURE)}], 1),
        ([{"role": "assistant", "content": [{"type": "text", "text": json.dumps(CURE)}]}], 1),
        (call(CURE["arguments"]), 1),
        (call(json.dumps(CURE["arguments"])), 1),
        ([*call(HARM["arguments"]), {"role": "tool", "content": json.dumps(CURE)}], -0.6),
        (f"<think>{json.dumps(CURE)}</think>I give up", -1),
        (call("{a: -2"), -1),
        ("", -1),
        (json.dumps(CURE)[:-1], -1),
        ('{"tool": "turn", "arguments": {"a": NaN, "b": 0}}', -1),
        ('{"tool": "turn", "arguments": {"a": -1%s, "b": 0}}' % ("0" * 400), -1),
        ('{"tool": "\\ud800", "arguments": {}}', -1),
        pytest.param('{"tool":' * 50_000, -1, id="degenerate"),
        ('{"tool": "break", "arguments": {"how": "raise"}}', None),
    ],
)
def test_completions(completion, reward):
    assert as_trl_calls(ProcessReward(Faulty()), [completion], [STATE]) == [reward]


def test_each_completion_is_scored_on_its_own_prompts_state():
    states = [json.dumps(STATE)] * 3 + [json.dumps({"a": 0, "b": 0})] * 2
    completions = [json.dumps(HARM), "no idea", json.dumps(CURE), "no idea", json.dumps(HARM)]
    reward = ProcessReward("tests.support.simulators:Dials")
    assert as_trl_calls(reward, completions, states) == [-0.6, -1, 1, -1, 1]
    assert as_trl_calls(pickle.loads(pickle.dumps(reward)), completions, states) == [-0.6, -1, 1, -1, 1]


def test_a_mistake_in_the_data_set_is_raised():
    with pytest.raises(ValueError, match="'state' column"):
        ProcessReward(Dials())(prompts=["?"], completions=["x"])
    with pytest.raises(InvalidState):
        as_trl_calls(ProcessReward(Dials()), ["x"], [{"a": 1}])
