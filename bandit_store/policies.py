"""How a candidate is scored, and what an outcome does to its arm. Pure numpy.

An arm is a diagonal LinUCB. It is kept as the two rows that scoring needs, theta = b / A and 1 / A.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Terms = dict[str, NDArray[np.float64]]
PolicyName = Literal["stable", "paper", "static"]

UNKNOWN_SOURCE_WEIGHT = 0.6
EXPLORATION = 0.1


class Candidate(NamedTuple):
    id: str
    source: str
    similarity: float  # 0 to 1
    prior: float  # from `metadata_prior`
    source_weight: float = UNKNOWN_SOURCE_WEIGHT  # the one that went into the prior


def metadata_prior(coherence: float, source_weight: float, length_z: float, tags_z: float) -> float:
    """What speaks for a tool before it has run: a name that fits its description, its source, and its detail."""
    detail = 0.5 + 0.5 * math.tanh((0.6 * length_z + 0.4 * tags_z) / 2)  # the logistic function, free of overflow
    return 0.5 * coherence + 0.3 * source_weight + 0.2 * detail


@dataclass(frozen=True, slots=True)
class Lesson:
    """One call of a tool, as its arm sees it."""

    query: Array
    outcome: Literal["success", "error", "wrong_tool"]
    prior: float
    success_share: float = 1.0  # among the catalog's recent `success` and `wrong_tool` outcomes
    blame: float = 0.0  # 0 to 1: how far an error is down to the kind of query
    works_for: Array | None = None  # the mean of the queries that the tool has lately succeeded on


class Policy(Protocol):
    @property
    def breadth(self) -> int:
        """How many of the nearest tools are reranked."""

    @property
    def holds_back(self) -> bool:
        """Whether failing tools are left out."""

    def terms(self, query: Array, candidates: Sequence[Candidate], tried: Sequence[int], arms: Array) -> Terms:
        """The terms of each candidate's score. `arms[i]` belongs to `candidates[tried[i]]`; the others have none."""

    def update(self, arm: Array | None, lesson: Lesson) -> Array | None:
        """The arm after the call, or None to leave it."""


@dataclass(frozen=True, slots=True)
class Static:
    """Meaning and metadata, with nothing learned."""

    breadth: int = 20
    holds_back: bool = False
    # A name's fit and a description's length say little about a query, so they only break near ties. An operator's
    # word on a source is worth more, and has a term of its own.
    prior_weight: float = 0.005
    source_weight: float = 0.10

    def terms(self, query: Array, candidates: Sequence[Candidate], tried: Sequence[int], arms: Array) -> Terms:
        similarity, prior, source_weight = _columns(candidates)
        return {
            "similarity": 0.75 * similarity,
            "prior": self.prior_weight * prior,
            "source": self.source_weight * (source_weight - UNKNOWN_SOURCE_WEIGHT),
        }

    def update(self, arm: Array | None, lesson: Lesson) -> Array | None:
        return None


@dataclass(frozen=True, slots=True)
class Stable(Static):
    """A LinUCB that is bounded, and that earns nothing for merely running."""

    holds_back: bool = True
    learned_weight: float = 0.25
    exploration_weight: float = 0.02
    discount: float = 0.998
    step: float = 0.5
    error_cost: float = 0.01  # small, so that an outage leaves no scar

    def terms(self, query: Array, candidates: Sequence[Candidate], tried: Sequence[int], arms: Array) -> Terms:
        fit, width = np.zeros(len(candidates)), np.ones(len(candidates))
        if tried:
            fit[tried], width[tried] = _estimates(arms, query)
        terms = Static.terms(self, query, candidates, tried, arms)
        terms["learned"] = self.learned_weight * np.minimum(np.maximum(fit, -1.0), 1.0)
        terms["exploration"] = self.exploration_weight * EXPLORATION * width
        return terms

    def update(self, arm: Array | None, lesson: Lesson) -> Array | None:
        x = direction = lesson.query
        b, a = (np.zeros_like(x), np.ones_like(x)) if arm is None else _moments(arm)
        fit = float((b / a) @ x)
        if lesson.outcome == "success":
            residual = 1 - lesson.success_share - fit
        elif lesson.outcome == "wrong_tool":
            residual = min(0.0, -max(lesson.success_share, 0.5) - fit)
        else:
            cost = max(self.error_cost, lesson.blame)
            residual = min(0.0, max(-cost, -cost - fit))
        if lesson.blame and lesson.works_for is not None:
            # The penalty must spare the queries that the tool is good for, or it might never be given one again.
            good = lesson.works_for
            direction = x - good * (good @ x) / max(good @ good, 1e-6)
        keep = self.discount
        return _arm(keep * b + self.step * residual * direction, keep * a + x * x + (1 - keep))


@dataclass(frozen=True, slots=True)
class Paper:
    """RATED's formula, as published."""

    breadth: int = 10
    holds_back: bool = False

    def terms(self, query: Array, candidates: Sequence[Candidate], tried: Sequence[int], arms: Array) -> Terms:
        similarity, prior, _ = _columns(candidates)
        fit, width = prior * float(query.sum()) / math.sqrt(len(query)), np.ones(len(candidates))
        if tried:
            fit[tried], width[tried] = _estimates(arms, query)
        return {
            "similarity": 0.75 * similarity,
            "prior": 0.10 * prior,
            "learned": 0.15 * fit,
            "exploration": 0.15 * EXPLORATION * width,
        }

    def update(self, arm: Array | None, lesson: Lesson) -> Array | None:
        x = lesson.query
        b, a = (np.full_like(x, lesson.prior / math.sqrt(len(x))), np.ones_like(x)) if arm is None else _moments(arm)
        # The floor is ours: on a coordinate that queries leave at zero, the discount would take A to zero too.
        return _arm(0.95 * b + (lesson.outcome == "success") * x, np.maximum(0.95 * a + x * x, 1e-9))


POLICIES: dict[str, Policy] = {"stable": Stable(), "paper": Paper(), "static": Static()}


def _columns(candidates: Sequence[Candidate]) -> NDArray[np.float64]:
    return np.array([*zip(*candidates, strict=True)][2:], dtype=np.float64).reshape(3, -1)


def _estimates(arms: Array, x: Array) -> tuple[Array, Array]:
    return arms[:, 0] @ x, np.sqrt(arms[:, 1] @ (x * x))


def _moments(arm: Array) -> tuple[Array, Array]:
    return arm[0] / arm[1], 1 / arm[1]


def _arm(b: Array, a: Array) -> Array:
    return np.array([b / a, 1 / a], dtype=np.float32)
