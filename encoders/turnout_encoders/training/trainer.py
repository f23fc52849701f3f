"""Take the optimiser's steps.

A batch has far more tool text than query text, and the next batch needs mostly the same tools. So the query encoder
steps on every batch and the tool encoder once a round of batches. Within a round a tool is encoded once, when it is
first needed, and gathers the gradient of every batch: since the tool encoder stands still meanwhile, that is exact.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from turnout_encoders.search.texts import query_parts, views
from turnout_encoders.training.contrast import candidates, info_nce
from turnout_encoders.training.tower import Tower
from turnout_encoders.training.types import Example, Hyperparameters
from turnout_encoders.types import Document

MAX_ROUND = 8  # batches
MIN_ROUNDS = 50  # a short run has shorter rounds, so that the tool encoder still gets this many steps
TOOL_RATE = 2.0  # times the learning rate, in a full round: the tool encoder's steps are fewer and surer
WARM_UP = 0.08  # of the steps; the rate then falls linearly to 0


class Trainer:
    def __init__(
        self, query: Tower, tool: Tower, documents: Sequence[Document], hyperparameters: Hyperparameters, steps: int
    ) -> None:
        self._query, self._tool = query, tool
        self._hyperparameters = hyperparameters
        # Tools that are encoded as the same text are one tool to the encoder: if one is right, so is the other.
        rows: dict[tuple[tuple[str, float], ...], int] = {}
        self._rows = {document.id: rows.setdefault(tuple(views(document)), len(rows)) for document in documents}
        self._views = list(rows)
        self._mining_vectors = torch.zeros(len(rows), tool.dimension, device=tool.device)  # as last encoded
        self._round: dict[int, tuple[Tensor, Tensor]] = {}  # row -> its vector, and a copy that gathers gradients
        self._round_length = min(max(steps // MIN_ROUNDS, 1), MAX_ROUND)
        self._step, self._steps = 0, steps
        self._optimisers = {
            tower: torch.optim.AdamW(tower.parameters, betas=(0.9, 0.98), fused=True) for tower in (query, tool)
        }

    def refresh(self, embed: Callable[[Sequence[str]], Tensor]) -> None:
        """Bring every tool's vector up to date, given the tool encoder as it is now."""
        self._mining_vectors = self._tool_vectors(range(len(self._views)), embed)

    def step(self, batch: Sequence[Example], *, last: bool) -> float:
        """Learn from one batch and return its loss. The `last` batch of an epoch ends the round."""
        right = torch.zeros(len(batch), len(self._views), dtype=torch.bool)
        for number, example in enumerate(batch):
            right[number, [self._rows[tool] for tool in example.tools]] = True
        right = right.to(self._mining_vectors.device)
        queries = self._query.embed([" ".join(query_parts(example.text)) for example in batch])
        self._encode(candidates(queries.detach() @ self._mining_vectors.T, right, self._hyperparameters.hard_negatives))
        tools = torch.stack([copy for _, copy in self._round.values()])
        loss = info_nce(queries @ tools.T, right[:, list(self._round)], self._hyperparameters.temperature)
        torch.autograd.backward(loss)
        self._step += 1
        self._descend(self._query, 1.0)
        if last or self._tool.full or self._step % self._round_length == 0:
            vectors, copies = zip(*self._round.values(), strict=True)
            torch.autograd.backward(vectors, [copy.grad for copy in copies])
            self._descend(self._tool, TOOL_RATE if self._round_length == MAX_ROUND else 1.0)
            self._round = {}
        return loss.item()

    def _encode(self, rows: Sequence[int]) -> None:
        if new := [row for row in rows if row not in self._round]:
            vectors = self._tool_vectors(new, self._tool.embed)
            self._mining_vectors[new] = vectors.detach()
            for row, vector in zip(new, vectors, strict=True):
                self._round[row] = vector, vector.detach().requires_grad_()

    def _tool_vectors(self, rows: Sequence[int], embed: Callable[[Sequence[str]], Tensor]) -> Tensor:
        """Encode tools as they are served: as the weighted sum of their views."""
        parts = iter(embed([text for row in rows for text, _ in self._views[row]]))
        sums = [torch.stack([weight * next(parts) for _, weight in self._views[row]]).sum(dim=0) for row in rows]
        return torch.nn.functional.normalize(torch.stack(sums))

    def _descend(self, tower: Tower, rate: float) -> None:
        position = (self._step - 0.5) / self._steps
        schedule = min(position / WARM_UP, (1 - position) / (1 - WARM_UP))
        optimiser = self._optimisers[tower]
        optimiser.param_groups[0]["lr"] = self._hyperparameters.learning_rate * rate * schedule
        optimiser.step()
        optimiser.zero_grad()
        tower.release()
