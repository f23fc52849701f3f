"""Checks values against users' schemas, in bounded time.

A pattern or a few references can make one check take years, and a thread can't be stopped. So only what is sure to be
quick is checked on the event loop; the rest goes to worker processes that end themselves at the limit.
"""

import asyncio
import re
from functools import partial
from typing import Any

import anyio
import orjson
from anyio.lowlevel import RunVar

from turnout.errors import Invalid, Unavailable
from turnout.schemas import validation
from turnout.schemas.validation import TIME_LIMIT_S, CompiledSchema, Finding, checker
from turnout.schemas.values import portable
from turnout_base.children import Child, ChildError, ChildPool

__all__ = ["BrokenSchema", "CheckTooCostly", "Uncheckable", "violation"]

_WORKERS = 4  # for each event loop
_WAIT_S = 5.0  # for a free worker, and again for its answer

# Without these keywords, each part of the schema meets each part of the value once at most, and briefly.
# multipleOf is here for its exact fractions.
_COSTLY = re.compile(rb'"(?:pattern":"|patternProperties"|multipleOf"|unevaluated|\$(?:ref|dynamicRef|recursiveRef)")')
_QUICK_OBJECTS = 64  # in the schema: compiling takes time for each
_QUICK_SCHEMA = 2**14  # bytes
_QUICK_PRODUCT = 2**22  # the schema's bytes times the value's


class Uncheckable(Invalid):
    """Nobody knows whether the value fits."""


class BrokenSchema(Uncheckable):
    """The schema itself is not valid."""


class CheckTooCostly(Uncheckable):
    """The check was stopped at the limit."""


async def violation(schema: Any, value: Any) -> str | None:
    """Say in one sentence how `value` breaks `schema`, without quoting the value. Returns None if it fits.

    A `$ref` to another document is never fetched, and accepts anything. Raises `Uncheckable`; `Invalid` for a value
    that is nested too deeply; and `Unavailable` if other checks keep every worker busy.
    """
    schema_json, value_json = _json(schema), _json(value)
    if _is_quick(schema_json, value_json):
        compiled = checker(schema_json)
        # Explaining a violation costs much more than finding it, so that is left to a worker.
        if isinstance(compiled, CompiledSchema) and compiled.accepts(orjson.loads(value_json)):
            return None
    finding = await _ask_a_worker(schema_json, value_json)
    if "broken" in finding:
        raise BrokenSchema(f"the schema itself is not valid: {finding['broken']}")
    return finding.get("violation")


def _json(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return orjson.dumps(portable(value))


def _is_quick(schema: bytes, value: bytes) -> bool:
    small = len(schema) <= _QUICK_SCHEMA and len(schema) * len(value) <= _QUICK_PRODUCT
    return small and schema.count(b"{") <= _QUICK_OBJECTS and not _COSTLY.search(schema)


_pool = ChildPool(partial(Child, f"{validation.__name__}:serve"))
_room: RunVar[anyio.Semaphore] = RunVar("room for schema checks")


async def _ask_a_worker(schema: bytes, value: bytes) -> Finding:
    if not (room := _room.get(None)):
        _room.set(room := anyio.Semaphore(_WORKERS, fast_acquire=True))
    try:
        async with asyncio.timeout(_WAIT_S) as waiting, room:
            waiting.reschedule(None)  # a worker's first start may take longer
            async with _pool.borrow() as worker:
                return await _ask(worker, schema, value)
    except TimeoutError:
        raise Unavailable(f"no schema check could be finished within the limit of {_WAIT_S:g} s") from None
    except ChildError as error:
        raise Unavailable(f"the process that checks schemas {error}") from None


async def _ask(worker: Child, schema: bytes, value: bytes) -> Finding:
    worker.send((schema, value))
    try:
        finding: Finding = await worker.receive(_WAIT_S)
    except ChildError:
        limits = f"{TIME_LIMIT_S:g} s and 2 GiB"
        raise CheckTooCostly(f"checking against the schema was stopped at the limit of {limits}") from None
    return finding
