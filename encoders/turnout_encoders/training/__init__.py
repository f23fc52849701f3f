"""Fine-tuning a query encoder and a tool encoder on queries whose right tools are known."""

from turnout_encoders.training.job import train
from turnout_encoders.training.types import Checkpoint, Example, Hyperparameters, Report, TrainingError

__all__ = ["Checkpoint", "Example", "Hyperparameters", "Report", "TrainingError", "train"]
