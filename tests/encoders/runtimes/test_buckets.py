from hypothesis import given
from hypothesis import strategies as st

from turnout_encoders.runtimes.buckets import PADDING, Buckets


@given(st.sampled_from([10, 100, 256, 8192]), st.lists(st.tuples(st.floats(0, 1), st.integers(1, 300)), max_size=4))
def test_every_text_lands_once_and_whole_in_a_captured_shape(max_length, runs):
    lengths = [max(int(share**3 * max_length), 1) for share, count in runs for _ in range(count)]
    texts = [[place + 1] * length for place, length in enumerate(lengths)]
    buckets, seen = Buckets(max_length), []
    for places, ids in buckets.batches(texts):
        assert ids.shape in buckets.shapes()
        assert (ids[:, 0] != PADDING).all()
        assert len(places) > len(ids) // 2
        assert [row[row != PADDING].tolist() for row in ids[: len(places)]] == [texts[place] for place in places]
        seen += places
    assert sorted(seen) == list(range(len(texts)))


def shapes(lengths):
    return [ids.shape for _, ids in Buckets(256).batches([[1] * length for length in lengths])]


def test_one_text_gets_the_smallest_shape_that_holds_it():
    assert [shapes([length]) for length in (16, 17, 256)] == [[(1, 16)], [(1, 32)], [(1, 256)]]


def test_a_few_mixed_texts_share_one_launch():
    assert shapes([5, 20, 60]) == [(4, 64)]


def test_one_long_text_does_not_pad_a_large_batch():
    assert shapes([250] + [10] * 255) == [(8, 256), (256, 16)]
