import asyncio
import subprocess
import sys

import psutil
import pytest

from tests.support.machine import ROOT, wait_for
from tests.support.simulators import PLUGINS, Dials, broken, turn
from turnout_bandit import open_store
from turnout_gate import Gate, Plugin, SimulatorFault


@pytest.fixture
async def gate():
    store = await open_store("sqlite:///:memory:")
    hasty = Plugin(PLUGINS["dials"].factory, timeout_s=1)
    gate = Gate(store, PLUGINS | {"hasty": hasty, "missing": Plugin("no_such_module:Simulator")}, timeout_s=120)
    yield gate
    await gate.close()
    await store.close()


def pid_in(path):
    return int(wait_for(lambda: path.exists() and path.read_text().strip()))


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_a_hung_simulator_is_killed_and_replaced(gate, tmp_path):
    await gate.define("s", "hasty", Dials.example_state)
    decision = await gate.admit("s", broken("hang", pid_file=str(tmp_path / "pid")))
    assert (decision.code, decision.reason) == ("fault", "the simulator gave no answer in 1 s, and was stopped")
    assert has_ended(pid_in(tmp_path / "pid"))
    slow = await gate.admit_batch("s", [broken("sleep", seconds=0.2)] * 6)
    assert all(each.admitted for each in slow), "the limit is on each action, not on the batch"


async def test_a_hang_holds_up_no_other_system_and_its_answer_reaches_nobody(gate, tmp_path):
    for name in ("stuck", "free"):
        await gate.define(name, "dials", Dials.example_state)
    hung = asyncio.create_task(gate.admit("stuck", broken("sleep", seconds=200, pid_file=str(tmp_path / "pid"))))
    pid = await asyncio.to_thread(pid_in, tmp_path / "pid")
    assert (await gate.admit("free", turn(-2))).verdict == "pass"
    assert not hung.done()
    hung.cancel()
    await asyncio.wait([hung])
    assert has_ended(pid)
    assert (await gate.admit("stuck", turn(1))).code == "worsens"


@pytest.mark.skipif(sys.platform == "win32", reason="no fork")
@pytest.mark.parametrize("how", ["failed-exec", "fork-exits"])
async def test_a_simulators_fork_never_answers(gate, how):
    await gate.define("s", "dials", Dials.example_state)
    verdicts = [(await gate.admit("s", action, dry_run=True)).verdict for action in (broken(how), turn(-2), turn(1))]
    assert verdicts == ["safe_progress", "pass", "fail"]


async def test_a_simulator_that_cannot_start_says_why(gate):
    with pytest.raises(SimulatorFault, match="can't be started: ModuleNotFoundError: No module named 'no_such_module'"):
        await gate.define("s", "missing", {})


def test_a_hung_worker_dies_with_its_parent(tmp_path):
    script = f"""
import asyncio
from turnout_gate.checking.pool import Pool
from tests.support.simulators import *
action = broken("hang", pid_file={str(tmp_path / "pid")!r})
asyncio.run(Pool(PLUGINS["dials"], 3).check(Dials.example_state, [action], 0, {{}}))
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT) as parent:
        try:
            worker = pid_in(tmp_path / "pid")
        finally:
            parent.kill()
    assert wait_for(lambda: has_ended(worker))


async def test_an_entry_point_makes_a_simulator_known(tmp_path, monkeypatch):
    (tmp_path / "acme_plant.py").write_text("from tests.support.simulators import Dials as Plant\n")
    (info := tmp_path / "acme-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[turnout.simulators]\nplant = acme_plant:Plant\n")
    monkeypatch.syspath_prepend(tmp_path)
    store = await open_store("sqlite:///:memory:")
    gate = Gate(store)
    try:
        assert (await gate.define("s", "plant", Dials.example_state)).violations == {"dial:a": 2}
    finally:
        await gate.close()
        await store.close()


@pytest.mark.parametrize(("name", "module"), [("gym-anm", "gym_anm"), ("pandapower", "pandapower")])
def test_a_missing_extra_names_its_install_command(monkeypatch, name, module):
    for loaded in [
        loaded for loaded in sys.modules if loaded.startswith((module, f"turnout_gate.simulators.{module}"))
    ]:
        monkeypatch.delitem(sys.modules, loaded)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SimulatorFault) as raised:
        Plugin(name, {"network": "grid.json"}).build()
    assert str(raised.value).endswith(f'".[{name}]" in a clone of Turnout, or {sys.executable} -m pip install {name}')


def test_a_worker_starts_without_pydantic_and_every_public_name_is_still_there():
    code = "import sys, turnout_gate.checking.worker; print(*sys.modules); from turnout_gate import *"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert "turnout_gate" in loaded.split() and "pydantic" not in loaded.split()
