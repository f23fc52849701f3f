import json

from tests.support.machine import ROOT
from tests.support.server import turnout

SIMULATORS = ROOT / "tests" / "support" / "simulators.py"


def test_a_configured_simulator_with_its_own_state_and_actions(tmp_path):
    (tmp_path / "turnout.toml").write_text(f'[simulators.plant]\nfactory = "{SIMULATORS}:Dials"\n')
    (tmp_path / "state.json").write_text('{"a": 1, "b": 20}', encoding="utf-8-sig")
    (tmp_path / "actions.json").write_text(json.dumps([{"tool": "turn", "arguments": {"a": 1, "b": -1}}] * 2))
    options = [f"--{name}={tmp_path / name}.json" for name in ("state", "actions")]
    done = turnout("check-simulator", "plant", "--config", tmp_path / "turnout.toml", *options)
    assert done.returncode == 0, done.stderr
    assert "answers 2 actions" in done.stdout
    assert done.stdout.endswith("plant is fit for the gate.\n")


def test_a_flaw_is_one_sentence_and_a_failure():
    done = turnout("check-simulator", f"{SIMULATORS}:Leaky")
    assert done.returncode == 1
    [sentence] = done.stderr.splitlines()
    assert sentence.startswith("turnout: a fork leaks into its parent")
