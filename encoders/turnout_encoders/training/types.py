"""What goes into training and what comes out."""

import math
from dataclasses import dataclass

from turnout_encoders.types import EncoderError


class TrainingError(EncoderError):
    """The data, the settings or the output folder won't do."""


@dataclass(frozen=True, slots=True)
class Example:
    text: str
    tools: tuple[str, ...]  # ids; each is a right answer


@dataclass(frozen=True, slots=True)
class Hyperparameters:
    epochs: int | None = None  # None: more for less data
    batch_size: int = 32
    learning_rate: float = 5e-4
    layers: int = 2  # how many of each transformer's layers learn, from the top
    hard_negatives: int = 8  # mined for each query
    temperature: float = 0.05
    pooling: str | None = None  # cls or mean; None: the base model's
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate", "layers", "temperature"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise TrainingError(f"The {name.replace('_', ' ')} must be a number above 0, not {value}.")
        for name in ("hard_negatives", "seed"):
            if not 0 <= (value := getattr(self, name)) < 2**63:
                raise TrainingError(f"The {name.replace('_', ' ')} must be from 0 to 2**63 - 1, not {value}.")
        if self.pooling not in (None, "cls", "mean"):
            raise TrainingError(f"The pooling must be cls or mean, not {self.pooling!r}.")


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """The encoders after an epoch, scored on the validation queries. Epoch 0 is the base model."""

    epoch: int
    loss: float | None
    hit_at_1: float
    mrr_at_10: float


@dataclass(frozen=True, slots=True)
class TrainingReport:
    """What a run did and how it scored. It is saved beside the encoders."""

    base_model: str
    base_tool_model: str | None
    hyperparameters: Hyperparameters
    device: str
    tools: int
    tools_without_queries: int
    training_queries: int
    validation_queries: int
    checkpoints: tuple[Checkpoint, ...]
    kept_epoch: int
