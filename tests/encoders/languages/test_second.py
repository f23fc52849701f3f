"""The second model, from the text that first needs it to the reply. The real one is loaded once."""

import asyncio
import csv
import logging
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants

from tests.support.machine import ROOT
from tests.support.search_rig import EVERYDAY, Recorder, ids, search, tool
from turnout_encoders import EncoderConfig
from turnout_encoders.config import BASE_MODEL
from turnout_encoders.languages import second as second_module
from turnout_encoders.languages.mapping import Map
from turnout_encoders.languages.second import SecondModel
from turnout_encoders.process import wire
from turnout_encoders.runtimes import fetching
from turnout_encoders.runtimes.embedder import load_embedders
from turnout_encoders.runtimes.second_model import MappedModel, onward_map
from turnout_encoders.search import Engine, LocalRetriever
from turnout_encoders.types import Filter, ModelError, Query

with (ROOT / "benchmarks/retrieval/languages.tsv").open(encoding="utf-8") as file:
    ROWS = list(csv.DictReader(file, delimiter="\t"))
RAIN = "Будет ли завтра дождь?"
TAXI = tool("t17", "Заказать такси по адресу", source="city")


@pytest.fixture(scope="module")
def real():
    config = EncoderConfig(device="cpu", threads=1)
    return MappedModel(*load_embedders(config), config).load()


class Slow:
    """The real second model, which arrives when the test says so."""

    def __init__(self, embedders, on_disk):
        self._embedders, self._on_disk = embedders, on_disk
        self.arrives, self.fails, self.loads = threading.Event(), False, 0

    def on_disk(self):
        return self._on_disk

    def load(self):
        self.loads += 1
        assert self.arrives.wait(60)
        if self.fails:
            raise ModelError("The hub can't be reached.")
        return self._embedders


def opened(real, documents=EVERYDAY, *, on_disk=False, there=False):
    source = Slow(real, on_disk)
    if there:
        source.arrives.set()
    engine = Engine(Recorder(), Recorder(), None, second=SecondModel(source, patient=there))
    engine.load("tools", documents)
    return engine, source


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(("asked", "described"), [("ru", "en"), ("zh", "en"), ("ru", "ru"), ("en", "zh"), ("zh", "ru")])
def test_a_request_in_one_language_finds_its_tool_in_another(real, asked, described):
    engine, _ = opened(real, [tool(f"t{n}", row[described]) for n, row in enumerate(ROWS)], there=True)
    assert sum(ids(engine, row[f"{asked} query"])[0] == f"t{n}" for n, row in enumerate(ROWS)) >= 15


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Wird es morgen regnen?", "get_weather"),
        ("devuélvele el dinero al cliente", "refund_order"),
        ("please 退款 for number 1182", "refund_order"),
        ("уменьши `IMG_2041.png` вдвое", "resize_image"),
        ("도쿄행 비행기 예약해 줘", "book_flight"),
    ],
)
def test_latin_mixed_and_quoting_queries(real, text, wanted):
    found = search(opened(real, there=True)[0], text)
    assert (found.hits[0].id, found.unread) == (wanted, False)
    assert np.linalg.norm(found.vector) == pytest.approx(1, abs=1e-5)


def test_a_query_that_shares_only_a_topic_with_a_tool_is_not_good_for_it(real):
    engine, _ = opened(real, [*EVERYDAY, tool("charge_card", "Charge a customer's saved card.")], there=True)
    for text in ("Kartenstreitigkeiten auflisten", "toon de kaartgeschillen", "luettele korttikiistat", "卡片争议"):
        for found in (search(engine, text), search(engine, "charge_card", steps=(text,))):
            assert (found.hits[0].id, found.match) == ("charge_card", "weak"), text
    assert search(engine, "cobra la tarjeta del cliente").match == "good"


def test_context_and_steps_are_read_too(real):
    engine, _ = opened(real, there=True)
    assert ids(engine, "ok", context=("Я хочу улететь в Рим",))[0] == "book_flight"
    assert set(ids(engine, "do both", steps=("明天会下雨吗", "给安娜发一封邮件"))[:2]) == {"get_weather", "send_email"}
    assert search(engine, "Спасибо, до свидания").match == "none"


def test_english_asks_for_nothing_and_gets_the_same_answer_beside_other_languages(real):
    engine, source = opened(real, [*EVERYDAY, tool("sakenowa", "Rank brands of sake.")])
    alone = search(engine, "Will it rain in Zürich?", context=("hello",), steps=("get_weather",))
    assert (source.loads, alone.unread) == (0, False)
    source.arrives.set()
    eventually(lambda: not search(engine, "дождь").unread)
    _, beside = engine.search([("tools", Query(RAIN)), ("tools", Query("Is it sunny?"))])
    assert np.allclose(beside.vector, Recorder().encode(["Is it sunny?"])[0], atol=1e-7)


@pytest.mark.parametrize(
    "query", [Query("погода forecast"), Query("ok", context=(RAIN,)), Query("rain", steps=(RAIN,))]
)
def test_until_it_is_there_a_search_says_so_and_is_never_good(real, query):
    engine, source = opened(real)
    waiting, english = engine.search([("tools", query), ("tools", Query("send an email"))])
    assert (waiting.unread, waiting.retry, waiting.match) == (True, False, "weak")
    assert (english.unread, english.match) == (False, "good")
    source.arrives.set()
    eventually(lambda: not engine.search([("tools", query)])[0].unread)
    [late], [early] = (each.search([("tools", query)]) for each in (engine, opened(real, there=True)[0]))
    assert (late.hits, late.hits[0].id, source.loads) == (early.hits, "get_weather", 1)


