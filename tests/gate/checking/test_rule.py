import math
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.simulators import LIMIT, RESOLUTION, Dials, Faulty, broken, turn
from turnout_gate import Action, Checker, Family, advantages, episode_return
from turnout_gate.checking.reward import for_progress
from turnout_gate.checking.rule import BranchwiseRule

DIALS = Checker(Dials())


def walk(steps, state=Dials.example_state, slack=0.0):
    rises, checks = None, []
    for step in steps:
        checks.append(check := DIALS.check(state, turn(*step), slack=slack, rises=rises))
        if check.admitted:
            state, rises = check.state, check.rises
    return checks


@pytest.mark.parametrize(
    ("step", "verdict", "code", "worsened", "reward"),
    [
        ((-2, 0), "pass", None, [], 1),
        ((-1, 0), "safe_progress", None, [], 0.15),
        ((0, 0), "safe_progress", None, [], 0),
        ((0.1, 0), "safe_progress", None, [], -0.015),
        ((0.15, 0), "fail", "worsens", ["dial:a"], -0.3),
        ((1, 0), "fail", "worsens", ["dial:a"], -0.6),
        ((3, 0), "fail", "worsens", ["dial:a"], -1),
        ((-2, 5.001), "fail", "worsens", ["dial:b"], -0.6),
        ((2000, 0), "fail", "no_solution", [], -1),
        ((math.nan, 0), "error", "invalid_action", [], -1),
        ((True, 0), "error", "invalid_action", [], -1),
    ],
)
def test_verdicts_and_rewards(step, verdict, code, worsened, reward):
    [check] = walk([step])
    assert (check.verdict, check.code, list(check.worsened)) == (verdict, code, worsened)
    assert check.reward == pytest.approx(reward)
    assert check.before == {"dial:a": 2}


def test_reasons_say_what_to_change():
    assert walk([(1.5, 6)])[0].reason == (
        "dial:a would rise from 2 to 3.5 turns over its limit; dial:b would become violated, at 1 turns over its limit"
    )
    assert walk([(0.08, 0), (0.08, 0)])[1].reason.endswith("(earlier actions used 0.08 of its allowance of 0.1)")
    assert "from 500.0 to 500.25 " in walk([(0.25, 0)], {"a": 510, "b": 0})[0].reason
    assert DIALS.check(Dials.example_state, Action("spin", {})).reason == "there is no tool 'spin'; the tools are turn"
    assert DIALS.check(Dials.example_state, Action("turn", "a=1")).reason == "arguments: not an object"


@pytest.mark.parametrize(
    ("steps", "slack", "admitted"),
    [
        ([0.04, 0.04, 0.04], 0, [True, True, False]),
        ([0.08, -0.05, 0.06, 0.02], 0, [True, True, True, False]),
        ([-1, 0.5], 0, [True, False]),  # a fall is not banked
        ([0.6, 0.4, 0.2], 0.5, [True, True, False]),  # half of 2, where the rise began, and not of 3
        ([-1, 0.6, 0.5], 0.5, [True, False, True]),
    ],
)
def test_the_allowance_is_for_the_net_rise_in_total(steps, slack, admitted):
    assert [check.admitted for check in walk([(step, 0) for step in steps], slack=slack)] == admitted


def test_falls_that_undo_a_rise_end_it_whatever_the_rounding():
    assert walk([(0.25, 0), (0.25, 0), *[(-0.1, 0)] * 5], {"a": 13, "b": 0}, slack=0.5)[-1].rises == {}


STEP = st.one_of(st.floats(-0.12, 0.12), st.floats(-3, 3))


@given(st.lists(st.tuples(STEP, STEP), max_size=40), st.floats(5, 15), st.floats(5, 15), st.sampled_from([0, 0.05, 1]))
def test_no_sequence_adds_a_violation_or_passes_the_allowance(steps, a, b, slack):
    lowest = {f"dial:{name}": level - LIMIT for name, level in (("a", a), ("b", b))}
    for check in walk(steps, {"a": a, "b": b}, slack):
        for branch, low in lowest.items() if check.admitted else ():
            severity = check.after.get(branch, 0)
            assert severity <= (low + max(RESOLUTION, slack * low) + 1e-9 if low > 0 else 0)
            lowest[branch] = min(low, severity)


def test_progress_is_shared_out_within_families():
    rule = BranchwiseRule({"line": Family()}, 0, {"line:1": 30, "line:2": 10, "voltage:1": 0.02}, {})
    lines, voltages = 0.6 * 10 / 40 + 0.3 * 15 / 40, 0.3 * 0.5
    assert for_progress(rule, {"line:1": 15, "voltage:1": 0.01}) == pytest.approx((lines + voltages) / 2)


def test_standing_still_never_pays():
    assert episode_return([check.reward for check in walk([(0, 0)] * 8)], recovered=False) == pytest.approx(-0.4)
    assert episode_return([0.15, 1.0], recovered=True) == pytest.approx(2.05)


@given(st.lists(st.sampled_from([None, -1.0, -0.3, 0.1, 1.2])))
def test_advantages_are_standardised(rewards):
    scores = advantages(rewards)
    assert [score is None for score in scores] == [reward is None for reward in rewards]
    if known := [score for score in scores if score is not None]:
        assert statistics.fmean(known) == pytest.approx(0, abs=1e-9)
        assert statistics.pstdev(known) == pytest.approx(1 if len(set(rewards) - {None}) > 1 else 0)


def test_one_fault_leaves_the_rest_of_a_batch_alone():
    actions = [turn(-2), broken("raise"), Action("spin", {}), broken("nan"), turn(1)]
    checks = Checker(Faulty()).check_many(Dials.example_state, actions)
    assert [check.code for check in checks] == [None, "fault", "invalid_action", "fault", "worsens"]


def test_a_nan_is_refused_even_where_the_schema_allows_anything():
    assert Checker(Faulty()).check(Dials.example_state, broken("print", seconds=[math.nan])).code == "invalid_action"
