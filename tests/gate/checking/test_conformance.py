import pytest

from turnout_gate import Action, GateError, Plugin
from turnout_gate.checking.conformance import examine


@pytest.mark.parametrize(
    ("simulator", "finding"),
    [
        ("Random", r"not deterministic: .*twice.* gave violations\.dial:[ab]: "),
        ("Leaky", r"a fork leaks into its parent: turn .* changed the parent's violations\.dial:a: 2\.0, then "),
        ("Forgetful", r"after turn .* doesn't round-trip: dump, then load, changed violations\.dial:b: .*, then -5\.0"),
        ("Unloadable", r"doesn't round-trip: what dump gave can't be loaded .*KeyError: 'b'"),
        ("NotANumber", r"on turn .* the severity of dial:b is nan"),
        ("Boastful", r"apply returns other arguments than it used"),
        ("Hasty", r"trials\(\) differs from apply\(\)"),
        ("Hanging", r"on turn .* gave no answer in 1 s"),
        ("Unfinished", r"abstract methods '?apply'?, '?dump"),
        ("BadSchema", r"the schema of turn is not valid"),
        ("BadFamily", r"'dial' must be a turnout_gate\.Family"),
        ("Clock", r"gave a Clock, not a turnout_gate\.Simulator"),
    ],
)
async def test_each_flaw_is_named(simulator, finding):
    with pytest.raises(GateError, match=finding):
        await examine(Plugin(f"tests.support.simulators:{simulator}"), timeout_s=1 if simulator == "Hanging" else 60)


@pytest.mark.parametrize("simulator", ["anm6", "cluster"])
async def test_the_shipped_simulators_pass(simulator):
    passed = []
    await examine(Plugin(simulator), timeout_s=60, passed=passed.append)
    assert len(passed) == 8


async def test_a_given_action_that_is_invalid_is_not_passed_over():
    with pytest.raises(GateError, match="'z' is not one of a, b, c"):
        await examine(Plugin("cluster"), actions=[Action("drain", {"node": "z"})], timeout_s=60)
