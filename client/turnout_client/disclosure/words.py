"""The words of a text, and the search by them that stands in while Turnout is down."""

import math
import re
from collections import Counter, defaultdict

from turnout_client.disclosure.definitions import Tools

_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+|[\u3040-\u9fff\uac00-\ud7af]|[^\W\d_A-Za-z]+")
_FILLERS = frozenset({"a", "an", "the", "this", "that", "your", "its", "new"})
_QUERY_ENDS = 20_000  # characters read at each end of a query
_K1, _B = 1.2, 0.75  # BM25's usual constants

Words = tuple[str, ...]


def words(text: str) -> Words:
    """Split at case and punctuation, without fillers and plural endings."""
    lowered = (word.lower() for word in _WORD.findall(text))
    return tuple(word.removesuffix("s") or word for word in lowered if word not in _FILLERS)


def ends(text: str, length: int) -> str:
    """Return a long text's first and last `length` characters."""
    return text if len(text) <= 2 * length else f"{text[:length]}\n{text[-length:]}"


def best_matches(query: str, tools: Tools, k: int) -> list[str]:
    """Rank the tools that share a word with a query, by BM25."""
    texts = {name: Counter(words(f"{name} {name} {tool.description}")) for name, tool in tools.items()}
    mean_length = sum(text.total() for text in texts.values()) / max(len(texts), 1)
    asked = set(words(ends(query, _QUERY_ENDS)))
    tools_with = Counter(word for text in texts.values() for word in text.keys() & asked)
    scores: defaultdict[str, float] = defaultdict(float)
    for name, text in texts.items():
        for word in text.keys() & asked:
            rarity = math.log(1 + (len(texts) - tools_with[word] + 0.5) / (tools_with[word] + 0.5))
            saturation = text[word] + _K1 * (1 - _B + _B * text.total() / mean_length)
            scores[name] += rarity * text[word] / saturation
    return sorted(scores, key=scores.__getitem__, reverse=True)[:k]
