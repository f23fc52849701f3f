"""Finding the several requests in one query, by the English words that join them."""

import re

from turnout_encoders.search.texts import MAX_QUERY

LONGEST_ENCODED = 240  # characters of a query whose clauses are encoded too, which doubles its cost
BY_WORDS_ALONE = 2  # times the weight of BM25, for a longer query's clauses, which all have the query's vector
_MOST = 8  # as for steps
_FEWEST_WORDS = 3

_FURTHER = r"(?:also|additionally|then|next|finally|lastly|after that|afterwards|in addition)\b"
# A verb before its object: "and email the", "and convert 100", but not "and pepper".
_ORDER = r"[a-z]+ (?:up |out |for )?(?:the|an?|some|any|me|us|my|our|it|them|him|her|his|their|this|that|if|\d+)\b"
_OPENING = rf"(?:(?:can|could|would|please|what|which|where|how|i)\b|{_ORDER})"
_AND = rf"(?:[.?!;,]| and) {_FURTHER},? | as well as | and (?={_OPENING})"
_JOINED = re.compile(rf"{_AND}|\b(?:i|you) also\b|[,;] {_ORDER}[^,;]*[,;] {_ORDER}", re.IGNORECASE)
_JOINT = re.compile(rf"{_AND}|[.?!;] |, (?={_OPENING})", re.IGNORECASE)


def clauses(text: str) -> list[str]:
    """None, unless the query says that it asks for more: a second sentence alone is mostly background."""
    if len(text) > MAX_QUERY or not _JOINED.search(text := " ".join(text.split())):
        return []
    parts = [part.strip(",") for part in _JOINT.split(text) if len(part.split()) >= _FEWEST_WORDS]
    return parts if 1 < len(parts) <= _MOST else []
