"""How a candidate is scored, and what an outcome does to its arm. Pure numpy.

An arm is a diagonal LinUCB. It is kept as the two rows that scoring needs, theta = b / A and 1 / A.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from turnout_bandit.learning.rules import Rules

Array = NDArray[np.float32]
Estimate = tuple[float, float]  # what an arm says of a query: theta . x, and sqrt(sum(x * x / A))
Terms = list[tuple[float, ...]]  # for each candidate. With so few, plain floats are quicker than arrays.
PolicyName = Literal["stable", "paper", "static"]

UNKNOWN_SOURCE_WEIGHT = 0.6
EXPLORATION = 0.1


class Candidate(NamedTuple):
    id: str
    source: str
    similarity: float  # 0 to 1
    prior: float  # from `metadata_prior`
    source_weight: float = UNKNOWN_SOURCE_WEIGHT  # the one that went into the prior
    destructive: int = 0  # how surely. Picks never put it first over a better match that is less so.


def metadata_prior(coherence: float, source_weight: float, length_z: float, tags_z: float) -> float:
    """Score a tool that has never run, by how its name fits its description, its source, and its detail."""
    detail = 0.5 + 0.5 * math.tanh((0.6 * length_z + 0.4 * tags_z) / 2)  # the logistic function, free of overflow
    return 0.5 * coherence + 0.3 * source_weight + 0.2 * detail


@dataclass(frozen=True, slots=True)
class Lesson:
    """One call of a tool, as its arm sees it."""

    query: Array
    outcome: Literal["success", "error", "wrong_tool"]
    prior: float
    works_for: Array  # points to the queries that the tool has lately succeeded on
    failing: bool = False  # its last call failed


def estimates(arms: Array, x: Array) -> Iterator[Estimate]:
    return zip((arms[:, 0] @ x).tolist(), map(math.sqrt, (arms[:, 1] @ (x * x)).tolist()), strict=True)


@dataclass(frozen=True, slots=True)
class Policy:
    """Scores by meaning and metadata, with nothing learned. It is the `static` policy, and the base of the others."""

    term_names: tuple[str, ...] = ("similarity", "prior", "source")
    breadth: int = 20  # how many of the nearest tools are reranked
    holds_back: bool = False  # whether failing tools are left out
    learns_picks: bool = False
    rules: Rules = field(default_factory=Rules)
    # Small, so that together they can't lift a tool over an exact match of the name. An operator's word on a source
    # counts for more than a name's fit or a description's length, so it has a term of its own.
    prior_weight: float = 0.02
    source_weight: float = 0.04

    def terms(self, query: Array, candidates: Sequence[Candidate], known: Sequence[Estimate | None]) -> Terms:
        """Return the terms that add up to each candidate's score. `known` has None for a tool without an arm."""
        return [
            (0.75 * similarity, self.prior_weight * prior, self.source_weight * (weight - UNKNOWN_SOURCE_WEIGHT))
            for _, _, similarity, prior, weight, _ in candidates
        ]

    def adjustments(self, down: bool, at_risk: bool) -> dict[str, float]:
        """Return further terms, for a tool that is held, or that hasn't worked since its source's incident began."""
        return {}

    def overrules(self, arm: Estimate | None) -> bool:
        """Say whether outcomes speak so clearly against a tool that picks don't count for it."""
        return False

    def fading(self, age_s: float) -> float:
        """Return the share of an arm's θ that is left so long after its last update."""
        return 1.0

    def update(self, arm: Array | None, lesson: Lesson) -> Array | None:
        """Return the arm after the call, or None to leave it."""
        return None


