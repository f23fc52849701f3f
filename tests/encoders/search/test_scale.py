import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.search_rig import EVERYDAY, Recorder, search
from turnout_encoders.search import Engine
from turnout_encoders.search.scale import Scale, measure_scale
from turnout_encoders.types import Query

REMEMBERED = {}


class Crowded(Recorder):
    """The default model with its vectors squeezed into a cone, as e5's are: unlike texts have the cosine `usual`."""

    def __init__(self, usual):
        super().__init__(f"crowded {usual}")
        self._usual, self.dimension = usual, self.dimension + 1

    def encode(self, texts):
        new = [text for text in texts if text not in REMEMBERED]
        REMEMBERED.update(zip(new, super().encode(new), strict=True))
        rows = [[*(REMEMBERED[text] * (1 - self._usual) ** 0.5), self._usual**0.5] for text in texts]
        return np.array(rows, np.float32).reshape(len(texts), self.dimension)


def scaled(model):
    engine = Engine(model, model, None, scale=measure_scale(model, model))
    engine.load("tools", EVERYDAY)
    return engine


def test_the_default_model_measures_as_its_constants_say():
    scale = measure_scale(Crowded(0), Crowded(0))
    assert scale.gain == pytest.approx(1, abs=0.03)
    assert np.linalg.norm(scale.centre) < 0.05
    assert (scale.reads_english, scale.multilingual) == (Scale().reads_english, Scale().multilingual)


@pytest.mark.parametrize("usual", [0.4, 0.8, 0.95])
def test_a_crowded_model_gives_the_default_models_scores(usual):
    ours, theirs = scaled(Crowded(0)), scaled(Crowded(usual))
    for query in (Query("will it rain?"), Query("refund the order"), Query("yes", context=("Book me a flight",))):
        [expected], [found] = (engine.search([("tools", query)]) for engine in (ours, theirs))
        assert (found.hits[0].id, found.match) == (expected.hits[0].id, expected.match)
        assert found.hits[0].relevance == pytest.approx(expected.hits[0].relevance, abs=0.06)
    assert search(theirs, "the history of Byzantium").match == "none"
    assert not search(theirs, "thank you", min_relevance=0.3).hits


def test_what_is_learned_stays_in_the_models_own_space():
    model = Crowded(0.8)
    engine = scaled(model)
    assert engine.fingerprint == model.fingerprint
    assert np.allclose(search(engine, "will it rain?").vector, model.encode(["will it rain?"])[0], atol=1e-5)


@given(st.integers(0, 99), st.floats(0, 0.98), st.floats(0.3, 4))
def test_any_scale_can_be_undone(seed, offset, gain):
    vector, direction = (each / np.linalg.norm(each) for each in np.random.default_rng(seed).normal(size=(2, 8)))
    scale = Scale(offset * direction, gain)
    assert np.allclose(scale.original(scale.for_query(vector)), vector)


def test_a_model_that_tells_nothing_apart_is_never_sure():
    engine = scaled(Crowded(1))
    assert search(engine, "will it rain?").match != "good"
