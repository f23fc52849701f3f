"""Compute the contrastive loss, and mine its negatives. `right` is a (queries, tools) mask throughout."""

import torch
from torch import Tensor


def info_nce(similarities: Tensor, right: Tensor, temperature: float) -> Tensor:
    """Contrast each right tool with the query's wrong tools, never with another right one. Queries weigh the same."""
    logits = similarities / temperature
    # Finite, so that a query with no wrong tool has a gradient of 0 rather than NaN.
    wrong = logits.masked_fill(right, torch.finfo(logits.dtype).min).logsumexp(dim=1, keepdim=True)
    losses = torch.nn.functional.softplus(wrong - logits) * right
    return (losses.sum(dim=1) / right.sum(dim=1)).mean()


def candidates(similarities: Tensor, right: Tensor, hard_negatives: int) -> list[int]:
    """Choose the batch's right tools, which are also in-batch negatives, and each query's hard negatives."""
    nearest = similarities.masked_fill(right, -torch.inf).topk(min(hard_negatives, right.shape[1]), dim=1).indices
    return right.scatter(1, nearest, True).any(dim=0).nonzero().flatten().tolist()
