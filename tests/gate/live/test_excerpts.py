import json

from hypothesis import given, settings
from hypothesis import strategies as st

from turnout_gate.live.excerpts import LONGEST, brief, within


def update(before, after, key=None):
    return {"table": "t", "key": key or {"id": 1}, "before": before, "after": after}


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("ab…"), st.integers(0, 400)), min_size=4, max_size=4))
def test_values_that_differ_still_differ_and_are_short(runs):
    start, old, new, end = (letter * count for letter, count in runs)
    shown = brief(update({"text": start + old + end}, {"text": start + new + end}))
    assert (shown["before"] == shown["after"]) == (old == new)
    assert all(len(text) <= LONGEST for side in ("before", "after") for text in shown[side].values())
    assert brief(shown) == shown


def test_two_changes_far_apart_are_both_shown():
    old = {"doc": {"first": 1, "filler": 1000 * "x", "last": 1}, "same": 1, "flag": 1}
    shown = brief(update(old, old | {"doc": old["doc"] | {"first": 7, "last": 8}, "flag": True}))["after"]
    assert list(shown) == ["doc", "flag"]
    assert '"first": 7' in shown["doc"] and "more characters" in shown["doc"] and '"last": 8' in shown["doc"]


def test_rows_that_are_too_large_lose_unchanged_values_before_any_is_left_out():
    rows = [update({"n": n, "text": 1000 * "x"}, {"n": -n, "text": 1000 * "x"}) for n in range(1, 11)]
    assert within(10**5, rows) == (rows, False)
    assert within(1000, rows) == ([brief(row) for row in rows], True)
    kept, truncated = within(300, rows)
    assert truncated and 0 < len(kept) < 10 and len(json.dumps(kept)) <= 310
