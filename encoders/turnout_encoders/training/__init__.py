"""Fine-tune a query encoder and a tool encoder on queries whose right tools are known."""

from turnout_encoders.training.job import train
from turnout_encoders.training.types import Checkpoint, Example, Hyperparameters, TrainingError, TrainingReport

__all__ = ["Checkpoint", "Example", "Hyperparameters", "TrainingError", "TrainingReport", "train"]
