"""Find out whether a system tried in place keeps the promises that the gate relies on, and if not, exactly which."""

import contextlib
import secrets
import threading
from collections.abc import Callable, Sequence

from turnout_gate.checking.checker import Declarations, vector
from turnout_gate.checking.conformance import Flaw, show, trying
from turnout_gate.checking.rule import Vector
from turnout_gate.protocol.errors import Busy
from turnout_gate.protocol.in_place import Effects, InPlace, total
from turnout_gate.protocol.simulator import Action, plain

OVERLAP_S = 0.3  # how long a second exclusive attempt is given to begin wrongly


def examine_in_place(
    build: Callable[[], InPlace], actions: Sequence[Action], *, passed: Callable[[str], None] = lambda what: None
) -> None:
    """Examine a system, and raise a GateError for its first flaw. `build` is called twice, as by two replicas.

    Nothing else may write to the system meanwhile. No action is committed: only receipts are.
    """
    with contextlib.closing(build()) as one, contextlib.closing(build()) as other:
        declared = Declarations(getattr(one, "actions", None), one.families)
        with trying("starting"):
            one.start()
            start = vector(one.violations())
        passed(f"starts, declares {', '.join(one.actions)}, and has {len(start)} violations now")
        for action in actions:
            if flaw := declared.flaw(action):
                raise Flaw(f"the action {show(action)} is not valid: {flaw}")
        outcomes = []
        for action in actions:
            with trying(show(action)):
                outcomes.append(_try_and_undo(one, other, action, start))
        if all(after == start for _, after in outcomes):
            raise Flaw("no action changed a violation: give one that does, or let an attempt see its own changes")
        passed("counts each action's effects, sees them within the attempt, and shows them to no one else")
        for action, outcome in zip(actions, outcomes, strict=True):
            with trying(show(action)):
                if (again := _try_and_undo(other, one, action, start)) != outcome:
                    raise Flaw(f"{show(action)} gave {outcome}, and then {again}")
        passed("undoes each action, and gives the same result again")
        with trying("two exclusive attempts"):
            _check_exclusion(one, other)
        passed("makes an exclusive attempt wait for another")
        with trying("a commit"):
            _check_receipts(one, other)
        passed("keeps a commit's receipt under each of its keys")


def _try_and_undo(one: InPlace, other: InPlace, action: Action, start: Vector) -> tuple[Effects, Vector]:
    with one.attempt(exclusive=True) as attempt:
        change = attempt.apply(action)
        effects = change.effects
        plain({"effects": effects, "result": change.result, "sample": attempt.sample()})
        if not all(type(count) is int and count >= 0 for counts in effects.values() for count in counts.values()):
            raise Flaw(f"effects must be counts, and {action.tool} gave {effects}")
        after = vector(attempt.violations())
        if after != start and not total(effects):
            raise Flaw(f"{show(action)} changed a violation, and its effects count nothing")
        if vector(other.violations()) != start:
            raise Flaw(f"others see {show(action)} before it is committed")
    if vector(one.violations()) != start:
        raise Flaw(f"{show(action)} was not undone when its attempt ended")
    return effects, after


def _check_exclusion(one: InPlace, other: InPlace) -> None:
    began = threading.Event()

    def second() -> None:
        with contextlib.suppress(Busy), other.attempt(exclusive=True):
            began.set()

    thread = threading.Thread(target=second, daemon=True)
    with one.attempt(exclusive=True):
        thread.start()
        if began.wait(OVERLAP_S):
            raise Flaw("two exclusive attempts ran at once")
    thread.join(60)
    if not began.is_set():
        raise Flaw("an exclusive attempt didn't begin when the one before it had ended")


def _check_receipts(one: InPlace, other: InPlace) -> None:
    keys, receipt = [secrets.token_hex(16), secrets.token_hex(16)], "a conformance check"
    with one.attempt(exclusive=True) as attempt:
        if attempt.recall(keys[0]) is not None:
            raise Flaw("recall gave a receipt for a key that was never committed")
        attempt.commit(keys, receipt)
    with other.attempt(exclusive=True) as attempt:
        if any(attempt.recall(key) != receipt for key in keys):
            raise Flaw("a receipt that one replica committed can't be recalled by another")
        attempt.commit(keys, f"{receipt}, again")
    with one.attempt(exclusive=True) as attempt:
        if attempt.recall(keys[0]) != f"{receipt}, again":
            raise Flaw("a later commit under the same key must replace its receipt")
