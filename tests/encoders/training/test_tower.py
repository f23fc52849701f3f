"""The shortcuts must change nothing: each is checked against sentence-transformers running the whole model."""

import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer

from turnout_encoders.models import DEFAULT_MODEL, resolve
from turnout_encoders.training import Example, Hyperparameters, tower, trainer
from turnout_encoders.training.contrast import info_nce
from turnout_encoders.training.tower import Tower
from turnout_encoders.types import Document

TEXTS = ["refund", "what is the weather in Oslo " * 9, "put this into French", "refund", "book a room"]
SMALL = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
ARCHITECTURES = {
    "bert": lambda: transformers.BertModel(transformers.BertConfig(**SMALL)),
    "mpnet": lambda: transformers.MPNetModel(transformers.MPNetConfig(**SMALL)),
    "distilbert": lambda: transformers.DistilBertModel(transformers.DistilBertConfig(**SMALL, hidden_dim=32)),
    "t5": lambda: transformers.T5EncoderModel(transformers.T5Config(d_model=16, d_kv=4, d_ff=32, num_layers=3)),
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    tokenizer = transformers.AutoTokenizer.from_pretrained(resolve(DEFAULT_MODEL)[0].folder)
    found = {}
    for name, build in ARCHITECTURES.items():
        folder = tmp_path_factory.mktemp(name)
        torch.manual_seed(0)
        build().save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        found[name] = resolve(str(folder))[0]
    return found


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_cached_layers_give_the_vectors_of_the_whole_model(models, architecture):
    model = models[architecture]
    expected = SentenceTransformer(str(model.folder), device="cpu").encode(
        TEXTS, prompt="query: ", normalize_embeddings=True, convert_to_tensor=True
    )
    encoder = Tower(model, "query: ", Hyperparameters(), "cpu")
    encoder.embed(TEXTS[:2])
    for _ in ("partly cached", "all cached"):
        torch.testing.assert_close(encoder.embed(TEXTS).detach(), expected.clone())
    assert (TEXTS[0] in encoder._cache) == (architecture != "t5")


@pytest.mark.parametrize("limit", ["CACHE_BYTES", "ACTIVATION_BUDGET"])
def test_running_out_of_room_changes_no_gradient(models, monkeypatch, limit):
    def gradients():
        encoder = Tower(models["bert"], "", Hyperparameters(), "cpu")
        (encoder.embed(TEXTS[:2])[:, 0].sum() + encoder.embed(TEXTS)[:, 1].sum()).backward()
        return [parameter.grad for parameter in encoder.parameters]

    expected = gradients()
    monkeypatch.setattr(tower, limit, -1)
    torch.testing.assert_close(gradients(), expected)


def test_a_round_gives_the_tool_encoder_the_gradient_of_all_its_batches(models, monkeypatch):
    monkeypatch.setattr(trainer.Trainer, "_descend", lambda *_: None)
    documents = [Document(name, name) for name in ("refund", "weather", "room")] + [Document("twin", "refund")]
    examples = [Example("money back", ("twin",)), Example("rain?", ("weather", "room"))]
    query, tool, plain = (Tower(models["bert"], "", Hyperparameters(), "cpu") for _ in range(3))

    stepper = trainer.Trainer(query, tool, documents, Hyperparameters(), steps=1000)
    stepper.step(examples[:1], last=False)
    stepper.step(examples[1:], last=True)

    # The twin is not a fourth column: it would be a negative of its own text.
    similarities = query.embed(["money back", "rain?"]) @ plain.embed(["refund", "weather", "room"]).T
    (2 * info_nce(similarities, torch.tensor([[1, 0, 0], [0, 1, 1]]).bool(), 0.05)).backward()
    torch.testing.assert_close([each.grad for each in tool.parameters], [each.grad for each in plain.parameters])
