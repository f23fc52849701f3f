"""Fit the public model to the batches."""

from collections.abc import Iterator
from itertools import islice

import torch
from torch import Tensor

from turnout_encoders.search.texts import spell
from turnout_encoders.training.contrast import info_nce
from turnout_encoders.training.general.batches import TrainingBatch
from turnout_encoders.training.general.packed import PackedTower

LEARNING_RATE = 5e-5
WARM_UP = 20  # steps; the rate then falls linearly to a tenth
TEMPERATURE = 0.05
# The cosine of "no tool", which small talk must choose and requests must not. It holds `relevance` to its scale.
NO_TOOL = 0.25
HOPELESS = 8  # a request whose tool ranks this low is left out: many captions make sense only on their own page
_TOOL_TOKENS = 36
_NAME_WEIGHT = 0.6  # as in serving


def fit(tower: PackedTower, batches: Iterator[TrainingBatch], steps: int) -> Iterator[float]:
    """Train lazily: take a step, and yield its loss."""
    optimiser = torch.optim.AdamW(tower.weights.values(), weight_decay=0, fused=True)
    for step, batch in enumerate(islice(batches, steps)):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / WARM_UP, 1 - 0.9 * step / steps)
        loss = _loss(tower, batch)
        tower.descend(loss, optimiser)
        yield loss.item()


def _loss(tower: PackedTower, batch: TrainingBatch) -> Tensor:
    tools, requests = batch
    texts = [spell(tool.name) for tool in tools] + [tool.description or tool.name for tool in tools]
    vectors = tower.embed(tower.tokenize(texts, _TOOL_TOKENS) + tower.tokenize([each.text for each in requests]))
    names, descriptions, queries = torch.split(vectors, [len(tools), len(tools), len(requests)])
    similarities = queries @ torch.nn.functional.normalize(_NAME_WEIGHT * names + descriptions).T
    similarities = torch.nn.functional.pad(similarities, (0, 1), value=NO_TOOL)
    right = torch.tensor([[*(tool.id in each.tools for tool in tools), not each.tools] for each in requests])
    best_right = similarities.masked_fill(~right, -1).amax(dim=1, keepdim=True)
    is_small_talk = right[:, -1]
    kept = ((similarities > best_right).sum(dim=1) < HOPELESS) | is_small_talk
    return info_nce(similarities[kept], right[kept], TEMPERATURE)
