"""Checks values against users' schemas, in bounded time.

A pattern or a few references can make one check take years, and a thread can't be stopped. So only what is sure to be
quick is checked on the event loop; the rest goes to worker processes that end themselves at the limit.
"""

import asyncio
import atexit
import contextlib
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import orjson

from turnout.errors import Invalid, Unavailable
from turnout.schemas import validation
from turnout.schemas.validation import TIME_LIMIT_S, CompiledSchema, Finding, checker
from turnout.schemas.values import portable

__all__ = ["BrokenSchema", "CheckTooCostly", "Uncheckable", "violation"]

_WORKERS = 4
_WAIT_S = 5.0  # for a free worker and its answer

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
    """One sentence on how `value` breaks `schema`, which doesn't quote the value; or None if it fits.

    A `$ref` to another document is never fetched, and accepts anything. Raises `Uncheckable`; `Invalid` for a value
    that is nested too deeply; and `Unavailable` if other checks keep every worker busy.
    """
    schema_json, value_json = _json(schema), _json(value)
    if _is_quick(schema_json, value_json):
        compiled = checker(schema_json)
        # Explaining a violation costs much more than finding it, so that is left to a worker.
        if isinstance(compiled, CompiledSchema) and compiled.accepts(orjson.loads(value_json)):
            return None
    try:
        async with asyncio.timeout(_WAIT_S):
            finding = await asyncio.wrap_future(_threads.submit(_ask, schema_json, value_json))
    except TimeoutError:
        raise Unavailable(f"no schema check could be finished within the limit of {_WAIT_S:g} s") from None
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


class _Worker:
    """Ends when its standard input does, so also when this process is killed."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", validation.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the parent, which may have requests to finish
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, schema: bytes, value: bytes) -> bytes:
        """The line that it answers, or nothing if it died."""
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.writelines((schema, b"\n", value, b"\n"))
            self._process.stdin.flush()
        return self._process.stdout.readline()

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError), self._process:
            self._process.kill()


_threads = ThreadPoolExecutor(_WORKERS, thread_name_prefix="schema")
_idle: list[_Worker] = []  # a stack, so that one worker serves unless checks overlap


def _ask(schema: bytes, value: bytes) -> Finding:
    worker = _take()
    if not (answer := worker.ask(schema, value)):
        worker.close()
        raise CheckTooCostly(f"checking against the schema was stopped at the limit of {TIME_LIMIT_S:g} s and 2 GiB")
    _idle.append(worker)
    finding: Finding = orjson.loads(answer)
    return finding


def _take() -> _Worker:
    with contextlib.suppress(IndexError):
        while not (worker := _idle.pop()).alive:
            worker.close()
        return worker
    return _Worker()


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()
