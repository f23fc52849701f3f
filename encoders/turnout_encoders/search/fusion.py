"""Weigh BM25 against the cosine, for one query. The cosine is on the default model's scale, whatever the model."""

import re

from turnout_encoders.search.texts import MAX_QUERY

LEXICAL_WEIGHT = 0.024  # cosine for one point of BM25
UNREAD_SCRIPT = 10  # times that, for a query in a script that no model at hand reads: its cosines are mostly noise

_LETTER = re.compile(r"[^\W\d_]")
_LAST_LATIN = "\u024f"


def lexical_weight(query: str, *, any_script: bool) -> float:
    """`any_script` says that the model which encoded the query reads more than Latin letters."""
    letters: list[str] = [] if any_script or query.isascii() else _LETTER.findall(query, 0, MAX_QUERY)
    non_latin = sum(letter > _LAST_LATIN for letter in letters)
    return LEXICAL_WEIGHT * (1 + (UNREAD_SCRIPT - 1) * non_latin / max(len(letters), 1))
