"""An undo, from its first attempt to its commit. It is judged as any action is, but a person can overrule a refusal."""

import re
from collections.abc import Callable
from typing import Any

from turnout_gate.checking.checker import Check
from turnout_gate.checking.in_place_checker import InPlaceChecker
from turnout_gate.live.decision import Entry, FirstUse, KeptCommit, ProposedAction
from turnout_gate.live.encoding import decode
from turnout_gate.live.execution import Execution
from turnout_gate.live.records import undone_key
from turnout_gate.protocol.errors import RowsChanged
from turnout_gate.protocol.in_place import Attempt, Change


class Undoing(Execution):
    def __init__(
        self,
        commit: KeptCommit,
        by_person: bool,
        checker: InPlaceChecker,
        proposal: ProposedAction,
        approval: Entry | None,
        clock: Callable[[], float],
        **options: Any,
    ) -> None:
        super().__init__(checker, proposal, approval, clock, **options)
        self._undone, self._by_person = commit, by_person
        self._keys = [undone_key(commit.decision_id)]  # one receipt for all callers, so that it is done once

    @property
    def how_to_find_out(self) -> str:
        return "the gate can't tell whether this was committed; ask for the undo again to find out"

    def _earlier_commit(self, attempt: Attempt) -> FirstUse | None:
        receipt = attempt.recall(self._keys[0])
        return decode(FirstUse, receipt.encode()) if receipt else None

    def _check(self, attempt: Attempt) -> Check:
        """Put the rows back and judge that. What would refuse another action is noted as an objection."""
        undo, steps, action = self._checker.system.undo, self._undone.steps, self._proposal.action
        assert undo and steps
        change = Change({})

        def revert() -> Change:
            nonlocal change
            change = undo.revert(attempt, steps)
            return change

        try:
            check = self._checker.judge(attempt, action, revert, most_rows=None)
        except RowsChanged as error:
            return Check("error", "conflict", str(error))
        if check.verdict == "error":
            return check
        concerns = attempt.concerns(change, eased=()) if check.worsened else check.concerns
        self._worse = {branch: (check.after or {}).get(branch, 0.0) for branch in check.worsened}
        self._worse_in_words = check.reason if check.worsened else None
        self._rules_object = [reason for reason in (concerns.forbidden, concerns.asked) if reason]
        if check.admitted:
            return check
        reason = f"a person approved it, although {self._objections()}"
        return check._replace(verdict="pass", code=None, reason=reason, reward=None, applied=action, change=change)

    def _why_ask(self, attempt: Attempt, check: Check) -> str | None:
        """Skip the default questions about counts and values: the rows get only values that they have had."""
        assert check.change
        reasons = [self._objections(), self._touches_refused_rows(check.change), self._proposal.ask]
        return "; ".join(filter(None, reasons)) or None

    def _not_approved(self, change: Change) -> str | None:
        """The rows are those that the person saw, or this would be a conflict. What they break may have grown."""
        assert self._approval
        seen = self._approval.decision
        grown = any(severity > (seen.after or {}).get(branch, 0.0) for branch, severity in self._worse.items())
        if grown or any(_without_keys(reason) not in _without_keys(seen.reason) for reason in self._rules_object):
            return f"since it was approved, {self._objections()}"
        return None

    def _for_good(self, check: Check) -> str | None:
        return None

    def _objections(self) -> str:
        return "; ".join(filter(None, [self._worse_in_words, *self._rules_object]))


def _without_keys(reason: str) -> str:
    """Drop each "(id 7)", since a row that a trigger adds to an append-only table has another key in each try."""
    return re.sub(r" \(.*?\)", "", reason)
