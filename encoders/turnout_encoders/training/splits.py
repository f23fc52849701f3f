"""Keep training, validation and test queries apart."""

import random
import unicodedata
from collections.abc import Sequence

from turnout_encoders.training.types import Example, TrainingError

VALIDATION_SHARE = 0.1
MAX_VALIDATION = 1000  # queries: enough to tell checkpoints apart, and the rest are worth more in training


def split(
    examples: Sequence[Example], validation: Sequence[Example] | None, test: Sequence[str], seed: int
) -> tuple[list[Example], list[Example]]:
    """Return the training and the validation queries. Unless they are given, the latter are drawn from `examples`."""
    held_out = [example.text for example in validation or ()]
    _refuse_overlap("training", [example.text for example in examples], "test", test)
    _refuse_overlap("validation", held_out, "test", test)
    _refuse_overlap("training", [example.text for example in examples], "validation", held_out)
    distinct = _merged(examples)
    if validation:
        return distinct, _merged(validation)
    if len(distinct) < 2:
        raise TrainingError("Training needs at least two different queries: one is kept for validation.")
    random.Random(seed).shuffle(distinct)
    count = min(max(round(VALIDATION_SHARE * len(distinct)), 1), MAX_VALIDATION)
    return distinct[count:], distinct[:count]


def _key(text: str) -> str:
    """Normalise a query, so that case, spacing and Unicode form don't tell two apart."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _merged(examples: Sequence[Example]) -> list[Example]:
    """Merge a repeated query's rows, so that no row makes a negative of another's answer."""
    merged: dict[str, Example] = {}
    for example in examples:
        first = merged.get(key := _key(example.text), example)
        merged[key] = Example(first.text, tuple(dict.fromkeys(first.tools + example.tools)))
    return list(merged.values())


def _refuse_overlap(name: str, texts: Sequence[str], other_name: str, others: Sequence[str]) -> None:
    taken = set(map(_key, others))
    if shared := [text for text in texts if _key(text) in taken]:
        raise TrainingError(
            f"The {name} queries overlap the {other_name} queries ({len(shared):,} in both, such as "
            f"{shared[0][:100]!r}), which would inflate the {other_name} score: remove them from one of the two."
        )
