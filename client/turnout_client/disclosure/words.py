"""Finds tools by words alone: those that a text names, and those that match a query while Turnout can't."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from turnout_client.disclosure.definitions import Tools

_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+|[\u3040-\u9fff\uac00-\ud7af]|[^\W\d_A-Za-z]+")
_IDENTIFIER = re.compile(r"\w+(?:[-./]\w+)*")
_CLAUSE = re.compile(r"\w+(?: +\w+)+")
# A name of one word is also a plain word, so it counts only where it is marked as a name.
_MARKED = re.compile(r"`(\w+)|\b(\w+)(?:\(|['\"]? tool\b)|\b(?:[Cc]all|[Uu]se|[Rr]un|[Tt]ry) ['\"]?(\w+)")
_FILLERS = frozenset({"a", "an", "the", "this", "that", "your", "its", "new"})
_ENDS = 20_000  # characters read at each end of a long text
_MAX_PREFIX = 3  # words of a server's name
_K1, _B = 1.2, 0.75  # BM25's usual constants

Words = tuple[str, ...]


def words(text: str) -> Words:
    """Split at case and punctuation, without fillers and plural endings."""
    lowered = (word.lower() for word in _WORD.findall(text))
    return tuple(word.removesuffix("s") or word for word in lowered if word not in _FILLERS)


def named(text: str, speaker: str, tools: Tools) -> list[str]:
    """Return the tools whose names are in a text, in its order.

    `speaker` is the tool whose text it is. It may leave out a prefix that it shares with the other, as a server does
    whose tools were renamed to `github_create_issue`.
    """
    text = _ends(text)
    marked = {name for match in _MARKED.findall(text) for name in match}
    starts = [speaker[: match.end()] for match in re.finditer(r"[-_./]+", speaker)][:_MAX_PREFIX]
    identifiers = [name for name in dict.fromkeys(_IDENTIFIER.findall(text)) if name in marked or _is_compound(name)]
    found = [name for name in identifiers if name in tools]
    found += [start + name for name in identifiers for start in starts if _is_compound(name) and start + name in tools]
    return list(dict.fromkeys(found))


def spelled_out(text: str, speaker: str, tools: Tools) -> list[str]:
    """Return the tools whose names a text has as plain words: "create the collection" for `create_collection`."""
    by_words, lengths = _index(tuple(tools))
    own = words(speaker)
    prefixes = [own[:count] for count in range(min(_MAX_PREFIX + 1, len(own) - 1))] or [()]
    phrases = (phrase for clause in _CLAUSE.findall(_ends(text)) for phrase in _phrases(words(clause), lengths))
    found = (name for phrase in phrases for prefix in prefixes for name in by_words.get(prefix + phrase, ()))
    return list(dict.fromkeys(found))


def best_matches(query: str, tools: Tools, k: int) -> list[str]:
    """Rank the tools that share a word with a query, by BM25."""
    texts = {name: Counter(words(f"{name} {name} {tool.description}")) for name, tool in tools.items()}
    mean_length = sum(text.total() for text in texts.values()) / max(len(texts), 1)
    asked = set(words(_ends(query)))
    tools_with = Counter(word for text in texts.values() for word in text.keys() & asked)
    scores: Counter[str] = Counter()
    for name, text in texts.items():
        for word in text.keys() & asked:
            rarity = math.log(1 + (len(texts) - tools_with[word] + 0.5) / (tools_with[word] + 0.5))
            saturation = text[word] + _K1 * (1 - _B + _B * text.total() / mean_length)
            scores[name] += rarity * text[word] / saturation  # type: ignore[assignment]
    return [name for name, _ in scores.most_common(k)]


def _is_compound(name: str) -> bool:
    return len(_WORD.findall(name)) > 1


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]}\n{text[-_ENDS:]}"


def _phrases(clause: Words, lengths: range) -> Iterator[Words]:
    for start in range(len(clause)):
        yield from (clause[start : start + length] for length in lengths if start + length <= len(clause))


@lru_cache(maxsize=16)
def _index(names: tuple[str, ...]) -> tuple[dict[Words, list[str]], range]:
    """Return the names by their words, and how many words a phrase that names one may have."""
    by_words: dict[Words, list[str]] = {}
    for name in names:
        by_words.setdefault(words(name), []).append(name)
    return by_words, range(2, max(map(len, by_words), default=0) + 1)
