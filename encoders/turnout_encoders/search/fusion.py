"""Weigh BM25 against the cosine, for one model and one query."""

import re
from functools import cached_property

from turnout_encoders.search.texts import MAX_QUERY
from turnout_encoders.types import Embedder

LEXICAL_WEIGHT = 0.024  # cosine for one point of BM25
UNREAD_SCRIPT = 10  # times that, for a query in a script that the model can't read: its cosines are mostly noise

_LETTER = re.compile(r"[^\W\d_]")
_LAST_LATIN = "\u024f"


class Fusion:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder

    def lexical_weight(self, query: str) -> float:
        letters: list[str] = [] if query.isascii() else _LETTER.findall(query, 0, MAX_QUERY)
        non_latin = sum(letter > _LAST_LATIN for letter in letters)
        if not non_latin or self._multilingual:
            return LEXICAL_WEIGHT
        return LEXICAL_WEIGHT * (1 + (UNREAD_SCRIPT - 1) * non_latin / len(letters))

    @cached_property
    def _multilingual(self) -> bool:
        """Whether a word's translations are much nearer to it than an unrelated word is."""
        word, unrelated, *translations = self._embedder.encode(["weather", "music", "погода", "天气"])
        return all(1 - word @ translation < (1 - word @ unrelated) / 2 for translation in translations)
