"""Tells a tool's "no" to one call from a back end that is down. `isError` and an exit status each cover both."""

import re
from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any

from cachetools import LRUCache

from turnout_bandit import Outcome

MAX_MESSAGE = 2000  # characters that are read
MAX_TRACE = 50_000  # characters that are read of a stack trace, whose cause comes last
MAX_VALUES = 200  # of a call's arguments
# Different calls in a row that get the very same answer, after which their arguments can't be its cause. A masked
# answer needs more: the MCP SDK gives one and the same for every exception, that of a mistyped path too.
UNMOVED, UNMOVED_MASKED = 10, 30

_SERVICE = r"(?:back[- ]?end|service|server|upstream|database|db|api|host|daemon|cluster|gateway|network)"
_DOWN = re.compile(
    rf"\b{_SERVICE}[ _](?:(?:is|was|seems|appears|to be|currently|temporarily) )*"
    r"(?:down|unavailable|unreachable|offline|overloaded|not (?:available|reachable|responding|running))\b"
    r"|connection[ _]?(?:was |has been )?refused|econnrefused|too many connections|temporarily unavailable"
    r"|(?:under|down for) maintenance|no healthy upstream"
)
_UNREACHED = re.compile(  # an outage, unless the caller chose the address
    r"\bconnection (?:was |has been |is )?(?:reset|closed|lost|failed|failure|aborted|terminated|error)"
    r"|\b(?:cannot|can't|could not|couldn't|unable to|failed to) (?:connect|reach|establish|resolve host)"
    r"|\b(?:connect|connection|request|read|upstream) timed out"
    r"|\be(?:connreset|timedout|hostunreach|netunreach|notfound|ai_again)\b|\bconnect(?:ion)?error\b"
    r"|connection attempts failed|fetch failed|socket hang up|no route to host|name or service not known"
    r"|failure in name resolution|internal server error|bad gateway|gateway time-?out"
    r"|\b(?:http|status|status code|error)[ :=]*50[0234]\b"
)
_MISTAKE = re.compile(
    r"not found|no such|not exist|n't exist|unknown (?!error)|invalid|denied|not allowed|not permitted|forbidden"
    r"|unauthori[sz]ed|already|required|must |\bexpected|missing|not a |not find|n't find|no (?:match|result)"
    r"|not resolve|outside|syntax|malformed|unsupported|insufficient|conflict|too (?:long|large)|\b(?:file|directory)\b"
)
_MASKED = re.compile(r"\W*(?:error(?: (?:executing|calling) tool \S+)?|failed|it exited with status \d+)\W*")
# A stack trace's frames quote the tool's own files and code, which say nothing of this call.
_TRACE = re.compile(r"Traceback \(most recent call last\):|^ {4}at \S", re.MULTILINE)
_FRAME = re.compile(r"^ {2}.*\n?", re.MULTILINE)
_NO_PROGRAM = re.compile(r"it exited with status 12[67]\b")  # as a shell says it
_QUOTED = re.compile(r"""(?<!\w)(['"`]).*?\1""")
_COUNTER = re.compile(r"\b[a-f]*\d\w*")  # a time or a request's id, which differs in every answer
_HOST = re.compile(r"://([^\s/?#'\"]+)")
_HOST_KEYS = frozenset({"url", "uri", "host", "hostname", "endpoint", "domain", "port"})


class Rejections:
    """Spots outages among rejections. It keeps hashes, in this process, and no message or argument."""

    def __init__(self) -> None:
        self._runs: LRUCache[Hashable, tuple[int, set[int]]] = LRUCache(10_000)

    def is_outage(self, tool: Hashable, outcome: Outcome, message: str | None, arguments: Any = None) -> bool:
        """Whether this is a rejection that is the fault of the tool's back end. In doubt it is the caller's."""
        if outcome == "success":
            self._runs.pop(tool, None)
        if outcome != "rejected" or not message:
            return False
        if crashed := bool(_TRACE.search(message, 0, MAX_TRACE)):
            message = _FRAME.sub("", message[:MAX_TRACE])
        message, values = message[:MAX_MESSAGE].casefold(), tuple(islice(_values(arguments), MAX_VALUES))
        if _says_outage(message, values):
            return True
        # It may miss a thing of its own, such as a config file or a program, which the caller never named.
        may_be_its_own = (crashed and _QUOTED.search(message)) or _NO_PROGRAM.match(message)
        if _speaks_of(message, values) or (_MISTAKE.search(message) and not may_be_its_own):
            self._runs.pop(tool, None)
            return False
        answer, needed = hash(_COUNTER.sub("", message)), UNMOVED_MASKED if _MASKED.fullmatch(message) else UNMOVED
        last, calls = self._runs.get(tool) or (answer, set())
        if last != answer:
            calls = set()
        if len(calls) < needed:
            calls.add(hash(values))
        self._runs[tool] = answer, calls
        return len(calls) >= needed


def _says_outage(message: str, values: tuple[tuple[str, str], ...]) -> bool:
    hosts = [host for key, value in values for host in _HOST.findall(value) or [value] * (key in _HOST_KEYS)]
    if any(host in message for host in hosts):
        return False
    if _MISTAKE.search(unquoted := _QUOTED.sub("", message)):  # a file may well be called "connection refused.txt"
        message = unquoted
    for _, value in values:
        if _DOWN.search(value) or _UNREACHED.search(value):
            message = message.replace(value, "")
    return bool(_DOWN.search(message) or (not hosts and _UNREACHED.search(message)))


def _speaks_of(message: str, values: tuple[tuple[str, str], ...]) -> bool:
    """Whether it quotes an argument, or names one."""
    words = set(re.findall(r"\w+", message))
    return any(key in words or (len(value) > 2 and value in message) for key, value in values)


def _values(arguments: Any) -> Iterator[tuple[str, str]]:
    """Yield each plain value, with the key nearest to it."""
    waiting = [("", arguments)]
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, dict):
            waiting += [(str(name).casefold(), inner) for name, inner in value.items()]
        elif isinstance(value, list):
            waiting += [(key, inner) for inner in value[:MAX_VALUES]]
        elif value is not None and (text := str(value)[:MAX_MESSAGE].casefold().strip()):
            yield key, text
