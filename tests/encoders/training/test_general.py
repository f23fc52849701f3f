import json
from itertools import islice, repeat

import numpy as np
import pytest
import torch

from tests.support.office import DOCUMENTS, TRAINING
from turnout_encoders.models import BASE_MODEL, resolve
from turnout_encoders.models.loading import load_whole
from turnout_encoders.training import Example
from turnout_encoders.training.general.batches import TrainingBatch, batches
from turnout_encoders.training.general.fit import fit
from turnout_encoders.training.general.packed import PackedTower
from turnout_encoders.training.general.sets import WRITTEN, lines, read_sets


@pytest.fixture(scope="module")
def base():
    return resolve(BASE_MODEL)[0]


def test_packed_texts_dont_see_each_other(base):
    texts, tower = (
        ["hi", "refund order 1182", "list the pods that keep restarting " * 8],
        PackedTower(base, torch.float32),
    )
    with torch.no_grad():
        packed = tower.embed(tower.tokenize(texts))
    np.testing.assert_allclose(packed, load_whole(base, "cpu").encode(texts), atol=1e-5)


def test_steps_lower_the_loss_by_changing_only_the_layers_matrices(base):
    tower = PackedTower(base, torch.float32)
    first, *_, last = fit(tower, repeat(TrainingBatch(DOCUMENTS, [*TRAINING[:6], Example("thanks", ())])), 3)
    assert last < first
    assert all(name.startswith("encoder.layer.") and change.any() for name, change in tower.changes().items())


def test_a_batch_holds_a_tool_for_each_request_and_a_seed_repeats_it(shared):
    sets = read_sets(shared / "training")
    drawn = list(islice(batches(sets, seed=0), 60))
    assert drawn == list(islice(batches(sets, seed=0), 60))
    for tools, requests in drawn:
        ids = {tool.id for tool in tools}
        assert len(ids) == len(tools)
        assert all(ids.intersection(request.tools) for request in requests if request.tools)
    assert len({task for each in sets for task in each.tasks}) == len(lines(WRITTEN / "tasks.tsv"))


def test_no_written_line_is_a_test_query(shared):
    def plain(text):
        return text.casefold().strip(" .?!")

    written = {plain(cell) for path in WRITTEN.iterdir() for line in lines(path) for cell in line.split("\t")}
    tested = {plain(json.loads(line)["query"]) for path in shared.glob("data/*/test*.jsonl") for line in lines(path)}
    assert not written & tested
