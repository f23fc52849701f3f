"""The check of systems tried in place: on both engines, on one that is no database, and on broken ones."""

import contextlib
import threading
from types import SimpleNamespace
from typing import ClassVar

import pytest

from tests.support.banks import sql
from turnout_gate import Action, Attempt, Change, GateError, InPlace, exactly
from turnout_gate.checking.in_place_conformance import examine_in_place

FILL = Action("fill", {"by": 5})


class Tank(InPlace):
    """Holds 10. `world` is what replicas share, and `flaw` what it does wrong."""

    actions: ClassVar = {"fill": exactly("Add to the tank.", by={"type": "number"})}

    def __init__(self, world, flaw=None):
        self.world, self.flaw, self.receipts = world, flaw, {} if flaw == "own receipts" else world.receipts

    @contextlib.contextmanager
    def attempt(self, exclusive):
        with self.world.lock if exclusive and self.flaw != "no lock" else contextlib.nullcontext():
            filling = Filling(self)
            yield filling
        if self.flaw == "no undo":
            self.world.level = filling.level


class Filling(Attempt):
    def __init__(self, tank):
        self.tank, self.level = tank, tank.world.level

    def violations(self):
        return {"level": (self.tank.world.level if self.tank.flaw == "blind" else self.level) - 10}

    def apply(self, action):
        self.level += action.arguments["by"]
        if self.tank.flaw == "not private":
            self.tank.world.level = self.level
        return Change({"tank": {"updated": {"uncounted": 0, "not counts": 0.5}.get(self.tank.flaw, 1)}})

    def commit(self, keys, receipt):
        self.tank.world.level = self.level
        kept = self.tank.receipts if self.tank.flaw == "keeps the first" else {}
        self.tank.receipts.update({key: kept.get(key, receipt) for key in keys})

    def recall(self, key):
        return self.tank.receipts[key] if self.tank.flaw == "raises" else self.tank.receipts.get(key)


@pytest.fixture
def world():
    return SimpleNamespace(level=8, lock=threading.Lock(), receipts={})


def test_both_engines_pass_and_are_left_as_they_were(bank):
    before, passed = bank.contents()[1], []
    examine_in_place(bank.database, [sql("insert into fees values (1, 500)")], passed=passed.append)
    assert len(passed) == 5 and bank.contents()[1] == before


async def test_a_system_that_is_no_database_passes_and_is_gated(world, open_gate):
    examine_in_place(lambda: Tank(world), [FILL])
    gate = open_gate(Tank(world))
    assert (await gate.admit("bank", FILL, execute=True)).after == {"level": 3}
    for _ in range(2):
        assert (await gate.admit("bank", Action("fill", {"by": 1}), execute=True, request_id="r")).executed
    assert world.level == 9


async def test_a_guard_that_names_no_action_is_refused(world, open_gate):
    tank = Tank(world)
    tank.approve = ["Fill"]
    with pytest.raises(GateError, match="no action 'Fill'; there are fill"):
        open_gate(tank)


@pytest.mark.parametrize(
    ("flaw", "said"),
    [
        ("no lock", "two exclusive attempts ran at once"),
        ("no undo", "was not undone"),
        ("not private", "others see fill"),
        ("blind", "no action changed a violation"),
        ("uncounted", "its effects count nothing"),
        ("not counts", "effects must be counts"),
        ("own receipts", "can't be recalled by another"),
        ("keeps the first", "must replace its receipt"),
        ("raises", "it failed on a commit: KeyError"),
    ],
)
def test_each_flaw_is_named(world, flaw, said):
    with pytest.raises(GateError, match=said):
        examine_in_place(lambda: Tank(world, flaw), [FILL])
