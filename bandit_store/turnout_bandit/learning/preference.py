"""Which tool agents prefer for which queries, learned from the one that they pick among those shown. No I/O.

A tool has an offset, a vector whose product with a query lifts its score. That carries over to new queries, so it is
bounded, and counts only once offsets have predicted picks. A tool also has habits: queries that it was picked for again
and again. For those it may pass any other tool.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import orjson

from turnout_bandit.learning.policies import Array

TEMPERATURE = 0.07  # of the softmax that models a pick
MARGIN = 2.0  # in temperatures: a pick that was only just expected still teaches
STEP, DAMPING, MOST_SQUARES = 0.35, 0.5, 100.0  # AdaGrad's. The last keeps an old offset able to change.
LEAST_ERROR = 0.02  # below it a tool's record isn't worth a write
LEAST_OVERRIDE = 0.15  # a pick past the first tool always teaches this much, however sure the model was
LONGEST_OFFSET, HIGHEST_LIFT = 8.0, 0.75

FEW_PICKS = 2  # with fewer a tool keeps its place
PASSED_OVER = -0.3  # an offset this far against a query costs such a tool its place after all
OVERRULED = 0.3  # about what one `wrong_tool` takes from an arm's fit
PROVEN, LEAD_MEMORY = 10, 100  # the `Picks.lead` at which offsets count in full, and the disagreements in it
KEPT, SHOWN = 2, 5  # the two best matches stay in the five

HABITS, MOST_REPEATS = 12, 5  # habits for each tool, and picks counted for each habit
HABIT_LIFT = 0.04  # times n (n - 1): nothing for one pick, and more than any gap in similarity for five
SIMHASH_BITS, SAME_QUERY = 256, 36  # SimHashes of queries at a cosine of 0.9 differ in about 36 bits
AS_NEAR = 8  # bits. Only the nearest habits count, or one for "lock the door" would answer "unlock the door".

FAR = 8  # a pick from this place on, by meaning, is noted with the best match
INSTEAD, ASKED = 4, 3  # such notes for each tool, and best matches whose notes a route reads


class Habit(NamedTuple):
    distance: int  # in bits, from the query at hand
    query: int  # its SimHash
    picks: int


@dataclass(frozen=True, slots=True)
class Preference:
    offset: Array
    squares: float = 0.0  # the sum of its errors' squares
    picks: int = 0  # up to FEW_PICKS
    habits: Mapping[int, int] = field(default_factory=dict)  # picks by a query's SimHash, the latest last
    instead: Sequence[str] = ()  # far tools that were picked when this one was the best match

    def dump(self) -> bytes:
        habits = [(f"{query:x}", count) for query, count in self.habits.items()]
        return orjson.dumps([self.squares, self.picks, habits, self.instead]) + b"\n" + _packed(self.offset)

    def habit(self, query: int) -> Habit | None:
        """Find the habit nearest to a query's SimHash, if any is near."""
        near = [(bits, known) for known in self.habits if (bits := (known ^ query).bit_count()) <= SAME_QUERY]
        if not near:
            return None
        distance, nearest = min(near)
        return Habit(distance, nearest, self.habits[nearest])

    def repeating(self, query: int) -> Self:
        """Count one more pick for this query, which from now on stands for its habit."""
        habit = self.habit(query) or Habit(0, query, 0)
        habits = {other: count for other, count in self.habits.items() if other != habit.query}
        if len(habits) == HABITS:  # a stream of single picks mustn't wash out a habit
            del habits[next((other for other, times in habits.items() if times == 1), next(iter(habits)))]
        return replace(self, habits={**habits, query: min(habit.picks + 1, MOST_REPEATS)})

    def passed_over(self, query: int) -> Self:
        """Count one pick fewer for this very query. A habit for a merely similar one stays: the nearest habit wins."""
        if (habit := self.habit(query)) is None or habit.distance > AS_NEAR:
            return self
        habits = {**self.habits, habit.query: habit.picks - 1}
        return replace(self, habits={other: count for other, count in habits.items() if count})

    def retracting(self, query: Array) -> Self:
        """Take back a pick for this query that turned out wrong."""
        gained = min(max(float(self.offset @ query), 0.0), STEP)
        return replace(self.passed_over(simhash(query)), offset=self.offset - gained * query)


