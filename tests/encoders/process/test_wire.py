import asyncio

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnout_encoders.process import wire
from turnout_encoders.process.address import Address
from turnout_encoders.types import Document, EncoderError, Filter, Found, Hit, Query

texts = st.text(st.characters(), max_size=8) | st.just("\ud800")
several = st.lists(texts, max_size=2).map(tuple)
score = st.floats(0, 1)
hits = st.lists(st.builds(Hit, texts, score, score, score), max_size=3)
pairs = st.lists(st.tuples(texts, texts), max_size=2).map(tuple)
documents = st.builds(
    Document, texts, texts, texts | st.just("x" * 40_000), texts, pairs, several, several, st.booleans()
)
filters = st.builds(Filter, several, several, several, st.booleans())
queries = st.builds(Query, texts, st.integers(1), filters, score, several, several, several, several)


def received(data):
    async def read():
        reader = asyncio.StreamReader()
        reader.feed_data(data)
        reader.feed_eof()
        return await wire.read(reader)

    return asyncio.run(read())


@given(texts, queries)
def test_a_search_arrives_as_it_was_sent(index, query):
    assert wire.unpack_search(received(wire.pack_search(1, index, query))) == (index, query)


@given(hits, hits)
def test_an_answer_arrives_as_it_was_sent(ranked, included):
    vector = np.linspace(-1, 1, 7, dtype=np.float32)
    found = wire.unpack_found(received(wire.pack_found(1, Found(vector, ranked, included, 0.1, 0.2, 3, 4, "good"))))
    assert np.array_equal(found.vector, vector)
    assert (found.hits, found.included) == (ranked, included)
    assert (found.encode_s, found.search_s, found.batch_size, found.queue_depth, found.match) == (
        0.1,
        0.2,
        3,
        4,
        "good",
    )


@given(st.lists(documents, max_size=4))
def test_documents_arrive_as_they_were_sent(sent):
    frames = map(received, wire.pack_documents(1, sent))
    assert [document for frame in frames for document in wire.unpack_documents(frame.blob)] == sent


def test_a_frame_cut_anywhere_is_a_broken_link():
    frame = wire.pack(wire.Kind.DONE, 1, "value", b"blob")
    for size in range(len(frame)):
        with pytest.raises(wire.BrokenLink):
            received(frame[:size])


def test_a_frame_over_the_limit_is_not_sent(monkeypatch):
    monkeypatch.setattr(wire, "MAX_FRAME", 1 << 20)
    with pytest.raises(EncoderError, match="limit of 1 MiB"):
        wire.pack_search(1, "tools", Query("x" * (1 << 20)))


@pytest.mark.parametrize(
    "url", ["localhost:1", "http://localhost:1", "tcp://localhost", "tcp://localhost:x", "unix://a"]
)
def test_a_malformed_address_is_explained(url):
    with pytest.raises(EncoderError, match="neither unix"):
        Address.parse(url, "token")


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "encoder.invalid"])
def test_an_address_beyond_loopback_needs_a_token(host):
    assert Address.parse(f"tcp://{host}:1", "token").port == 1
    with pytest.raises(EncoderError, match="needs a token"):
        Address.parse(f"tcp://{host}:1", "")
