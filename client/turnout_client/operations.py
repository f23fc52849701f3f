"""Turnout's HTTP API. Each function here is a method of both clients."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any
from urllib.parse import quote

from turnout_client.errors import Unavailable
from turnout_client.exchange import Channel, Flow, as_json, exchange
from turnout_client.functions import definition_of
from turnout_client.replies import (
    Action,
    Batch,
    Catalog,
    Decision,
    Format,
    LeaseOutcome,
    Outcome,
    Receipt,
    Reply,
    Route,
    System,
    Tool,
)


def route(
    channel: Channel,
    query: str,
    *,
    context: Iterable[Any] = (),
    steps: Iterable[str] = (),
    k: int = 5,
    sources: Iterable[str] = (),
    tags: Iterable[str] = (),
    exclude: Iterable[str] = (),
    read_only: bool = False,
    include: Iterable[str] = (),
    min_relevance: float | None = None,
    format: Format | None = None,
    explain: bool = False,
    preview: bool = False,
    team: str | None = None,
) -> Flow[Route]:
    """The `k` best tools for a query, among those that work.

    `context` is the conversation before the query: a list of messages, as OpenAI's or Anthropic's API takes it.
    `steps` are up to 8 parts of one task, each of which gets its best tool.
    A `preview` only ranks, and takes no feedback. `team` is for an operator's token without one.
    """
    if isinstance(context, str | Mapping):
        raise TypeError('context must be a list of messages, such as [{"role": "user", "content": "..."}]')
    filters = {"sources": _list(sources), "tags": _list(tags), "exclude": _list(exclude), "read_only": read_only}
    body = {"query": query, "k": k, "filters": filters, "include": _list(include)}
    options = {"min_relevance": min_relevance, "format": format, "explain": explain, "preview": preview or None}
    body |= {name: given for name, given in (("context", list(context)), ("steps", _list(steps))) if given}
    # Not idempotent: each route is stored, and may take the one probe that a failing tool gets.
    return exchange(channel, "POST", _of_team("/route", team), body | options, Route, idempotent=False)


def feedback(
    channel: Channel,
    route_id: str,
    tool: str,
    outcome: Outcome,
    *,
    call_id: str | None = None,
    latency_ms: float | None = None,
    retry_after_s: float | None = None,
    output: Any = None,
    message: str | None = None,
    arguments: Mapping[str, Any] | None = None,
    team: str | None = None,
) -> Flow[Receipt]:
    """Report how a call went. Unlike `call`, this raises if the report can't be made.

    `message` is a `rejected` call's answer. From it, and the call's `arguments`, the server may see an outage.
    """
    body = {"route_id": route_id, "tool": tool, "outcome": outcome, "call_id": call_id}
    details = {"latency_ms": latency_ms, "retry_after_s": retry_after_s, "output": output}
    details |= {"message": message, "arguments": None if arguments is None else dict(arguments)}
    return exchange(channel, "POST", _of_team("/feedback", team), body | details, Receipt, idempotent=True)


def admit(
    channel: Channel,
    system: str,
    tool: str,
    arguments: Mapping[str, Any],
    *,
    dry_run: bool = False,
    request_id: str | None = None,
    expected_version: int | None = None,
    execute: bool = False,
    approval: str | None = None,
    runner: str | None = None,
) -> Flow[Decision]:
    """Ask the gate. Unless it is a dry run, an admission takes the system's lease until `end_lease`.

    On a database it is a dry run, unless it has `execute`: then the gate commits what it admits. `approval` is the id
    of the decision on this action that a person approved. Without a `request_id`, a write that was committed in the
    last minute is refused as `repeated`. A retry under another `runner` is refused, so that one worker runs the action.
    """
    unless_repeated = execute and not request_id
    request_id = request_id or uuid.uuid4().hex  # makes a retry get the first decision
    body = {
        "system": system,
        "action": {"tool": tool, "arguments": dict(arguments)},
        "dry_run": dry_run,
        "request_id": request_id,
        "expected_version": expected_version,
        "execute": execute or None,
        "approval": approval,
        "unless_repeated": unless_repeated or None,
        "exact_numbers": True,
        "runner": runner,
    }
    try:
        decision = yield from exchange(channel, "POST", "/admit", body, Decision, idempotent=True)
    except Unavailable as error:
        if execute and not dry_run:
            error.args = (f"{error}; it may have been committed: send it again with request_id={request_id!r}",)
        raise
    return decision.model_copy(update={"request_id": request_id}) if execute else decision


def admit_batch(channel: Channel, system: str, actions: Iterable[Action | Mapping[str, Any]]) -> Flow[list[Decision]]:
    """Dry-run each action on one snapshot. Each decision has its `advantage` within the group."""
    body = {"system": system, "actions": [dict(action) for action in actions]}
    batch = yield from exchange(channel, "POST", "/admit/batch", body, Batch, idempotent=True)
    return batch.decisions


def end_lease(channel: Channel, decision_id: str, outcome: LeaseOutcome) -> Flow[None]:
    """Say whether an admitted action was run."""
    path = f"/decisions/{_segment(decision_id)}/outcome"
    yield from exchange(channel, "POST", path, {"outcome": outcome}, Reply, idempotent=True)


def system(channel: Channel, name: str) -> Flow[System]:
    """A system's snapshot and violations."""
    return exchange(channel, "GET", f"/systems/{_segment(name)}", None, System, idempotent=True)


def put_state(channel: Channel, name: str, state: Any, *, observed_at: datetime | None = None) -> Flow[System]:
    """Send telemetry. A time without a zone is local."""
    body = {"state": state, "observed_at": observed_at and observed_at.astimezone()}
    # Not idempotent: sent again, an observation would pass for a newer one.
    return exchange(channel, "PUT", f"/systems/{_segment(name)}/state", body, System, idempotent=False)


def put_catalog(
    channel: Channel, name: str, tools: bytes | Iterable[Any], *, timeout_s: float = 600.0
) -> Flow[Catalog]:
    """Replace a catalog with a file's bytes, or a list of functions and of definitions in any format.

    Returns once its tools can be routed to.
    """
    if isinstance(tools, str):
        raise TypeError("tools must be a file's bytes or a list of definitions, not a string")
    if not isinstance(tools, bytes | dict):
        tools = [definition_of(tool) if callable(tool) else tool for tool in tools]
    body = tools if isinstance(tools, bytes) else as_json(tools)
    path = f"/catalogs/{_segment(name)}"
    return exchange(replace(channel, timeout_s=timeout_s), "PUT", path, body, Catalog, idempotent=True)


def tool(channel: Channel, id: str, *, team: str | None = None) -> Flow[Tool]:
    """One tool, with its health."""
    return exchange(channel, "GET", _of_team(f"/tools/{_segment(id)}", team), None, Tool, idempotent=True)


def delete_catalog(channel: Channel, name: str) -> Flow[None]:
    """Remove a catalog and its tools."""
    yield from exchange(channel, "DELETE", f"/catalogs/{_segment(name)}", None, Reply, idempotent=True)


def _list(items: Iterable[str]) -> list[str]:
    """A lone string has the right type, and would be taken for its letters."""
    return [items] if isinstance(items, str) else list(items)


def _of_team(path: str, team: str | None) -> str:
    return path if team is None else f"{path}?team={quote(team, safe='')}"


def _segment(name: str) -> str:
    return quote(name, safe="").replace(".", "%2E")