@lru_cache(maxsize=4096)  # a route meets mostly the same bytes as the routes before it
def load_preference(value: bytes) -> Preference:
    head, _, offset = value.partition(b"\n")
    squares, picks, habits, instead, *_ = orjson.loads(head)
    return Preference(_unpacked(offset), squares, picks, {int(query, 16): count for query, count in habits}, instead)


@dataclass(frozen=True, slots=True)
class Picks:
    """A team's recent picks, taken together."""

    mean: Array  # of their queries: what they all share says nothing of any tool
    count: int = 0
    overrides: float = 0.0  # the share that wasn't the first tool
    lead: float = 0.0  # where offsets and meaning disagreed: how much more often the offsets predicted the pick

    @classmethod
    def load(cls, value: bytes | None, dimension: int) -> Self:
        if value is None:
            return cls(np.zeros(dimension, np.float32))
        head, _, mean = value.partition(b"\n")
        return cls(_unpacked(mean), *orjson.loads(head)[:3])

    def dump(self) -> bytes:
        return orjson.dumps([self.count, self.overrides, self.lead]) + b"\n" + _packed(self.mean)

    @property
    def trust(self) -> float:
        """How far picks count, from 0 to 1. An agent that always takes the first tool only confirms every mistake."""
        return min(1.0, max(0.0, (self.overrides - 0.02) / 0.08))

    @property
    def proof(self) -> float:
        """How far offsets count, from 0 to 1. Where meaning is already right, or picks are few, they add only noise."""
        return min(1.0, max(0.0, self.lead / PROVEN))

    def after(self, query: Array, override: bool, borne_out: int = 0) -> Self:
        if not override and self.overrides < 0.001:  # such an agent costs the store no write
            return self
        count = min(self.count + 1, 200)
        overrides = self.overrides + (float(override) - self.overrides) / min(count + 10, 50)
        lead = self.lead + borne_out - abs(borne_out) * self.lead / LEAD_MEMORY
        return type(self)(self.mean + (query - self.mean) / (count + 10), count, overrides, lead)


class Leaning(NamedTuple):
    """What a tool's preference says of one query."""

    lift: float = 0.0
    habit: float = 0.0
    movable: bool = False

    def despite(self, fit: float) -> "Leaning":
        """Weaken the leaning by an arm's negative `fit`: a report against a tool outweighs what picks only suggest."""
        left = max(0.0, 1 + fit / OVERRULED)
        return Leaning(left * self.lift, left * self.habit, self.movable) if fit < 0 else self


def leanings(preferences: Mapping[int, Preference], query: Array, proof: float) -> dict[int, Leaning]:
    repeats = _repeats(preferences, query)
    habits = {i: Leaning(habit=HABIT_LIFT * times * (times - 1)) for i, times in repeats.items()}
    if not proof:
        return habits
    found = dict(zip(preferences, _lifts([*preferences.values()], query, proof), strict=True))
    return found | {i: found[i]._replace(habit=each.habit) for i, each in habits.items()}


def _lifts(preferences: Sequence[Preference], query: Array, proof: float) -> Iterator[Leaning]:
    fits = (np.array([preference.offset for preference in preferences]) @ query).tolist()
    for preference, fit in zip(preferences, fits, strict=True):
        known = preference.picks >= FEW_PICKS
        yield Leaning(proof * min(fit, HIGHEST_LIFT) if known and fit > 0 else 0.0, 0.0, known or fit < PASSED_OVER)


def _repeats(preferences: Mapping[int, Preference], query: Array) -> dict[int, int]:
    """Count each tool's picks for this query, by the nearest habits."""
    if not any(each.habits and max(each.habits.values()) > 1 for each in preferences.values()):
        return {}  # as for most routes, which so need no SimHash
    hashed = simhash(query)
    habits = {i: habit for i, each in preferences.items() if each.habits and (habit := each.habit(hashed))}
    nearest = min((habit.distance for habit in habits.values()), default=0)
    return {i: habit.picks for i, habit in habits.items() if habit.distance <= nearest + AS_NEAR}


