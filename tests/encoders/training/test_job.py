from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.support.office import DOCUMENTS, TRAINING, VALIDATION
from turnout_encoders import EncoderConfig
from turnout_encoders.models import DEFAULT_MODEL, resolve
from turnout_encoders.models.difference import read_difference
from turnout_encoders.runtimes.embedder import load_embedders
from turnout_encoders.training import Example, Hyperparameters, TrainingError, train

QUICK = Hyperparameters(epochs=1, batch_size=6, layers=1)
TOP = "encoder.layer.5.output.dense.weight"


def weights(folder):
    return load_file(folder / "model.safetensors")


def run(out, documents=DOCUMENTS, validation=VALIDATION, **changes):
    hyperparameters = replace(QUICK, **changes)
    base = EncoderConfig(device="cpu", threads=1)
    return train(documents, TRAINING, out, base=base, validation=validation, hyperparameters=hyperparameters)


@pytest.fixture(scope="module")
def base():
    model, _ = resolve(DEFAULT_MODEL)
    public = weights(model.folder)
    return public | {name: public[name] + change for name, change in read_difference(model.difference).items()}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    assert run(out).kept_epoch == 1
    return out


def test_the_two_encoders_learn_apart_and_only_in_their_top_layers(trained, base):
    query, tool = weights(trained / "query"), weights(trained / "tool")
    assert not np.array_equal(query[TOP], tool[TOP])
    for half in (query, tool):
        changed = [name for name in half if not np.array_equal(half[name], base[name])]
        assert TOP in changed
        assert all(name.startswith("encoder.layer.5.") for name in changed)


def test_the_seed_decides_the_weights_and_a_tool_without_queries_takes_no_part(trained, tmp_path):
    run(tmp_path / "same", documents=DOCUMENTS[:3])
    run(tmp_path / "other", seed=1)
    for half in ("query", "tool"):
        expected = weights(trained / half)[TOP]
        np.testing.assert_allclose(weights(tmp_path / "same" / half)[TOP], expected, atol=2e-5)
        assert not np.allclose(weights(tmp_path / "other" / half)[TOP], expected, atol=2e-4)


def test_the_best_checkpoint_is_kept_even_if_it_is_the_first(tmp_path, base):
    contrary = [Example(f"{text} walrus", ("book_room",)) for text in ("a place for the", "seat the", "host a")]
    report = run(tmp_path, validation=contrary, epochs=2, learning_rate=2e-3)
    assert report.checkpoints[0].mrr_at_10 > report.checkpoints[-1].mrr_at_10
    assert report.kept_epoch == 0
    assert all(np.array_equal(weights(tmp_path / half)[TOP], base[TOP]) for half in ("query", "tool"))


def test_a_run_that_diverges_on_its_last_step_saves_nothing(tmp_path):
    with pytest.raises(TrainingError, match="diverged"):
        run(tmp_path, batch_size=len(TRAINING), learning_rate=1e12)
    assert list(tmp_path.iterdir()) == []


def test_cls_pooling_is_trained_and_served_on_the_fast_path(tmp_path):
    from sentence_transformers import SentenceTransformer

    report = run(tmp_path / "model", pooling="cls", epochs=2)
    assert report.checkpoints[2].loss < report.checkpoints[1].loss
    reference = SentenceTransformer(str(tmp_path / "model" / "query"), device="cpu")
    assert reference[1].pooling_mode == "cls"
    query, _ = load_embedders(EncoderConfig(str(tmp_path / "model"), device="cpu", cache_dir=tmp_path / "cache"))
    assert query.runtime.description == "ONNX Runtime, int8"
    assert query.encode(["one walrus"])[0] @ reference.encode("one walrus") > 0.98


@pytest.mark.parametrize(
    ("documents", "examples", "message"),
    [
        (DOCUMENTS, TRAINING[::3], "queries for at least two tools"),
        (DOCUMENTS[1:], TRAINING, "one that the catalog lacks"),
        (DOCUMENTS + DOCUMENTS[:1], TRAINING, "Two tools have the id 'refund'"),
    ],
)
def test_data_that_can_teach_nothing_is_refused(tmp_path, documents, examples, message):
    with pytest.raises(TrainingError, match=message):
        train(documents, examples, tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    "setting", [{"epochs": 0}, {"learning_rate": float("nan")}, {"hard_negatives": -1}, {"pooling": "max"}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(TrainingError, match=next(iter(setting)).replace("_", " ")):
        Hyperparameters(**setting)
