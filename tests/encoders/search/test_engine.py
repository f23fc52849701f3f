import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support.search_rig import EVERYDAY, Recorder, ids, loaded, search, tool
from turnout_encoders.search import Engine, LocalRetriever
from turnout_encoders.search import queries as queries_module
from turnout_encoders.types import Filter, Query, UnknownIndex


def test_a_change_encodes_only_what_changed_and_leaves_the_old_index_alone():
    embedder, reports = Recorder(), []
    engine = loaded(EVERYDAY, embedder=embedder)
    before = search(engine, "will it rain?").hits
    embedder.texts.clear()

    changed = [replace(EVERYDAY[1], description="Post a letter."), *EVERYDAY[2:]]
    engine.load("next", changed, lambda *report: reports.append(report))

    assert embedder.texts == ["send email", "Post a letter."]
    assert reports == [(1, 1)]
    assert "get_weather" not in ids(engine, "get_weather", index="next")
    assert search(engine, "will it rain?").hits == before
    assert search(engine, "mail", index="next").hits == search(loaded(changed), "mail").hits


def test_a_change_that_needs_no_encoding_is_still_a_change():
    engine = loaded(EVERYDAY)
    engine.load("next", [replace(EVERYDAY[0], read_only=True), *EVERYDAY[1:]])
    assert ids(engine, "anything", index="next", filter=Filter(read_only=True)) == ["get_weather"]


def test_searches_go_on_during_a_load_and_a_failed_load_leaves_nothing():
    engine = loaded(EVERYDAY)
    loading, searched = threading.Event(), threading.Event()

    def stall_then_fail(*_):
        loading.set()
        searched.wait(60)
        raise RuntimeError("stopped")

    with ThreadPoolExecutor() as pool:
        load = pool.submit(engine.load, "next", [tool("other")], stall_then_fail)
        assert loading.wait(60)
        engine.load("tools", EVERYDAY)  # held already, so it doesn't queue
        assert ids(engine, "will it rain?")[0] == "get_weather"
        assert isinstance(search(engine, "other", index="next"), UnknownIndex)
        searched.set()
        with pytest.raises(RuntimeError):
            load.result()
    assert not engine.holds("next")
    engine.load("next", [tool("other")])
    assert ids(engine, "other", index="next") == ["other"]


def test_the_indexes_last_used_are_kept():
    engine = loaded(EVERYDAY)
    for number in range(5):
        engine.load(str(number), [])
        search(engine, "still in use")
    assert [name for name in ("tools", *"01234") if engine.holds(name)] == ["tools", "3", "4"]


def test_a_batch_may_mix_indexes_and_unknown_ones():
    engine = loaded(EVERYDAY)
    engine.load("other", [tool("only")])
    rain, unknown, other, mail = engine.search(
        [("tools", Query("rain")), ("gone", Query("rain")), ("other", Query("rain")), ("tools", Query("mail"))]
    )
    assert [found.hits[0].id for found in (rain, other, mail)] == ["get_weather", "only", "send_email"]
    assert isinstance(unknown, UnknownIndex)
    assert rain.batch_size == 4


def test_query_vectors_are_cached_up_to_a_bound(monkeypatch):
    monkeypatch.setattr(queries_module, "QUERY_VECTORS_KEPT", 2)
    queries = Recorder()
    engine = Engine(queries, Recorder(), None)
    engine.load("tools", EVERYDAY)
    for text in ("one", "two", "one", "three", "one", "two"):
        search(engine, text)
    assert queries.texts == ["one", "two", "three", "two"]


async def test_the_local_retriever_raises_what_the_engine_returns():
    retriever = LocalRetriever(Engine(Recorder("queries"), Recorder("tools"), None))
    assert retriever.fingerprint == "queries"
    with pytest.raises(UnknownIndex):
        await retriever.search("tools", Query("rain"))
    await retriever.load("tools", EVERYDAY)
    assert (await retriever.search("tools", Query("rain"))).hits[0].id == "get_weather"
