from dataclasses import replace

import orjson
from hypothesis import given
from hypothesis import strategies as st

from turnout.catalog.tool import Tool
from turnout.gateway.definitions.comparing import MAX_QUESTION_BYTES, Definitions, definition_of, standing

TOOL = Tool("s/t", "t", "s", "Send a letter")
KEYS = st.sampled_from(["a", "b", "a/b", "a~1b", "a (was)", "description"])
TREES = st.recursive(st.none() | st.text("xy", max_size=2), lambda inner: st.dictionaries(KEYS, inner), max_leaves=8)


def defined(**tools):
    return Definitions({name: definition_of(replace(TOOL, **fields)) for name, fields in tools.items()})


def leaves(tree, path=()):
    if not isinstance(tree, dict):
        return {(path, tree)}
    return {leaf for key, value in tree.items() for leaf in leaves(value, (*path, key))}


@given(TREES, TREES)
def test_each_change_is_shown_and_accepting_it_leaves_none(was, now):
    accepted, live = defined(t={"input_schema": {"p": was}}), defined(t={"input_schema": {"p": now}})
    changes, shown = accepted.question(accepted.changes_in(live))
    assert bool(shown) == (was != now) and accepted.updated(changes) == live
    new = [value for label, tree in shown.items() if label.endswith(("(now)", "(added)")) for _, value in leaves(tree)]
    assert sorted(map(repr, new)) == sorted(repr(value) for _, value in leaves(now) - leaves(was))


def test_another_order_of_a_set_is_no_change():
    accepted = defined(t={"input_schema": {"required": ["a", "b"], "prefixItems": [1, 2]}})
    assert not accepted.changes_in(defined(t={"input_schema": {"prefixItems": [1, 2], "required": ["b", "a"]}})).tools
    assert accepted.changes_in(defined(t={"input_schema": {"prefixItems": [2, 1], "required": ["a", "b"]}})).tools


def test_a_change_to_a_shared_schema_is_shown_once():
    def sharing(text):
        return {"input_schema": {"$defs": {"Pod": {"description": text}}}}

    accepted, live = (
        defined(**dict.fromkeys("abc", sharing("x"))),
        defined(a=sharing("y"), b=sharing("y"), c=sharing("z")),
    )
    changes, shown = accepted.question(accepted.changes_in(live))
    assert changes == live and list(shown.values()) == ["x", "y", "changes to $defs that are shown above", "x", "z"]


def test_a_huge_difference_is_accepted_only_as_far_as_it_was_shown():
    accepted = defined(**{f"t{number}": {"description": "a" * 8000} for number in range(100)})
    live = defined(**{name: {"description": "b" * 8000} for name in accepted.tools})
    questions = 0
    while (left := accepted.changes_in(live)).tools:
        changes, shown = accepted.question(left)
        assert len(orjson.dumps(shown)) <= MAX_QUESTION_BYTES
        assert all(shown[f"{name}/description (now)"] == "b" * 8000 for name in changes.tools)
        accepted, questions = accepted.updated(changes), questions + 1
    assert questions == 2


def test_a_hint_may_only_become_more_cautious_unasked():
    safe = replace(TOOL, read_only=True, annotations={"readOnlyHint": True, "destructiveHint": False})
    harmful = replace(TOOL, annotations={"readOnlyHint": False, "destructiveHint": True})
    assert standing(safe, definition_of(harmful)) == harmful
    for live in (harmful, TOOL):
        assert standing(live, definition_of(safe)) == harmful