@dataclass(frozen=True, slots=True)
class Stable(Policy):
    """A LinUCB that is bounded, and that earns nothing for merely running."""

    term_names: tuple[str, ...] = ("similarity", "prior", "source", "learned", "exploration")
    holds_back: bool = True
    learns_picks: bool = True
    learned_weight: float = 0.5
    exploration_weight: float = 0.02
    discount: float = 0.998
    step: float = 0.4
    error_cost: float = 0.004  # small, so that an outage doesn't lower a tool for long
    relapse: float = 8.0  # times what like queries' errors still cost it, if the tool has worked for others since
    spared: float = 0.6  # less than 1, since `wrong_tool` must count even on a query that once succeeded
    overruled: float = -0.2  # a tool whose arm says less of a query gains nothing from picks
    half_life_s: float = 3600.0  # penalties fade with time, since a tool that has lost its place isn't run
    # More than errors and use can have cost an arm. Without it a tool that is held back could sit just behind its
    # twin, where no reply would call it the best match, and no probe of it would be run.
    probe_bonus: float = 0.004
    incident_cost: float = 0.024  # a source's weight going from the default to 0: it decides between providers

    def adjustments(self, down: bool, at_risk: bool) -> dict[str, float]:
        if down:
            return {"probe": self.probe_bonus}
        return {"incident": -self.incident_cost} if at_risk else {}

    def overrules(self, arm: Estimate | None) -> bool:
        return arm is not None and arm[0] < self.overruled

    def fading(self, age_s: float) -> float:
        return math.pow(0.5, max(age_s, 0.0) / self.half_life_s)

    def terms(self, query: Array, candidates: Sequence[Candidate], known: Sequence[Estimate | None]) -> Terms:
        learned, explored = self.learned_weight, self.exploration_weight * EXPLORATION
        return [
            (*static, learned * (fit if -1 < fit < 1 else math.copysign(1, fit)), explored * width)
            for static, (fit, width) in zip(
                Policy.terms(self, query, candidates, known), [arm or (0.0, 1.0) for arm in known], strict=True
            )
        ]

    def update(self, arm: Array | None, lesson: Lesson) -> Array | None:
        x = lesson.query
        b, a = (np.zeros_like(x), np.ones_like(x)) if arm is None else _moments(arm)
        fit = float((b / a) @ x)
        if lesson.outcome == "success":
            target = 0.0
        elif lesson.outcome == "wrong_tool":
            target = min(fit, -1.0)
        else:
            # Outages and noise strike queries that otherwise succeed, and those successes take the cost back. Only on
            # a kind of query that never works is it left to grow.
            grown = 0.0 if lesson.failing else max(self.relapse * fit, -1.0)
            target = min(fit, grown, -self.error_cost)
        direction, keep = (
            x if lesson.outcome == "success" else _sparing(x, lesson.works_for, self.spared),
            self.discount,
        )
        return _arm(keep * b + self.step * (target - fit) * direction, keep * a + x * x + (1 - keep))


@dataclass(frozen=True, slots=True)
class Paper(Policy):
    """RATED's formula, as published."""

    term_names: tuple[str, ...] = ("similarity", "prior", "learned", "exploration")
    breadth: int = 10

    def terms(self, query: Array, candidates: Sequence[Candidate], known: Sequence[Estimate | None]) -> Terms:
        start = float(query.sum()) / math.sqrt(len(query))  # theta . x of a new arm, for a prior of 1
        rows: Terms = []
        for candidate, arm in zip(candidates, known, strict=True):
            fit, width = arm or (start * candidate.prior, 1.0)
            rows.append((0.75 * candidate.similarity, 0.10 * candidate.prior, 0.15 * fit, 0.15 * EXPLORATION * width))
        return rows

    def update(self, arm: Array | None, lesson: Lesson) -> Array | None:
        x = lesson.query
        b, a = (np.full_like(x, lesson.prior / math.sqrt(len(x))), np.ones_like(x)) if arm is None else _moments(arm)
        reward = 1.0 if lesson.outcome == "success" else 0.0
        # The floor is ours: on a coordinate that queries leave at zero, the discount would take A to zero too.
        return _arm(0.95 * b + reward * x, np.maximum(0.95 * a + x * x, 1e-9))


POLICIES: dict[str, Policy] = {"stable": Stable(), "paper": Paper(), "static": Policy()}


def _sparing(x: Array, works_for: Array, most: float) -> Array:
    """Project out of `x` its part along the queries that the tool is good for, up to the share `most` of its weight.

    A penalty that spread to those queries could cost the tool all of them, and with them the chance to earn them back.
    """
    along = float(works_for @ x)
    shared = along * along / max(float(works_for @ works_for), 1e-6)
    return x - works_for * np.float32(min(shared, most) / along) if along else x


def _moments(arm: Array) -> tuple[Array, Array]:
    """Recover b and A from an arm's two rows."""
    return arm[0] / arm[1], 1 / arm[1]


def _arm(b: NDArray[np.floating[Any]], a: NDArray[np.floating[Any]]) -> Array:
    return np.array([b / a, 1 / a], dtype=np.float32)
