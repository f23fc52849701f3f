"""The two `with` blocks: what happens on the way in, and on the way out."""

import asyncio
import logging
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

from turnout_client import operations
from turnout_client.errors import Refused, TurnoutError
from turnout_client.exchange import Channel, Flow, as_json
from turnout_client.outcomes import outcome_of, wait_of
from turnout_client.replies import Decision, LeaseOutcome, Outcome, Route

T = TypeVar("T")

log = logging.getLogger("turnout_client")

_REPORT_TIMEOUT_S = 2.0  # the agent waits for its report, and can do without it
_MAX_OUTPUT = 2**19  # bytes; a larger output isn't worth the wait
_MAX_MESSAGE = 2000  # characters; the server reads no more


@dataclass(slots=True)
class Call:
    """One call of a tool. Set a field to tell Turnout more than "it returned" or "it raised"."""

    output: Any = None  # sent, if set, to be checked against the tool's output schema
    outcome: Outcome | None = None
    retry_after_s: float | None = None  # goes with rate_limited
    message: str | None = None  # the tool's own words; goes with rejected, and defaults to the exception's
    arguments: Mapping[str, Any] | None = None  # the call's; sent with the message, if set


@dataclass(slots=True)
class Lease:
    """An admitted action. Run `tool` with these `arguments`: the simulator may have clipped the ones you asked for."""

    tool: str
    arguments: dict[str, Any]
    decision: Decision
    outcome: LeaseOutcome | None = None


@dataclass(frozen=True, slots=True)
class Entered(Generic[T]):
    value: T  # what `as` binds
    leave: Callable[[BaseException | None], Flow[None]]  # never raises an Exception


@dataclass(eq=False)
class Block(AbstractContextManager[T, None]):
    """Runs one flow on the way in, and the flow that it returned on the way out."""

    enter: Callable[[], Flow[Entered[T]]]
    run: Callable[[Flow[Any]], Any]

    def __enter__(self) -> T:
        entered: Entered[T] = self.run(self.enter())
        self._leave = entered.leave
        return entered.value

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.run(self._leave(error))


@dataclass(eq=False)
class AsyncBlock(AbstractAsyncContextManager[T, None]):
    """`Block` for asyncio. A report goes on even if the caller is cancelled, so that no lease is left to run out."""

    enter: Callable[[], Flow[Entered[T]]]
    run: Callable[[Flow[Any]], Awaitable[Any]]
    start: Callable[[Flow[None]], asyncio.Future[None]]  # runs a flow in the background
    wait: bool = True  # for the report, before the block ends

    async def __aenter__(self) -> T:
        entered: Entered[T] = await self.run(self.enter())
        self._leave = entered.leave
        return entered.value

    async def __aexit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        report = self.start(self._leave(error))
        if self.wait:
            await asyncio.shield(report)


def call(
    channel: Channel, route: Route, tool: str | None, *, call_id: str | None = None, team: str | None = None
) -> Flow[Entered[Call]]:
    """A block around a call of one of the route's tools, given by its id or the name in its definition.

    It times the call and reports the outcome. The tool's own exception passes through; a failed report is only logged.
    """
    yield from ()
    if tool is None:  # `route.selected`, when no tool can do the job
        raise TurnoutError(route.note or "this route selected no tool")
    this, started = Call(), time.perf_counter()
    channel = replace(channel, timeout_s=min(channel.timeout_s, _REPORT_TIMEOUT_S))

    def report(error: BaseException | None) -> Flow[None]:
        if route.route_id is None:  # a degraded route learns nothing
            return
        outcome = this.outcome or ("success" if error is None else outcome_of(error))
        wait_s = this.retry_after_s or (None if error is None else wait_of(error))
        send = partial(
            operations.feedback,
            channel,
            route.route_id,
            tool,
            outcome,
            call_id=call_id or uuid.uuid4().hex,
            latency_ms=(time.perf_counter() - started) * 1000,
            retry_after_s=wait_s if outcome == "rate_limited" else None,
            team=team,
        )
        details = {"output": _sendable(this.output)} if outcome == "success" else {}
        if outcome == "rejected" and (said := this.message or error):
            message = str(said)[:_MAX_MESSAGE].encode(errors="replace").decode()
            details = {"message": message, "arguments": _sendable(this.arguments)}
        try:
            yield from send(**details)
        except TurnoutError as refusal:  # the outcome counts without them
            if all(detail is None for detail in details.values()) or refusal.status not in (413, 422):
                raise
            yield from send()

    return Entered(this, lambda error: _quietly(report(error), f"the outcome of {tool!r}"))


def gated(
    channel: Channel,
    system: str,
    tool: str,
    arguments: Mapping[str, Any],
    *,
    request_id: str | None = None,
    expected_version: int | None = None,
    approval: str | None = None,
) -> Flow[Entered[Lease]]:
    """A block that runs only if the gate admits the action, and ends the lease after.

    It raises `Refused` with the reason, or another `TurnoutError` if there is no decision to be had. An exception in
    the block leaves the system stale until its next telemetry, because the action may be half done.
    A `request_id` that another caller holds the lease under is refused as `busy`. A database is always refused.
    """
    decision = yield from operations.admit(
        channel,
        system,
        tool,
        arguments,
        request_id=request_id,
        expected_version=expected_version,
        approval=approval,
        runner=uuid.uuid4().hex if request_id else None,  # tells this call's own retry from another worker's request
    )
    if decision.dry_run:
        raise _refused(decision, "invalid_action", f"{system} takes no lease: use admit(..., execute=True)")
    decision_id = decision.decision_id
    if not decision.admitted or decision.applied is None or decision_id is None:
        raise Refused(decision)
    lease = Lease(decision.applied.tool, dict(decision.applied.arguments), decision)

    def end(error: BaseException | None) -> Flow[None]:
        outcome = lease.outcome or ("executed" if error is None else "unknown")
        if outcome == "not_executed" and decision.lease_expires_at is None:
            outcome = "unknown"  # with no lease, the snapshot has already moved on to a state that never came about
        yield from operations.end_lease(channel, decision_id, outcome)

    return Entered(lease, lambda error: _quietly(end(error), f"the end of the lease on {system!r}"))


def _refused(decision: Decision, code: str, reason: str) -> Refused:
    refusal = {"admitted": False, "verdict": "error", "code": code, "reason": reason, "applied": None, "reward": None}
    return Refused(decision.model_copy(update=refusal))


def _sendable(output: Any) -> Any:
    try:
        return output if len(as_json(output)) <= _MAX_OUTPUT else None
    except (TypeError, ValueError, RecursionError):
        return None


def _quietly(flow: Flow[None], what: str) -> Flow[None]:
    """By now the tool has run. Nothing that goes wrong here may replace its result or its exception."""
    try:
        yield from flow
    except Exception as error:
        log.warning("Could not report %s: %s", what, error)
