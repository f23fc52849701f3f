import numpy as np

from turnout_encoders import EncoderConfig
from turnout_encoders.models import BASE_MODEL, DEFAULT_MODEL, locate, resolve
from turnout_encoders.models.difference import read_difference, write_difference
from turnout_encoders.runtimes.embedder import load_embedders


def test_a_difference_keeps_the_strongest_directions(tmp_path):
    write_difference(tmp_path / "d", {"a.weight": np.diag(np.float32([0.1, 3, -2]))}, rank=2)
    np.testing.assert_allclose(read_difference(tmp_path / "d")["a.weight"], np.diag([0, 3, -2]), atol=5e-3)


def test_the_shipped_difference_is_small():
    assert locate.DIFFERENCE.stat().st_size <= 3_000_000


def test_the_default_model_shares_what_was_learned_with_its_base_but_no_cached_vector():
    (query, tool), (base_query, base_tool) = (
        load_embedders(EncoderConfig(name, device="cpu", threads=1)) for name in (DEFAULT_MODEL, BASE_MODEL)
    )
    assert query.fingerprint == base_query.fingerprint
    assert tool.fingerprint != base_tool.fingerprint
    texts = ["refund order 1182", "will it rain in Oslo tomorrow?", "list the pods that keep restarting"]
    assert np.vecdot(query.encode(texts), base_query.encode(texts)).min() > 0.85


def test_a_rebuilt_difference_is_another_model_to_the_caches(tmp_path, monkeypatch):
    shipped, _ = resolve(DEFAULT_MODEL)
    write_difference(tmp_path / "d", {"a.weight": np.eye(2, dtype=np.float32)}, rank=1)
    monkeypatch.setattr(locate, "DIFFERENCE", tmp_path / "d")
    assert resolve(DEFAULT_MODEL)[0].identity != shipped.identity
