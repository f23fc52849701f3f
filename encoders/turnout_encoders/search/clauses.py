"""Split a query into its several requests, by the English words that join them."""

import re

from turnout_encoders.search.texts import MAX_QUERY

LONGEST_ENCODED = 240  # characters of a query whose clauses are encoded too, which doubles its cost
BY_WORDS_ALONE = 2  # times the weight of BM25, for a longer query's clauses, which all have the query's vector
_MAX_CLAUSES = 8  # as for steps
_MIN_WORDS = 3

_FURTHER = r"(?:also|additionally|then|next|finally|lastly|after that|afterwards|in addition)\b"
# A verb before its object: "and email the", "and convert 100", but not "and pepper".
_IMPERATIVE = r"[a-z]+ (?:up |out |for )?(?:the|an?|some|any|me|us|my|our|it|them|him|her|his|their|this|that|if|\d+)\b"
_OPENING = rf"(?:(?:can|could|would|please|what|which|where|how|i)\b|{_IMPERATIVE})"
_AND = rf"(?:[.?!;,]| and) {_FURTHER},? | as well as | and (?={_OPENING})"
_ASKS_FOR_MORE = re.compile(rf"{_AND}|\b(?:i|you) also\b|[,;] {_IMPERATIVE}[^,;]*[,;] {_IMPERATIVE}", re.IGNORECASE)
_BOUNDARY = re.compile(rf"{_AND}|[.?!;] |, (?={_OPENING})", re.IGNORECASE)


def clauses(text: str) -> list[str]:
    """Split the query only if it says that it asks for more: a second sentence alone is mostly background."""
    if len(text) > MAX_QUERY or not _ASKS_FOR_MORE.search(text := " ".join(text.split())):
        return []
    parts = [part.strip(",") for part in _BOUNDARY.split(text) if len(part.split()) >= _MIN_WORDS]
    return parts if 1 < len(parts) <= _MAX_CLAUSES else []
