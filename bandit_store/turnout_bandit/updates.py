"""Changes to several records: read them, work out the new values, and write those if nobody else was first.

On most stores that is one swap. A store in shards swaps only the keys of one subject (a route, a tool, a source) at a
time, so there a change is made in parts.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from turnout_bandit.learning import records
from turnout_bandit.learning.changes import Values
from turnout_bandit.stores.contract import too_busy
from turnout_bandit.teams import TeamStore, subject_of
from turnout_base.attempts import Attempts


class Once(NamedTuple):
    """Names a change, so that it can be asked for again after it was cut off between two parts.

    Each part is written with a mark, and is not written again. The part of the first key goes first, and its mark keeps
    that record's first line as it was. The part of `last` goes last. So a second try reads in both what the first did.
    """

    name: str
    last: str
    ttl_s: float


async def swap_in_parts(store: TeamStore, expect: Mapping[str, int], put: Values, ttl_s: Mapping[str, float]) -> bool:
    """In the order of `put`, as far as the first part that someone else has changed."""
    for keys in _parts(store, put).values():
        versions = {key: expect[key] for key in keys if key in expect}
        if not await store.swap(versions, {key: put[key] for key in keys}, ttl_s):
            return False
    return True


async def update(
    store: TeamStore,
    keys: Sequence[str],
    change: Callable[[Values], Values],
    ttl_s: Mapping[str, float],
    once: Once | None = None,
) -> bool:
    """False if there was nothing to write, or it has all been written. `change` may be called several times."""
    read = _parts(store, keys)
    first, last = next(iter(read)), once and _subject(store, once.last)
    marks = {part: f"{records.MARK}{once.name}:{part}" for part in read} if once and store.sharded else {}
    lifetimes = {**ttl_s, **dict.fromkeys(marks.values(), once.ttl_s)} if once else ttl_s
    found: dict[str, tuple[int, bytes | None]] = {}
    done: set[str] = set()

    async def write(part: str, put: dict[str, bytes | None]) -> bool:
        if mark := marks.get(part):
            put[mark] = (found[keys[0]][1] or b"").partition(b"\n")[0] if part == first else b""
        expect = {key: found[key][0] for key in put if key in found and not key.startswith(records.AVERAGES)}
        if written := await store.swap(expect, put, {key: lifetimes.get(key, records.IDLE_TTL_S) for key in put}):
            done.add(part)
        return written

    async for _ in Attempts(too_busy):
        # A part that is written stays as it was read, so that the rest is worked out as if all went at once.
        wanted = [key for part, some in read.items() if part not in done for key in some]
        wanted += [mark for part, mark in marks.items() if part not in done]
        found.update(zip(wanted, await store.get(wanted), strict=True))
        values = {key: found[key][1] for key in keys}
        done.update(part for part, mark in marks.items() if found[mark][0])
        if last in done:
            return False
        if marks and (line := found[marks[first]][1]) and (value := values[keys[0]]):
            values[keys[0]] = line + b"\n" + value.partition(b"\n")[2]
        if not (put := change(values)):
            return False
        left = {part: {key: put[key] for key in some} for part, some in _parts(store, put).items() if part not in done}
        for step in _steps(left, first, last):
            if not await _all([write(part, left[part]) for part in step]):
                break
        else:
            break
    return True


def _subject(store: TeamStore, key: str) -> str:
    return subject_of(key) if store.sharded else ""


def _parts(store: TeamStore, keys: Iterable[str]) -> dict[str, list[str]]:
    if not store.sharded:
        return {"": [*keys]}
    parts = defaultdict(list)
    for key in keys:
        parts[subject_of(key)].append(key)
    return parts


def _steps(parts: Iterable[str], first: str, last: str | None) -> list[list[str]]:
    steps: list[list[str]] = [[], [], []]
    for part in parts:
        steps[0 if part == first else 2 if part == last else 1].append(part)
    return [step for step in steps if step]


async def _all(writes: Sequence[Awaitable[bool]]) -> bool:
    """Side by side. An error is raised only once all have ended."""
    if len(writes) == 1:
        return await writes[0]
    results = await asyncio.gather(*writes, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return all(results)
