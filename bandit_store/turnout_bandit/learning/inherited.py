"""The picks that release 4715e67 stored. They never change, and count until their tools are idle. No I/O.

That release kept an offset for each tool, whose product with a query lifts it, and counts of repeated picks by SimHash.
No route can be recovered from those, so they can't be turned into memories.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import orjson

from turnout_bandit.learning.policies import Array

# That release's own constants, which give its records their meaning.
_PROVEN, _FEW_PICKS, _HIGHEST_LIFT, _PASSED_OVER = 10, 2, 0.75, -0.3
_HABIT_LIFT, _BITS, _SAME_QUERY, _AS_NEAR = 0.04, 256, 36, 8


class Preference(NamedTuple):
    offset: Array
    picks: int
    habits: Mapping[int, int]  # picks by a query's SimHash
    instead: Sequence[str]  # far tools that were picked when this one was the best match


@lru_cache(maxsize=4096)
def load_preference(value: bytes) -> Preference:
    head, _, offset = value.partition(b"\n")
    _, picks, habits, instead, *_ = orjson.loads(head)
    counts = {int(query, 16): count for query, count in habits}
    return Preference(np.frombuffer(offset, "<f2").astype(np.float32), picks, counts, instead)


def load_proof(value: bytes) -> float:
    """Read from a team's record how far its offsets count, from 0 to 1."""
    lead: float = orjson.loads(value.partition(b"\n")[0])[2]
    return min(1.0, max(0.0, lead / _PROVEN))


def lifts(query: Array, best: str, preferences: Mapping[str, Preference], proof: float) -> dict[str, float]:
    """Return what each tool's score gains. Offsets don't pass a best match that agents neither took nor passed over."""
    found = _habit_lifts(query, preferences)
    own = preferences.get(best)
    if proof and own and (own.picks >= _FEW_PICKS or own.offset @ query < _PASSED_OVER):
        for tool_id, preference in preferences.items():
            if preference.picks >= _FEW_PICKS and (fit := float(preference.offset @ query)) > 0:
                found[tool_id] = found.get(tool_id, 0.0) + proof * min(fit, _HIGHEST_LIFT)
    return found


def _habit_lifts(query: Array, preferences: Mapping[str, Preference]) -> dict[str, float]:
    hashed = int.from_bytes(np.packbits(_planes(len(query)) @ query > 0).tobytes())
    nearest = {
        tool_id: min(((known ^ hashed).bit_count(), count) for known, count in preference.habits.items())
        for tool_id, preference in preferences.items()
        if preference.habits
    }
    reach = min([_SAME_QUERY, *(bits + _AS_NEAR for bits, _ in nearest.values())])
    return {tool_id: _HABIT_LIFT * count * (count - 1) for tool_id, (bits, count) in nearest.items() if bits <= reach}


@lru_cache(maxsize=4)
def _planes(dimension: int) -> Array:
    return np.random.RandomState(0).standard_normal((_BITS, dimension)).astype(np.float32)
