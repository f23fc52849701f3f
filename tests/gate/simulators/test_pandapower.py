import pytest

from tests.support.machine import missing
from turnout_gate import Action, Checker, InvalidState, Plugin, SimulatorFault


@pytest.fixture(scope="module")
def pandapower():
    try:
        import pandapower.networks
    except ImportError:
        missing("pandapower is not installed")
    return pandapower


@pytest.fixture
def gate_for(pandapower, tmp_path):
    def build(net):
        pandapower.to_json(net, str(tmp_path / "net.json"))
        return Checker(Plugin("pandapower", {"network": str(tmp_path / "net.json")}).build())

    return build


def test_case30(pandapower, gate_for):
    net = pandapower.networks.case30()
    grid = gate_for(net)
    actions = [
        Action("set_generator", {"index": 2, "p_mw": 35}),
        Action("set_generator", {"index": 2, "p_mw": 15}),
        Action("set_generator", {"index": 2, "p_mw": 56}),
        Action("set_line", {"index": 33, "in_service": False}),
        Action("set_line", {"index": 41, "in_service": False}),
    ]
    better, worse, too_much, cut, unknown = grid.check_many({}, actions)
    assert (better.verdict, better.state) == ("safe_progress", {"gen": {"2": {"p_mw": 35}}})
    assert (worse.code, worse.worsened) == ("worsens", ["line:9"])
    assert too_much.reason == "arguments.p_mw: gen 2 takes from 0 to 55"
    assert (cut.code, cut.after["unsupplied:25"]) == ("worsens", 3.5)
    assert unknown.code == "invalid_action"

    net.gen.at[2, "p_mw"] = 35
    pandapower.runpp(net, numba=False, enforce_q_lims=True)
    assert better.after == pytest.approx({"line:9": net.res_line.loading_percent[9] - 100})
    assert grid.violations({}) == better.before, "no check leaves a trace"
    with pytest.raises(InvalidState, match="no load 99"):
        grid.violations({"load": {"99": {"p_mw": 1}}})


@pytest.mark.filterwarnings("ignore:tap_dependency_table")  # pandapower's own copy of the case predates it
def test_case118(pandapower, gate_for):
    grid = gate_for(pandapower.networks.case118())
    high = {"gen": {"4": {"vm_pu": 1.08}}}
    cure, harm = grid.check_many(high, [Action("set_generator_voltage", {"index": 4, "vm_pu": v}) for v in (1.05, 1.1)])
    assert cure.before["voltage:9"] == pytest.approx(0.02)
    assert (cure.verdict, harm.code) == ("pass", "worsens")
    assert 1 < cure.reward < 1.5
    assert grid.check({}, Action("set_generator", {"index": 4, "p_mw": 0})).worsened == ["voltage:37", "ext_grid:0"]


def test_opening_a_switch_is_no_cure_for_an_overload(pandapower, gate_for):
    grid = gate_for(pandapower.networks.simple_mv_open_ring_net())
    heavy = {"load": {"0": {"p_mw": 14}}}
    checks = list(grid.check_many(heavy, [Action("set_switch", {"index": at, "closed": False}) for at in (0, 1, 6)]))
    assert [check.code for check in checks] == ["worsens", "worsens", None]
    assert checks[0].after["unsupplied:2"] == 14
    assert (
        grid.check({"load": {"0": {"p_mw": 1e4}}}, Action("set_switch", {"index": 0, "closed": True})).code == "fault"
    )


@pytest.mark.parametrize("text", ["{}", "bus,line"])
def test_a_file_that_is_no_network(pandapower, tmp_path, text):
    (tmp_path / "net.json").write_text(text)
    with pytest.raises(SimulatorFault, match=r"net\.json holds no network"):
        Plugin("pandapower", {"network": str(tmp_path / "net.json")}).build()
