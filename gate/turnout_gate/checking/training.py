"""The process reward, in the form that TRL's GRPOTrainer takes."""

import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from turnout_gate.checking.checker import Checker
from turnout_gate.checking.reward import WORST
from turnout_gate.protocol.plugins import Plugin
from turnout_gate.protocol.simulator import Action, Json, Simulator

Completion = str | Sequence[Json]  # text, or the messages of a conversational data set

_OPENING = re.compile(r'\{\s*"(?:tool|name|arguments)"')
_MOST_OPENINGS = 32  # tried in one completion, so that a degenerate one costs no more than its length allows


class ProcessReward:
    """A reward function, as in `GRPOTrainer(reward_funcs=ProcessReward("anm6"), ...)`. It reads the `state` column.

    It keeps no state between calls, runs the simulator in the trainer's process, and needs no server.
    """

    def __init__(self, simulator: str | Simulator[Any], *, column: str = "state", slack: float = 0.0) -> None:
        self._simulator, self._column, self._slack = simulator, column, slack
        self._checker: Checker | None = None
        self.__name__ = "process_reward"  # TRL's logs are named after it

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_checker": None}

    def __call__(self, completions: Sequence[Completion], **columns: Any) -> list[float | None]:
        """Reward each completion. One with no action earns -1. A simulator's fault gives None, which TRL skips."""
        if self._column not in columns:
            raise ValueError(f"the data set needs a {self._column!r} column that holds each prompt's state")
        if self._checker is None:
            named = self._simulator
            self._checker = Checker(Plugin(named).build() if isinstance(named, str) else named)

        rewards: list[float | None] = []
        for written, group in groupby(zip(columns[self._column], completions, strict=True), key=lambda pair: pair[0]):
            state = json.loads(written) if isinstance(written, str) else written
            self._checker.violations(state)  # a state that can't be solved is a mistake in the data set: raise
            actions = [parse_action(completion) for _, completion in group]
            checks = self._checker.check_many(state, [action for action in actions if action], slack=self._slack)
            rewards += [next(checks).reward if action else WORST for action in actions]
        return rewards


def parse_action(completion: Completion) -> Action | None:
    """Find a completion's last action: a tool call, or `{"tool" or "name", "arguments"}` anywhere in its text."""
    if isinstance(completion, str):
        return _in_text(completion)
    for message in reversed(completion):
        if message.get("role", "assistant") != "assistant":
            continue
        if calls := message.get("tool_calls"):
            return _action(calls[-1].get("function", calls[-1]))
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        if action := _in_text(text):
            return action
    return None


def _in_text(text: str) -> Action | None:
    answer = text.rpartition("</think>")[2]
    found, end = None, 0
    for opening in list(_OPENING.finditer(answer))[-_MOST_OPENINGS:]:
        if opening.start() < end:  # inside the action already found
            continue
        try:
            value, stop = json.JSONDecoder().raw_decode(answer, opening.start())
        except (ValueError, RecursionError):
            continue
        if action := _action(value):
            found, end = action, stop
    return found


def _action(call: Json) -> Action | None:
    tool, arguments = call.get("tool", call.get("name")), call.get("arguments")
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError):
            return None
    return Action(tool, arguments) if isinstance(tool, str) and isinstance(arguments, dict) else None
