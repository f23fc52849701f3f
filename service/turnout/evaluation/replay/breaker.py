"""The baselines that an agent's author would write: keep a list of tools to leave out."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Self

from turnout_bandit import Outcome
from turnout_bandit.learning.rules import Rules


class Breaker:
    """Ejects a tool after `errors` errors in a row. `ejection_s` gives the length of its nth ejection."""

    def __init__(self, errors: int, ejection_s: Callable[[int], float], *, probes: bool = False) -> None:
        self._errors, self._ejection_s, self._probes = errors, ejection_s, probes
        self._runs: Counter[str] = Counter()
        self._ejections: Counter[str] = Counter()
        self._until: dict[str, float] = {}

    @classmethod
    def ban(cls) -> Self:
        return cls(1, lambda _: math.inf)

    @classmethod
    def envoy(cls) -> Self:
        """Make one like Envoy's outlier detection, without its cap on the share of ejected hosts."""
        return cls(5, lambda nth: 30.0 * nth)

    @classmethod
    def half_open(cls, rules: Rules) -> Self:
        """Make the textbook breaker, with Turnout's own backoff: after an ejection one call decides."""
        return cls(rules.shortest_run, rules.hold_s, probes=True)

    def ejected(self, now: float) -> list[str]:
        return [tool_id for tool_id, until in self._until.items() if until > now]

    def report(self, tool_id: str, outcome: Outcome, now: float) -> None:
        self._runs[tool_id] = self._runs[tool_id] + 1 if outcome == "error" else 0
        if self._runs[tool_id] >= self._errors:
            self._ejections[tool_id] += 1
            self._until[tool_id] = now + self._ejection_s(self._ejections[tool_id])
            if not self._probes:
                self._runs[tool_id] = 0
        elif self._probes:
            self._ejections[tool_id] = 0
