from argparse import Namespace

import pytest

from benchmarks.gate.episodes import Cases, compare
from benchmarks.gate.grids import is_opposed, opposed_family, read_cases
from benchmarks.gate.oracle import Oracle
from tests.support.scripted_model import ScriptedModel, call, calls
from tests.support.simulators import Dials
from turnout_gate import Checker


def test_the_opposed_family_is_still_the_one_that_was_fixed(shared):
    oracle = Oracle(read_cases(shared)["network"])
    grids = opposed_family(oracle, 3)
    assert [each["line:2-5"] for each in oracle.violations(grids)] == pytest.approx([104.8435, 217.3238, 210.3979])
    assert not is_opposed(oracle, read_cases(shared)["scenarios"][0]["state"])


@pytest.mark.parametrize(
    ("gate", "heard", "row"),
    [
        ("terminal", "Refused: violations would remain: dial:b at 2", "0.0% |  |  | 0.00"),
        ("scalar", "Admitted. Now a = 10.0, b = 12.0", "100.0% |  |  | 1.00"),
        ("branchwise", "Refused: dial:b would rise from 1 to 2", "0.0% |  |  | 0.00"),
    ],
)
def test_a_model_hears_each_gates_own_answer_to_a_trade(gate, heard, row, capsys, monkeypatch):
    monkeypatch.setattr("benchmarks.gate.gates.RESOLUTION", {"dial": 0})
    cases = Cases("Dials", Checker(Dials()), {"one": {"a": 15, "b": 11}}, {}, seeds=5)
    with ScriptedModel() as model:
        model.play(calls(call("turn", {"a": -5, "b": 1})), calls(call("turn", {"a": 0, "b": -2})))
        chosen = {"model_name": "m", "model_options": None, "gates": [gate], "cases": None, "seeds": None}
        compare(cases, Namespace(model_url=model.url, steps=2, **chosen))
    assert model.told()[1].startswith(heard)
    assert f"| m | {gate} | {row} | 0% |" in capsys.readouterr().out
