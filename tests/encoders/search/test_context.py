from tests.support.search_rig import EVERYDAY, Recorder, ids, loaded, search, tool
from turnout_encoders.search import Engine
from turnout_encoders.types import Filter


def test_turns_already_seen_are_not_encoded_again():
    engine = Engine(recorder := Recorder(), Recorder(), None)
    engine.load("tools", EVERYDAY)
    turns = ("I need to fly to Rome", "On which day?", "Friday", "There is one at nine. Shall I take it?")
    search(engine, turns[2], context=turns[:2])
    recorder.texts.clear()
    assert ids(engine, "yes", context=turns)[0] == "book_flight"
    assert recorder.texts == ["yes", turns[3]]


def test_a_tool_that_is_filtered_out_has_no_say_in_how_much_the_context_counts():
    turns = ("Will it rain in Oslo?",)
    alone = search(loaded(EVERYDAY), "and tomorrow?", context=turns)
    engine = loaded([*EVERYDAY, tool("tomorrow", "And tomorrow?")])
    search(engine, "and tomorrow?", context=turns)
    barred = search(engine, "and tomorrow?", context=turns, filter=Filter(exclude=("tomorrow",)))
    assert barred.hits[0].id == "get_weather"
    assert barred.vector @ alone.vector > 0.99
    assert search(engine, "yes", context=turns, filter=Filter(sources=("none",))).hits == []
