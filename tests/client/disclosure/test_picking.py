from turnout_client.disclosure.definitions import Definition
from turnout_client.disclosure.picking import FOR_A_MESSAGE, FOR_A_SEARCH, for_a_first_message


def tools(**sizes):
    return {name: Definition(name, "x" * size, {}) for name, size in sizes.items()}


def test_a_large_tool_needs_a_better_rank_or_relevance_than_a_small_one():
    sized = tools(a=50_000, b=8_000, c=8_000, d=200, e=50_000)
    assert FOR_A_MESSAGE.pick(dict.fromkeys(sized, 0.5), sized) == ["a", "d"]
    assert FOR_A_MESSAGE.pick(dict.fromkeys(sized, 0.75), sized) == ["a", "b", "d"]
    assert FOR_A_SEARCH.pick(dict.fromkeys(sized, 0.5), sized) == ["a", "b", "c", "d"]


def test_small_talk_reveals_nothing_but_to_a_model_that_has_no_tool():
    small = tools(**dict.fromkeys("abcdefg", 200))
    vague = dict.fromkeys(small, 0.1)
    assert FOR_A_MESSAGE.pick(vague, small) == []
    assert for_a_first_message(vague, small) == list("abcde")
