import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.search_rig import EVERYDAY, Recorder, ids, loaded, search, tool
from turnout_encoders.search import Engine
from turnout_encoders.search.clauses import clauses
from turnout_encoders.types import Filter

SHOP = [
    tool(f"{verb}_refund", f"{verb} a refund of the payment for a customer's order.")
    for verb in ("approve", "list", "cancel", "schedule")
]
THREE = "Refund the customer's payment for order 7, then shrink the photo and tell me if it will rain"


@pytest.fixture(scope="module")
def engine():
    return loaded([*EVERYDAY, *SHOP])


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("book a room and email the team", ["book a room", "email the team"]),
        ("Find my order.\nAlso, how warm is it?", ["Find my order", "how warm is it?"]),
        ("lock the door, dim the lights, and set an alarm", ["lock the door", "dim the lights", "set an alarm"]),
        ("pay the bill, add 5 credits, close my tab", ["pay the bill", "add 5 credits", "close my tab"]),
        ("find shops that sell salt and pepper mills", []),
        ("My blender broke. I want my money back.", []),
        ("try now and then", []),
    ],
)
def test_only_joined_requests_are_clauses(text, parts):
    assert clauses(text) == parts


@given(st.lists(st.sampled_from(["and", "then", "also,", "the", "send", "I", ".", ",", "\n", "it."]), max_size=40))
def test_clauses_are_a_few_pieces_of_the_query(words):
    parts = clauses(" ".join(words))
    assert len(parts) in (0, *range(2, 9))
    assert all(part and part in " ".join(" ".join(words).split()) for part in parts)


def test_a_request_for_three_things_gets_all_three_and_keeps_its_first_tool(engine, monkeypatch):
    found = ids(engine, THREE)
    assert {"resize_image", "get_weather"} < set(found[:5])
    monkeypatch.setattr("turnout_encoders.search.queries.clauses", lambda text: [])
    whole = ids(engine, THREE)
    assert whole[0] == found[0]
    assert not {"resize_image", "get_weather"} & set(whole[:5])


def test_a_clause_brings_no_tool_past_a_filter(engine):
    assert "resize_image" not in ids(engine, THREE, filter=Filter(exclude=("resize_image",)))


def test_a_long_query_is_encoded_once():
    engine = Engine(recorder := Recorder(), Recorder(), None)
    engine.load("tools", EVERYDAY)
    text = "Refund the payment for order 7. " * 7 + "Finally, send an email to the recipient."
    search(engine, text)
    assert recorder.texts == [text]