def test_tools_that_were_indexed_without_it_are_indexed_again(real):
    engine, source = opened(real, [*EVERYDAY, TAXI])
    engine.load("next", [*EVERYDAY[1:], TAXI])
    assert search(engine, "I need a cab").unread
    assert not search(engine, "I need a cab", filter=Filter(sources=("other",))).unread
    assert not search(engine, "send an email").unread  # a good match among the tools that were read
    source.arrives.set()
    for index in ("tools", "next"):
        eventually(lambda index=index: not search(engine, "I need a cab", index).unread)
    assert (
        search(engine, "I need a cab").hits
        == search(opened(real, [*EVERYDAY, TAXI], there=True)[0], "I need a cab").hits
    )
    assert ids(engine, "I need a cab", index="next")[0] == TAXI.id


async def test_a_search_waits_for_a_model_on_the_disk_and_others_pass_it(real):
    engine, source = opened(real, on_disk=True)
    retriever = LocalRetriever(engine)
    waiting = asyncio.create_task(retriever.search("tools", Query(RAIN)))
    await asyncio.to_thread(eventually, lambda: source.loads)
    assert (await retriever.search("tools", Query("send an email"))).match == "good"
    assert not waiting.done()
    source.arrives.set()
    assert not (await waiting).unread


async def test_it_waits_only_so_long(real, monkeypatch):
    monkeypatch.setattr(second_module, "PATIENCE_S", 0.05)
    engine, source = opened(real, on_disk=True)
    found = await LocalRetriever(engine).search("tools", Query(RAIN))
    source.arrives.set()
    stream = asyncio.StreamReader()
    stream.feed_data(wire.pack_found(1, found))
    assert wire.unpack_found(await wire.read(stream)).unread


def test_a_failure_is_logged_once_and_tried_again_later(real, monkeypatch, caplog):
    engine, source = opened(real, there=True)
    source.fails = True
    assert all(search(engine, RAIN).unread for _ in range(3))
    assert (source.loads, caplog.text.count("The hub can't be reached.")) == (1, 1)
    source.fails, later = False, time.monotonic() + second_module.RETRY_S
    monkeypatch.setattr(second_module.time, "monotonic", lambda: later)
    assert ids(engine, RAIN)[0] == "get_weather"


def test_another_english_model_gets_a_map_of_its_own(real, tmp_path):
    class Turned(Recorder):
        def encode(self, texts):
            return np.roll(super().encode(texts), 7, axis=1)

    texts = [row[column] for row in ROWS for column in ("en", "en query")]
    onward = onward_map(Recorder(), Turned("turned"), texts, tmp_path)
    assert np.vecdot(onward(Recorder().encode(texts)), Turned().encode(texts)).min() > 0.9
    unseen = Recorder().encode(["rotate the API key"])
    assert np.allclose(onward_map(Recorder(), Recorder(), texts, tmp_path)(unseen), unseen, atol=0.01)


def test_a_map_learns_a_bend_and_survives_its_file(tmp_path):
    sources = np.random.default_rng(0).normal(size=(500, 3)).astype(np.float32)
    sources /= np.linalg.norm(sources, axis=1, keepdims=True)
    Map.fit(sources[:400], np.abs(sources[:400]), sources[:100]).write(tmp_path / "map")
    assert np.vecdot(Map.read(tmp_path / "map")(sources[400:]), np.abs(sources[400:])).mean() > 0.98


def test_a_download_shows_progress_and_clears_what_an_earlier_one_left(tmp_path, monkeypatch, caplog):
    blobs = tmp_path / "models--sentence-transformers--paraphrase-multilingual-MiniLM-L12-v2" / "blobs"
    blobs.mkdir(parents=True)
    (blobs / "growing.incomplete").write_bytes(bytes(3 * 10**6))
    (abandoned := blobs / "abandoned.incomplete").touch()
    os.utime(abandoned, (0, 0))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(fetching, "_REPORT_S", 0.01)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with caplog.at_level(logging.WARNING), pytest.raises(ModelError, match="can't be downloaded"):
        fetching.fetch_second(EncoderConfig(), "cpu")
    assert "3 of 471 MB" in caplog.text
    assert not abandoned.exists()


OFFLINE = """
import turnout

with turnout.open(demo=True, device="cpu") as client:
    english = client.route("list card disputes")
    assert not english.degraded and english.match == "good", english
    route = client.route("Покажи споры по картам")
    assert route.degraded and route.match == "weak" and "other than English" in route.note, route
"""


def test_where_it_cannot_be_had_the_reply_says_so(real, tmp_path):
    folder = "models--" + BASE_MODEL.partition("@")[0].replace("/", "--")
    (tmp_path / folder).symlink_to(Path(constants.HF_HUB_CACHE, folder))
    env = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    ran = subprocess.run([sys.executable, "-c", OFFLINE], env=env, capture_output=True, encoding="utf-8")
    assert ran.returncode == 0, ran.stderr


def test_an_example_in_another_language_finds_its_tool_and_changes_nothing_else_of_it(real):
    english, russian = ("recipe for sourdough",), ("кто выиграл шахматную олимпиаду",)
    engine, _ = opened(real, [*EVERYDAY, tool("web", "Search the web.", examples=english)], there=True)
    engine.load("both", [*EVERYDAY, tool("web", "Search the web.", examples=english + russian)])
    found = search(engine, "победитель олимпиады по шахматам", "both")
    assert found.hits[0].id == "web" and found.match != "none"
    for text in ("look it up online", "how to bake sourdough bread", RAIN):
        assert search(engine, text, "both").hits == search(engine, text).hits
