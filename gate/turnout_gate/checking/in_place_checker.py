"""Try an action on a system in place, and judge it by the same rule as a fork."""

from dataclasses import replace

from turnout_gate.checking import reward
from turnout_gate.checking.checker import Check, Declarations, judge, vector
from turnout_gate.checking.rule import BranchwiseRule, Vector
from turnout_gate.protocol.errors import InvalidAction, InvalidState
from turnout_gate.protocol.in_place import Attempt, Effects, InPlace, total
from turnout_gate.protocol.simulator import Action, Trial

MOST_BRANCHES = 200  # in a decision's vectors: a real database may have thousands of old violations


class InPlaceChecker:
    def __init__(self, system: InPlace) -> None:
        self.system = system
        self._declared = Declarations(system.actions, system.families)
        if unknown := set(system.approve) - set(system.actions):  # it would guard nothing
            raise InvalidState(f"approve: there is no action {min(unknown)!r}; there are {', '.join(system.actions)}")

    def check(self, attempt: Attempt, action: Action) -> Check:
        """Run and judge an action, leaving its changes in the attempt. Of the system's errors, catch InvalidAction."""
        if flaw := self._declared.flaw(action):
            return invalid(flaw)
        before = vector(attempt.violations())
        try:
            effects, result = attempt.apply(action)
        except InvalidAction as error:
            return invalid(str(error))
        most = self.system.max_rows
        if most is not None and total(effects) > most:
            reason = f"it would change {in_words(effects)}, and the limit is {most:,}; narrow it"
            return Check("fail", "too_many_rows", reason, _shown(before, before), reward=reward.WORST, effects=effects)
        after = vector(attempt.violations())
        # No rise is carried over from earlier actions, so none is allowed: small ones would add up without end.
        families = {name: replace(family, resolution=0.0) for name, family in self.system.families.items()}
        check = judge(BranchwiseRule(families, 0.0, before, {}), action, Trial(action.arguments, after, state={}))
        return check._replace(
            before=_shown(before, after),
            after=_shown(after, before),
            worsened=check.worsened[:MOST_BRANCHES],
            effects=effects,
            result=result if check.admitted else None,
        )

    def why_ask(self, action: Action, effects: Effects) -> str | None:
        """Say why a person must see an action that the rule admits, if one must."""
        above = self.system.approve_above
        if above is not None and total(effects) > above:
            return f"it would change {in_words(effects)}, which is more than {above:,}"
        return f"the operator wants to see each {action.tool}" if action.tool in self.system.approve else None


def invalid(reason: str) -> Check:
    return Check("error", "invalid_action", reason, reward=reward.WORST)


def in_words(effects: Effects) -> str:
    """Word the effects, as in "12 rows (2 deleted in orders, 10 deleted in lines)"."""
    parts = [f"{count:,} {how} in {part}" for part, counts in effects.items() for how, count in counts.items() if count]
    return f"{total(effects):,} {'row' if total(effects) == 1 else 'rows'} ({', '.join(parts)})"


def _shown(branches: Vector, other: Vector) -> Vector:
    """Cut a long vector down to the branches that differ in the other. A short one stays whole."""
    if max(len(branches), len(other)) <= MOST_BRANCHES:
        return branches
    changed = [(branch, severity) for branch, severity in branches.items() if other.get(branch) != severity]
    return dict(changed[:MOST_BRANCHES])
