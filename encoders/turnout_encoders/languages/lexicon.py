"""Look up how much a word in Latin letters speaks for a language other than English."""

import zlib
from bisect import bisect_left
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

LEXICON = Path(__file__).with_name("lexicon.safetensors")  # `make languages` writes it

_STEPS = 8  # to a nat, in the stored bytes
_TRIGRAM = "#"  # before a trigram, which keeps it apart from a word of three letters
_UNSEEN_TRIGRAM = 1.0


class Lexicon:
    """Log odds of "another language" against English, for known words and for trigrams, each stored by its hash."""

    def __init__(self, path: Path = LEXICON) -> None:
        tensors = load_file(path)
        self._hashes, self._log_odds = tensors["hashes"].data, tensors["log_odds"].data  # quicker to index than arrays

    def word(self, word: str) -> float | None:
        """Return the log odds of a lower-case word, if it is known."""
        place = bisect_left(self._hashes, wanted := _hash(word))
        known = place < len(self._hashes) and self._hashes[place] == wanted
        return self._log_odds[place] / _STEPS if known else None

    def spelling(self, word: str) -> float:
        """Estimate the log odds of an unknown word. Its trigrams overlap, so their sum would claim too much."""
        each = (self.word(_TRIGRAM + trigram) for trigram in trigrams(word))
        return float(sum(_UNSEEN_TRIGRAM if odds is None else odds for odds in each) / len(word) ** 0.5)


def trigrams(word: str) -> list[str]:
    padded = f" {word} "
    return [padded[start : start + 3] for start in range(len(word))]


def write_lexicon(path: Path, words: Mapping[str, float], spellings: Mapping[str, float]) -> None:
    """Save the log odds of words and of trigrams."""
    entries = {**words, **{_TRIGRAM + trigram: odds for trigram, odds in spellings.items()}}
    hashes, log_odds = zip(*sorted({_hash(key): entries[key] for key in sorted(entries)}.items()), strict=True)
    steps = np.rint(np.multiply(log_odds, _STEPS)).clip(-127, 127).astype(np.int8)
    path.write_bytes(save({"hashes": np.array(hashes, np.uint32), "log_odds": steps}))


def _hash(key: str) -> int:
    return zlib.crc32(key.encode())
