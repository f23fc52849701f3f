"""Tells a tool that fails for one kind of query from a tool that is down.

Outages and noise strike the same queries that otherwise succeed. So errors are blamed on a kind of query only when
they keep coming back between successes, and resemble each other more than they resemble those successes.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from turnout_bandit.learning.policies import Array

MEMORY = 10  # calls in each moving average
RELAPSES_FOR_FULL_BLAME = 4
ALIKE, APART = 0.15, 0.35  # contrasts at which blame starts, and is full


@dataclass(frozen=True, slots=True)
class Kinds:
    works_for: Array  # the mean of recent successful queries
    fails_for: Array  # the mean of recent failed queries
    successes: int = 0  # in those means
    failures: int = 0
    relapses: int = 0  # runs of errors that a success on another kind of query has ended
    failing: bool = False

    @classmethod
    def load(cls, value: bytes | None, dimension: int) -> Self:
        if value is None:
            return cls(np.zeros(dimension, np.float32), np.zeros(dimension, np.float32))
        works_for, fails_for = np.frombuffer(value, "<f2", offset=4).astype(np.float32).reshape(2, -1)
        successes, failures, relapses, failing = value[:4]
        return cls(works_for, fails_for, successes, failures, relapses, bool(failing))

    def dump(self) -> bytes:
        counts = bytes([self.successes, self.failures, self.relapses, self.failing])
        return counts + np.array([self.works_for, self.fails_for], "<f2").tobytes()

    def blame(self, query: Array) -> float:
        """Rate from 0 to 1 how far an error on this query is due to its kind."""
        if self.relapses < 2:
            return 0.0
        apart = min(1.0, max(0.0, (self._contrast(query) - ALIKE) / (APART - ALIKE)))
        return apart * (self.relapses - 1) / (RELAPSES_FOR_FULL_BLAME - 1)

    def after_success(self, query: Array) -> Self:
        relapses = min(self.relapses + 1, RELAPSES_FOR_FULL_BLAME) if self.failing else self.relapses
        if self.successes and self._contrast(query) > ALIKE:  # it works for the very kind that failed
            relapses = 0
        count = min(self.successes + 1, MEMORY)
        mean = self.works_for + (query - self.works_for) / count
        return replace(self, works_for=mean, successes=count, relapses=relapses, failing=False)

    def after_error(self, query: Array) -> Self:
        count = min(self.failures + 1, MEMORY)
        return replace(self, fails_for=self.fails_for + (query - self.fails_for) / count, failures=count, failing=True)

    def _contrast(self, query: Array) -> float:
        """Rate a query, with any encoder: 0 is as like the successes as the failures, and 1 is the failed query."""
        like_successes = float(query @ self.works_for)
        return (float(query @ self.fails_for) - like_successes) / max(1 - like_successes, 0.05)
