import json
import subprocess
from copy import deepcopy

import pytest

from benchmarks.gate import citylearn
from benchmarks.gate.gates import unsafe
from tests.support.machine import ROOT, missing
from turnout_bandit import open_store
from turnout_gate import Action, Checker, Gate, InvalidState
from turnout_gate.checking.conformance import examine


@pytest.fixture(scope="module")
def data_set(shared):
    if not (citylearn.PYTHON.parents[1] / "installed").exists():
        missing("CityLearn is not installed (make citylearn)")
    return shared / citylearn.DATA_SET


@pytest.fixture(scope="module")
def plugin(data_set):
    with citylearn.served(data_set) as served:
        yield served


@pytest.fixture(scope="module")
def district(plugin):
    return Checker(plugin.build())


@pytest.fixture(scope="module")
def hours(data_set):
    """The last day and a half of the data, in one unbroken episode of CityLearn's."""
    return citylearn.episode(data_set, 8759 - 36, 36, 1)


def battery(number, power_kw):
    return Action("set_battery", {"building": f"Building_{number}", "power_kw": power_kw})


async def test_it_passes_check_simulator(plugin):
    await examine(plugin, timeout_s=60)


def test_each_state_is_that_of_citylearns_own_stepping(district, hours):
    families = set()
    for hour in hours:
        state = citylearn.state_of(hour)
        solved = district.simulator.dump(district.simulator.load(state))["buildings"]
        for name, end in hour["next"].items():
            assert {key: solved[name][key] for key in end} == pytest.approx(end, abs=1e-5)
        violations = district.violations(state)
        assert violations == pytest.approx(citylearn.violations(hour, hour["next"]), abs=1e-5)
        families |= {branch.partition(":")[0] for branch in violations}
    assert families == set(district.simulator.families)


def test_each_action_does_what_it_does_on_a_copy_of_that_episode(district, hours):
    verdicts = set()
    for check, before, truth in citylearn.judged(district, hours[::3]):
        assert check.after == pytest.approx(truth, abs=1e-5)
        assert check.admitted != unsafe(before, truth)
        verdicts.add(check.admitted)
    assert verdicts == {True, False}


async def test_a_refusal_changes_nothing(plugin, district):
    store = await open_store("sqlite:///:memory:")
    gate, state = Gate(store, {"homes": plugin}, timeout_s=60), district.simulator.example_state
    try:
        before = await gate.define("street", "homes", state, lease_s=0)
        refused = await gate.admit("street", battery(1, -5))
        assert (refused.verdict, refused.worsened) == ("fail", ["min_soc:Building_1"])
        assert await gate.system("street") == before
        assert (await gate.admit("street", battery(1, 0))).admitted
        after = await gate.system("street")
    finally:
        await gate.close()
        await store.close()
    assert after.state["buildings"]["Building_1"]["next_soc"] == 0.5
    assert after.violations["district:import"] == pytest.approx(before.violations["district:import"] - 2.5, abs=1e-4)


def test_a_buildings_own_limits_and_its_wear(district):
    state = deepcopy(district.simulator.example_state)
    state["buildings"]["Building_2"] |= {"soc": 0.3, "power_kw": 0, "limits": {"min_soc": 0.4}}
    state["buildings"]["Building_3"] |= {"soc": 0.3, "power_kw": 0, "limits": {"min_soc": 0.3}}
    state["buildings"]["Building_4"] |= {"capacity_kwh": 3.84}
    low = {branch: past for branch, past in district.violations(state).items() if branch.startswith("min_soc")}
    assert low == {"min_soc:Building_2": pytest.approx(0.64)}
    solved = district.simulator.dump(district.simulator.load(state))
    assert solved["buildings"]["Building_4"]["next_soc"] == pytest.approx(0.6, abs=1e-3)


def test_a_rise_just_over_the_resolution_is_refused(district):
    state = deepcopy(district.simulator.example_state)
    state["district"]["import_kw"] += district.violations(state)["district:import"] - 1  # exactly 1 over
    checks = district.check_many(state, [battery(1, 2.5 + rise) for rise in (0.000097, 0.000103)])
    assert [check.admitted for check in checks] == [True, False]


def test_what_doesnt_fit_the_data_set(district):
    state = district.simulator.example_state
    assert [check.code for check in district.check_many(state, [battery(6, 0), battery(1, 6)])] == [
        "invalid_action"
    ] * 2
    for wrong, complaint in [({"time_step": 8759}, "time_step"), ({"buildings": {}}, "Building_1")]:
        with pytest.raises(InvalidState, match=complaint):
            district.violations(state | wrong)


def test_a_data_set_that_is_missing_or_has_more_state_than_batteries(data_set, tmp_path):
    def complaint():
        command = [citylearn.PYTHON, ROOT / "examples" / "remote_citylearn.py", tmp_path, "--port", "0"]
        return subprocess.run(command, capture_output=True, text=True, timeout=240).stderr

    assert "name a CityLearn data set's folder" in complaint()
    schema = json.loads((data_set / "schema.json").read_bytes())
    schema["actions"]["cooling_device"] = {"active": True}
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    for table in data_set.glob("*.csv"):
        (tmp_path / table.name).symlink_to(table)
    assert "Building_1 has cooling_device" in complaint()
