"""An operator's part: what the traffic did, and notes on tools."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from turnout_client.exchange import Channel, Flow, exchange
from turnout_client.operations import _list, _segment
from turnout_client.replies import Reply, Tool

Entries = list[dict[str, Any]]


class Report(Reply):
    """What a team's traffic did. `advice` says what to do, each entry with a `finding` and an `action`."""

    advice: Entries
    routes: int
    missed: int
    picks: int
    picked_first: float | None
    days: Entries
    misses: Entries
    overrides: Entries
    failing: Entries
    slowest: Entries
    unused: list[str]


class AuditRecord(Reply):
    """One call of a tool: by whom, when, how it went and how long it took."""

    at: datetime
    who: str | None
    tool: str
    outcome: str
    latency_ms: float
    via: str
    arguments: str | None = None


class _CallPage(Reply):
    calls: list[AuditRecord]
    next_cursor: str | None


class _NoteList(Reply):
    notes: dict[str, dict[str, Any]]


def report(channel: Channel, *, since: str | None = None, team: str | None = None) -> Flow[Report]:
    """What the traffic did, and what to do about it. `since` is a span such as "12h" or "7d", or a date."""
    return exchange(channel, "GET", _asking("/report", since=since, team=team), None, Report, idempotent=True)


def calls(
    channel: Channel, *, since: str | None = None, team: str | None = None, tool: str | None = None, limit: int = 100
) -> Flow[list[AuditRecord]]:
    """The newest audit records, newest first."""
    found: list[AuditRecord] = []
    cursor: str | None = ""
    while cursor is not None and len(found) < limit:
        path = _asking("/calls", since=since, team=team, tool=tool, limit=min(limit - len(found), 1000), cursor=cursor)
        page = yield from exchange(channel, "GET", path, None, _CallPage, idempotent=True)
        found, cursor = found + page.calls, page.next_cursor
    return found


def put_notes(
    channel: Channel,
    id: str,
    *,
    description: str | None = None,
    examples: Iterable[str] = (),
    team: str | None = None,
    timeout_s: float = 600.0,
) -> Flow[Tool]:
    """Replace your own words for a tool: a description in place of its catalog's, and examples beside its own.

    Returns once they are searched. They serve the token's team, or the `team` that it names; with neither, everyone.
    """
    body = {"description": description, "examples": _list(examples) or None}
    path = _asking(f"/tools/{_segment(id)}/notes", team=team)
    return exchange(replace(channel, timeout_s=timeout_s), "PUT", path, body, Tool, idempotent=True)


def delete_notes(channel: Channel, id: str, *, team: str | None = None, timeout_s: float = 600.0) -> Flow[None]:
    """Remove what `put_notes` wrote."""
    path = _asking(f"/tools/{_segment(id)}/notes", team=team)
    yield from exchange(replace(channel, timeout_s=timeout_s), "DELETE", path, None, Reply, idempotent=True)


def notes(channel: Channel, *, team: str | None = None) -> Flow[dict[str, dict[str, Any]]]:
    """All the notes in force for the team, by tool id."""
    listed = yield from exchange(channel, "GET", _asking("/notes", team=team), None, _NoteList, idempotent=True)
    return listed.notes


def _asking(path: str, **parameters: str | int | None) -> str:
    return f"{path}?{urlencode({name: value for name, value in parameters.items() if value})}"
