"""The listed cases go through the running server, in tests/service/http/test_systems.py."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.machine import missing
from turnout_gate import Action, Checker, InvalidState, Plugin, Simulator
from turnout_gate.simulators.anm6 import Anm6

GRID = Checker(Anm6())
TOOLS = {2: ("set_generator", 0, 30), 4: ("set_generator", 0, 50), 6: ("set_storage", -50, 50)}


def setting(device, p, q):
    return Action(TOOLS[device][0], {"device": device, "p": p, "q": q})


def anywhere(rng):
    """A state and actions from all over the nameplates, so that many are clipped and some have no solution."""
    state = Anm6.example_state | {
        "available": {"2": rng.choice([0, rng.uniform(0, 30)]), "4": rng.uniform(0, 50)},
        "soc": {"6": rng.choice([0, 3, 50, 97, 100])},
    }
    return state, [
        setting(device, rng.uniform(low, high), rng.uniform(-high, high)) for device, (_, low, high) in TOOLS.items()
    ]


def test_curtailing_one_feeder_is_not_refused_for_noise_on_the_other():
    state = {
        "loads": {"1": -2, "3": -10, "5": -8},
        "available": {"2": 28, "4": 34},
        "setpoints": {"2": {"p": 28, "q": 0}, "4": {"p": 34, "q": 0}, "6": {"p": 0, "q": 0}},
        "soc": {"6": 50},
    }
    check = GRID.check(state, setting(2, 19, 0))
    assert check.verdict == "safe_progress"
    assert "line:1-3" in check.before.keys() - check.after.keys()


class OneByOne(Anm6):
    trials = Simulator.trials


@given(st.randoms())
def test_the_batched_path_is_the_plain_one_and_clipping_is_final(rng):
    state, actions = anywhere(rng)
    for quick, plain in zip(*(each.check_many(state, actions) for each in (GRID, Checker(OneByOne()))), strict=True):
        assert quick._replace(reward=0) == plain._replace(reward=0)
        assert quick.reward == pytest.approx(plain.reward)
        assert GRID.check(state, quick.applied).after == pytest.approx(quick.after, abs=2e-5)


@pytest.mark.parametrize(
    ("change", "field"),
    [({"soc": {"6": 101}}, "state.soc.6"), ({"loads": {"1": -1, "3": -1}}, "state.loads"), ({"wind": 3}, "'wind'")],
)
def test_a_bad_state_names_its_field(change, field):
    with pytest.raises(InvalidState, match=field):
        GRID.violations(Anm6.example_state | change)


def test_the_real_gym_anm_agrees_behind_the_deep_copy_adapter():
    try:
        import gym_anm  # noqa: F401
    except ImportError:
        missing("gym-anm is not installed")
    gym, rng = Checker(Plugin("gym-anm").build()), random.Random(1)
    collapse = json.loads(json.dumps(Anm6.example_state))
    collapse["loads"]["3"] = -30
    collapse["setpoints"]["4"] = {"p": 0, "q": -45}
    codes = set()
    for state, actions in [*(anywhere(rng) for _ in range(4)), (collapse, [setting(6, -30, -50), setting(4, 12, 0)])]:
        for theirs, ours in zip(gym.check_many(state, actions), GRID.check_many(state, actions), strict=True):
            assert (theirs.verdict, theirs.code, theirs.worsened) == (ours.verdict, ours.code, ours.worsened)
            assert theirs.after == pytest.approx(ours.after, abs=0.02)
            assert theirs.applied.arguments == pytest.approx(ours.applied.arguments, abs=1e-3)
            assert theirs.reward == pytest.approx(ours.reward, abs=1e-3)
            assert not theirs.admitted or theirs.state["soc"] == state["soc"]
            codes.add(theirs.code)
    assert codes == {None, "worsens", "no_solution"}
    assert gym.simulator.original.state is None, "the original has never been run"
