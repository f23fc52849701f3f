import faiss
import numpy as np
import pytest

from turnout_encoders.search.nearest import FaissNearest


@pytest.mark.parametrize("version", [faiss.__version__, "1.13.0"])
def test_a_filter_is_honoured_even_if_it_bars_all_that_is_near(version, monkeypatch):
    monkeypatch.setattr(faiss, "__version__", version)
    vectors = np.random.default_rng(0).standard_normal((3000, 32), np.float32)
    index, scores = FaissNearest(vectors), vectors @ vectors[0]
    allowed = scores < np.quantile(scores, 0.6)
    [rows] = index.search(vectors[:1], 50, allowed)
    assert len(set(rows)) == 50
    assert allowed[rows].all()
    assert scores[rows].mean() > np.quantile(scores, 0.45)
    assert sorted(index.search(vectors[:1], 3, np.arange(3000) == 7)[0]) == [-1, -1, 7]
