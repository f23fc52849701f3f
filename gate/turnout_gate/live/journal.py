"""Write a decision down: in the log, under its id and its `request_id`, and in the queue if it waits for a person."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from turnout_gate.checking.checker import Check
from turnout_gate.live.decision import Asked, Decision, Entry, Proposal, Queue, Request, Review
from turnout_gate.live.records import (
    QUEUE,
    Transaction,
    action_digest,
    asked_key,
    decision_key,
    keys_to_read,
    ownerless_request_key,
    request_key,
)
from turnout_gate.protocol.errors import Conflict
from turnout_gate.protocol.simulator import Json

KEEP_S = 86_400.0  # request ids, decisions by their id, and outcomes after their lease
MOST_WAITING = 200  # for each owner, so that an agent in a loop can't bury the others' requests
UNSETTLED = ("busy", "stale", "fault", "not_approved", "repeated")  # these use up no request id


@dataclass(frozen=True)
class Journal:
    clock: Callable[[], float]
    log_size: int
    approval_s: float

    async def first(self, change: Transaction, proposal: Proposal) -> Decision | None:
        """The decision that its `request_id` already has."""
        if proposal.request_id is None:
            return None
        for key in (*keys_to_read(request_key, proposal), ownerless_request_key(proposal)):
            if (first := await change.read(Request, key)) and proposal.is_of(first.team):
                break
        else:
            return None
        if self.clock() - first.decided_at >= KEEP_S:
            return None
        decision = replay(first, proposal)
        if decision.verdict != "needs_approval":
            return decision
        if proposal.approval is not None:
            return None  # the same request goes on, now with its approval
        entry = await Transaction(change.storage).read(Entry, decision_key(decision.decision_id))
        return replace(decision, approval=entry.at(self.clock()).decision.approval if entry else "expired")

    async def write(
        self, change: Transaction, proposal: Proposal, decision: Decision, sample: Json | None = None
    ) -> Entry:
        """The entry's decision is the one to answer with."""
        now, review = self.clock(), None
        if decision.verdict == "needs_approval" and proposal.dry_run:
            decision = replace(decision, reason=f"{decision.reason}; this was a dry run, so nobody has been asked")
        elif decision.verdict == "needs_approval":
            review = Review(now + self.approval_s, sample)
            if not await self._enqueue(change, proposal, decision.decision_id, review.expires_at):
                reason = f"{MOST_WAITING} of this caller's actions already wait for a person; try again later"
                decision, review = Decision.of(Check("error", "busy", reason), decision.version, False), None
        entry = Entry(
            proposal.system, proposal.action, now, decision, owner=proposal.owner, review=review, team=proposal.team
        ).at(now)
        decision = entry.decision
        # The log is long, and read by every operator: rows stay out of it.
        kept = entry if decision.result is None else replace(entry, decision=replace(decision, result=None))
        change.log(replace(kept, review=None, action=proposal.logged or kept.action), self.log_size)
        if not proposal.dry_run:
            self.keep(change, kept)
        if proposal.request_id is not None and decision.code not in UNSETTLED:
            request = Request(action_digest(proposal.action), now, decision, proposal.runner, proposal.team)
            change.write(request_key(proposal), request, KEEP_S)
        return entry

    def keep(self, change: Transaction, entry: Entry) -> None:
        change.write(decision_key(entry.decision.decision_id), entry, KEEP_S + (self.approval_s if entry.review else 0))

    async def queue(self, change: Transaction) -> list[tuple[str, str | None, float]]:
        queue, now = await change.read(Queue, QUEUE), self.clock()
        return [(each, owner, until) for each, owner, until in (queue.waiting if queue else ()) if now < until]

    async def _enqueue(self, change: Transaction, proposal: Proposal, decision_id: str, until: float) -> bool:
        waiting = await self.queue(change)
        if sum(owner == proposal.owner for _, owner, _ in waiting) >= MOST_WAITING:
            return False
        change.write(QUEUE, Queue([*waiting, (decision_id, proposal.owner, until)]))
        change.write(asked_key(proposal), Asked(decision_id), 2 * self.approval_s)  # the wait, then the approval
        return True


def replay(first: Request, proposal: Proposal) -> Decision:
    if first.action_digest != action_digest(proposal.action):
        raise Conflict("request_id was already used for a different action")
    if proposal.runner not in (None, first.runner) and first.decision.admitted and not first.decision.executed:
        reason = "this request_id was already admitted, and whoever asked first runs it"
        return Decision.of(Check("error", "busy", reason), first.decision.version, False)
    return replace(first.decision, replayed=True)
