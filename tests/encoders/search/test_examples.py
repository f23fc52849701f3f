"""An operator's example finds its tool, and costs nothing else anything."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import turnout.demo
from tests.support.search_rig import loaded, search
from turnout.catalog.documents import document
from turnout.catalog.importers.formats import read_catalogs
from turnout_encoders.search import dense
from turnout_encoders.search.examples import ExampleIndex
from turnout_encoders.search.indexed_tool import UNIT, IndexedTool
from turnout_encoders.search.nearest import FaissNearest
from turnout_encoders.types import Filter, Query

DEMO = [document(tool) for tool in read_catalogs([Path(turnout.demo.__file__).with_name("demo.jsonl")])["demo"]]
WEB = "websearch/search_web"
THREE = ("who won the chess olympiad", "how tall is Mount Kilimanjaro", "recipe for sourdough")
TOPICS = """volcanoes, the violin, penguins, Stonehenge, origami, comets, espresso, judo, the Vikings, lavender, opera,
glaciers, beekeeping, Saturn, tango, marble, sushi, lighthouses, the Sahara, crosswords, mushrooms, Beethoven, kites,
coral reefs, the Incas""".replace("\n", " ").split(", ")
FORMS = ("the history of {}", "a poem on {}", "why do people love {}", "myths about {}")
HUNDRED = (*THREE, *(form.format(topic) for topic, form in product(TOPICS, FORMS)))[:100]


def with_examples(examples):
    return [replace(each, examples=tuple(examples)) if each.id == WEB else each for each in DEMO]


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    engine = loaded(DEMO, tmp_path_factory.mktemp("cache"))
    engine.load("hundred", with_examples(HUNDRED))
    return engine


def relevances(engine, text, index):
    return {hit.id: hit.relevance for hit in search(engine, text, index, k=len(DEMO)).hits}


def test_each_of_a_hundred_examples_finds_its_tool(engine):
    texts = [*THREE, *(f"{example.upper()}?" for example in THREE), *(f"{example} please" for example in HUNDRED)]
    for text, found in zip(texts, engine.search([("hundred", Query(text)) for text in texts]), strict=True):
        assert (found.hits[0].id, found.match) == (WEB, "good"), text


@pytest.mark.parametrize("text", ["chess olympiad winner", "the height of Kilimanjaro", "how to bake sourdough bread"])
def test_so_do_other_words_for_it(engine, text):
    found = search(engine, text, "hundred")
    assert found.hits[0].id == WEB and found.match != "none"


def test_descriptions_and_small_talk_get_what_they_got_before(engine):
    for text in [each.description for each in DEMO] + ["thanks, that's all", "good morning"]:
        before, after = (search(engine, text, index) for index in ("tools", "hundred"))
        assert (after.hits[0], after.match) == (before.hits[0], before.match), text


@settings(max_examples=8)
@given(st.lists(st.sampled_from(HUNDRED), max_size=5), st.sampled_from([*THREE, "search the web", "refund my order"]))
def test_more_examples_never_lower_their_tool_or_move_another(engine, fewer, text):
    engine.holds("tools"), engine.holds("hundred")  # so that these two stay
    engine.load(name := repr(fewer), with_examples(fewer))
    before, after = relevances(engine, text, name), relevances(engine, text, "hundred")
    assert after.pop(WEB) >= before.pop(WEB) and after == before


def test_an_example_beats_another_tools_very_description(engine):
    engine.holds("hundred")
    engine.load("rival", with_examples([DEMO[0].description]))
    assert search(engine, DEMO[0].description, "rival").hits[0].id == WEB != DEMO[0].id


def test_a_filter_and_a_team_keep_an_example_out(engine):
    [own] = [replace(each, team="red") for each in with_examples(THREE) if each.id == WEB]
    engine.load("teams", [*DEMO, own])
    for wanted, match in (
        (Filter(team="red"), "good"),
        (Filter(), "none"),
        (Filter(team="red", exclude=(WEB,)), "none"),
    ):
        assert search(engine, THREE[2], "teams", filter=wanted).match == match


def on_torchs_device(vectors):
    """The GPU's index, which runs on the CPU where there is none."""
    from turnout_encoders.runtimes import device_nearest, devices

    return device_nearest.nearest_on(devices.choose_device("auto"))(vectors)


@pytest.mark.parametrize("nearest", [FaissNearest, on_torchs_device])
def test_among_many_examples_only_candidates_are_scored(nearest, monkeypatch):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(30, 100, 64)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    tools = [IndexedTool(DEMO[0], None, None, 0, tuple((own * UNIT).astype(np.int16)), None) for own in vectors]
    index, scored, scores = ExampleIndex(tools, nearest), [], dense.DenseIndex.scores
    monkeypatch.setattr(dense.DenseIndex, "scores", lambda *given: scored.append(len(given[1])) or scores(*given))
    for allowed in (np.ones(30, bool), np.arange(30) % 2 == 1):
        for vector in vectors[7]:
            lifts = index.lifts(vector, allowed)
            assert lifts[7] == pytest.approx(0.75, abs=0.01) and np.delete(lifts, 7).max() < 0.3
    assert max(scored) < 200
