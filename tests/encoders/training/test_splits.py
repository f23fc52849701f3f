import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnout_encoders.training import Example, TrainingError
from turnout_encoders.training.splits import split

A, B, C = Example("Refund my café order", ("a",)), Example("weather", ("b",)), Example("translate", ("c",))


@pytest.mark.parametrize(
    ("examples", "validation", "test", "message"),
    [
        ([A, B], None, [" refund  my\u00a0CAFE\u0301 order"], "training queries overlap the test queries .1 in both"),
        ([A, B], [C], ["Translate"], "validation queries overlap the test queries .1 in both, such as 'translate'"),
        ([A, B], [B, C], [], "training queries overlap the validation queries"),
        ([A, A], None, [], "at least two different queries"),
    ],
)
def test_refusals(examples, validation, test, message):
    with pytest.raises(TrainingError, match=message):
        split(examples, validation, test, seed=0)


def test_a_repeated_query_keeps_the_tools_of_all_its_rows():
    training, _ = split([B, A, Example("WEATHER ", ("c", "b"))], [C], [], seed=0)
    assert training == [Example("weather", ("b", "c")), A]


@given(st.lists(st.text("abAB", min_size=1, max_size=4), max_size=60), st.integers(0, 9))
def test_the_split_loses_no_query_and_shares_none(texts, seed):
    examples = [Example(text, ("a",)) for text in [*texts, "x", "y"]]
    training, validation = split(examples, None, [], seed)
    assert training and validation
    assert sorted(each.text.lower() for each in training + validation) == sorted({e.text.lower() for e in examples})
    assert split(examples, None, [], seed) == (training, validation)