def preferred(order: Sequence[int], scores: Sequence[float], leaning: Mapping[int, Leaning]) -> dict[int, float]:
    """Reorder the tools of `order`, which is best first, and give their new scores.

    Movable tools trade places among themselves. So a tool that is new, or that nobody needed yet, stays where it was.
    """
    lifted = {i: scores[i] + leaning[i].lift for i in order if i in leaning and leaning[i].movable}
    movers = iter(sorted(lifted, key=lifted.__getitem__, reverse=True))
    moved = [next(movers) if i in lifted else i for i in order]
    best = order[:KEPT]
    if any(i not in moved[:SHOWN] for i in best):
        five = {*best, *[i for i in moved if i not in best][: SHOWN - KEPT]}
        moved = [i for i in moved if i in five] + [i for i in moved if i not in five]
    ceiling, result = math.inf, {}
    for i in moved:  # a lift counts only as far as it could move the tool
        ceiling = min(lifted.get(i, scores[i]), ceiling)
        result[i] = ceiling + leaning[i].habit if i in leaning else ceiling
    return dict(sorted(result.items(), key=lambda entry: -entry[1]))


def borne_out(shown: Sequence[Preference], scores: Sequence[float], picked: int, query: Array) -> int:
    """Return 1 if the offsets would have put the pick first and meaning didn't, -1 for the reverse, or else 0."""
    order = sorted(range(len(shown)), key=scores.__getitem__, reverse=True)
    first = next(iter(preferred(order, scores, dict(enumerate(_lifts(shown, query, 1.0))))))
    if first == order[0] or picked not in (first, order[0]):
        return 0
    if picked == order[0]:
        return -1
    habit = shown[picked].habit(simhash(query))
    seen_before = habit is not None and habit.distance <= AS_NEAR  # which proves nothing of new queries
    return 0 if seen_before else 1


def after_pick(
    shown: Sequence[Preference], scores: Sequence[float], picked: int, query: Array, picks: Picks
) -> list[Preference]:
    """Take one step of softmax regression. `scores` are the shown tools' own, before any preference."""
    logits = (np.array(scores) + np.array([preference.offset for preference in shown]) @ query) / TEMPERATURE
    logits[picked] -= MARGIN
    chances = np.exp(logits - logits.max())
    errors = (np.arange(len(shown)) == picked) - chances / chances.sum()
    overrode = picked > 0
    if overrode:
        errors[0], errors[picked] = min(errors[0], -LEAST_OVERRIDE), max(errors[picked], LEAST_OVERRIDE)
    hashed, direction, trust, after = simhash(query), query - picks.mean, picks.trust, []
    for place, (preference, error) in enumerate(zip(shown, errors.tolist(), strict=True)):
        if trust and abs(error) >= LEAST_ERROR:
            squares = min(preference.squares + (trust * error) ** 2, MOST_SQUARES)
            offset = preference.offset + STEP * trust * error / math.sqrt(squares + DAMPING) * direction
            offset /= max(1.0, math.sqrt(offset @ offset) / LONGEST_OFFSET)
            preference = replace(preference, offset=offset, squares=squares)
        if place != picked:
            preference = preference.passed_over(hashed)
        elif overrode or preference.habit(hashed) is not None:
            preference = preference.repeating(hashed)
        if place == picked and trust and preference.picks < FEW_PICKS:
            preference = replace(preference, picks=preference.picks + 1)
        after.append(preference)
    return after


def simhash(query: Array) -> int:
    """Hash a query by its side of each of some fixed hyperplanes. Similar queries differ in few bits."""
    return int.from_bytes(np.packbits(_planes(len(query)) @ query > 0).tobytes())


@lru_cache(maxsize=4)
def _planes(dimension: int) -> Array:
    # SimHashes are stored, and RandomState is the generator whose stream numpy never changes.
    return np.random.RandomState(0).standard_normal((SIMHASH_BITS, dimension)).astype(np.float32)


def _packed(vector: Array) -> bytes:
    return vector.astype("<f2").tobytes()


def _unpacked(value: bytes) -> Array:
    return np.frombuffer(value, "<f2").astype(np.float32)
