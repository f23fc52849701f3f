"""A trained model's folder from 4715e67 gives the same vectors, and keeps what was learned with it.

That commit's `turnout train` wrote `model-4715e67/`, starting from a tiny random BERT. `model-4715e67.json` holds the
fingerprints and the fp32 vectors that the same commit got from it. Never write them again.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.office import DOCUMENTS, TRAINING
from turnout_encoders import EncoderConfig
from turnout_encoders.runtimes.embedder import load_embedders
from turnout_encoders.training import Hyperparameters, train

MODEL = Path(__file__).with_name("model-4715e67")
SAID = json.loads(MODEL.with_suffix(".json").read_bytes())

ENCODE = """
import json, sys
sys.modules["torch"] = None  # as in the small install
import encoders
from turnout_encoders import EncoderConfig
from turnout_encoders.runtimes.embedder import load_embedders

assert encoders.MINE
model, precision, *texts = sys.argv[1:]
embedders = load_embedders(EncoderConfig(model, device="cpu", cache_dir="cache", quantize=precision == "int8"))
print(json.dumps([{"fingerprint": each.fingerprint, "vectors": each.encode(texts).tolist()} for each in embedders]))
"""


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 2e-5), ("int8", 0.02)])
def test_it_opens_without_torch_beside_the_users_own_encoders_module(precision, tolerance, tmp_path):
    (tmp_path / "encoders.py").write_text("MINE = True")
    command = [sys.executable, "-c", ENCODE, MODEL, precision, *SAID["texts"]]
    query, tool = json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout)
    for old, new in ((SAID["query"], query), (SAID["tool"], tool)):
        assert new["fingerprint"] == old["fingerprint"]
        np.testing.assert_allclose(new["vectors"], old["vectors"], atol=tolerance)


def test_training_goes_on_from_it_and_may_replace_it(tmp_path):
    folder = shutil.copytree(MODEL, tmp_path / "model")
    config = EncoderConfig(str(folder), device="cpu", cache_dir=tmp_path / "cache", quantize=False)
    barely = Hyperparameters(epochs=1, learning_rate=1e-9)
    assert train(DOCUMENTS, TRAINING, folder, base=config, hyperparameters=barely).kept_epoch == 1
    assert json.loads((folder / "training.json").read_bytes())["base_model"] == str(folder)
    for old, new in zip((SAID["query"], SAID["tool"]), load_embedders(config), strict=True):
        np.testing.assert_allclose(new.encode(SAID["texts"]), old["vectors"], atol=2e-5)
