"""The packages that the small install leaves out."""

from importlib.util import find_spec

from turnout_encoders.types import ModelError


def has_torch() -> bool:
    return find_spec("torch") is not None


def need_torch(work: str) -> None:
    """Raises a sentence with the command, unless torch and sentence-transformers are installed."""
    if not (has_torch() and find_spec("sentence_transformers")):
        raise ModelError(f"{work} needs packages that turnout-slim leaves out: run pip install sentence-transformers")
