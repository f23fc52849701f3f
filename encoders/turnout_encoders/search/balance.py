"""How much BM25 counts beside the cosine, for one model and one query."""

import re
from functools import cached_property

from turnout_encoders.search.texts import MAX_QUERY
from turnout_encoders.types import Embedder

LEXICAL_WEIGHT = 0.024  # cosine for one point of BM25
UNREAD_SCRIPT = 10  # times that, for a query in a script that the model can't read: its cosines are mostly noise

_LETTER = re.compile(r"[^\W\d_]")
_LAST_LATIN = "\u024f"


class Balance:
    def __init__(self, embedder: Embedder, weight: float) -> None:
        self._embedder = embedder
        self._weight = weight

    def lexical_weight(self, query: str) -> float:
        letters: list[str] = [] if query.isascii() else _LETTER.findall(query, 0, MAX_QUERY)
        foreign = sum(letter > _LAST_LATIN for letter in letters)
        if not foreign or self._multilingual:
            return self._weight
        return self._weight * (1 + (UNREAD_SCRIPT - 1) * foreign / len(letters))

    @cached_property
    def _multilingual(self) -> bool:
        """Whether a word's translations are much nearer to it than an unrelated word is."""
        word, unrelated, *translations = self._embedder.encode(["weather", "music", "погода", "天气"])
        return all(1 - word @ translation < (1 - word @ unrelated) / 2 for translation in translations)
