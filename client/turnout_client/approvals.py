"""Decisions that wait for a person. Each function here is a method of both clients."""

import time

from turnout_client.errors import TurnoutError, Unavailable
from turnout_client.exchange import Channel, Flow, exchange
from turnout_client.operations import _segment
from turnout_client.replies import Approvals, Decision

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 2.0


def approvals(channel: Channel) -> Flow[list[Decision]]:
    """The decisions that wait for a person, oldest first."""
    listed = yield from exchange(channel, "GET", "/approvals", None, Approvals, idempotent=True)
    return listed.approvals


def answer(channel: Channel, decision_id: str, approve: bool, *, note: str | None = None) -> Flow[Decision]:
    """Approve or deny a decision that waits. The agent reads the note.

    On a server without tokens, give the client the approver's key as its `token`.
    """
    path = f"/decisions/{_segment(decision_id)}/approval"
    # Not idempotent: a decision is answered once, so a second attempt would be told that it is too late.
    return exchange(channel, "POST", path, {"approve": approve, "note": note}, Decision, idempotent=False)


def decision(channel: Channel, decision_id: str) -> Flow[Decision]:
    """A decision of the last day, as it stands now."""
    return exchange(channel, "GET", f"/decisions/{_segment(decision_id)}", None, Decision, idempotent=True)


def wait_for_approval(channel: Channel, decision_id: str, *, timeout_s: float = 3600.0) -> Flow[Decision]:
    """The decision once its `approval` is no longer `waiting`, or as it is after `timeout_s`.

    If it is `approved`, send the action again with `approval=decision_id`. The wait outlasts a restart of the server.
    """
    deadline, pause_s = time.monotonic() + timeout_s, _FIRST_PAUSE_S
    while True:
        try:
            now = yield from decision(channel, decision_id)
            if now.approval != "waiting" or time.monotonic() >= deadline:
                return now
        except TurnoutError as error:
            if not (isinstance(error, Unavailable) or error.status == 429) or time.monotonic() >= deadline:
                raise
        yield max(0.0, min(pause_s, deadline - time.monotonic()))
        pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
