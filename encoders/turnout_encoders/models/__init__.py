"""Find a model's files, and read what they say about turning text into a vector."""

from turnout_encoders.config import BASE_MODEL, DEFAULT_MODEL
from turnout_encoders.models.locate import Model, resolve

__all__ = ["BASE_MODEL", "DEFAULT_MODEL", "Model", "resolve"]
