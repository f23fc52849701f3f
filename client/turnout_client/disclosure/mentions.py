"""The tools that a result or a description names, which the model then gets without a search."""

import re
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from turnout_client.disclosure.conversation import Turn
from turnout_client.disclosure.definitions import Definition, Tools
from turnout_client.disclosure.words import Words, ends, words

_MAX_NAMED = 20  # tools that one step reveals so
_MAX_SPELLED_OUT = 3  # of them, for one text that has their names as plain words, which may be chance
_NAME_ENDS, _PROSE_ENDS = 20_000, 1_000  # characters read at each end of a text. Advice is short, or stands at an end.
_MAX_PREFIX = 3  # words of a server's name

# Providers take only ASCII names, and Chinese has no spaces around one.
_IDENTIFIER = re.compile(r"\w+(?:[-./]\w+)*", re.ASCII)
_CLAUSE = re.compile(r"[\w ]+", re.ASCII)
# A name of one word is also a plain word, so it counts only where it is marked as a name.
_MARKED = re.compile(r"`(\w+)|\b(\w+)(?:\(|['\"]? tool\b)|\b(?:[Cc]all|[Uu]se|[Rr]un|[Tt]ry) ['\"]?(\w+)", re.ASCII)
_COMPOUND = re.compile(r"[-_./]|[a-z\d][A-Z]")


class _Text(NamedTuple):
    speaker: str  # the tool whose result or description it is
    whole: str
    advice: str  # the part in which plain words may name a tool


def mentioned(results: Iterable[Turn], described: Iterable[str], tools: Tools, seen: Container[str]) -> list[str]:
    """Return the tools, not yet `seen`, that results name, or the descriptions of their tools and of `described`."""
    texts = [_Text(speaker, turn.text, turn.text) for turn in results for speaker in turn.called]
    speakers = [*(text.speaker for text in texts), *described]
    chosen: list[str] = []
    while texts or speakers:
        texts += [_description(tools[speaker]) for speaker in speakers if speaker in tools]
        names = [name for text in texts for name in _named(text.whole, text.speaker, tools)]
        names += [name for text in texts for name in _spelled_out(text.advice, text.speaker, tools)[:_MAX_SPELLED_OUT]]
        new = [name for name in dict.fromkeys(names) if name not in seen and name not in chosen]
        texts, speakers = [], new[: _MAX_NAMED - len(chosen)]  # each may name another
        chosen += speakers
    return chosen


def _description(tool: Definition) -> _Text:
    """Return a tool's description with those of its parameters, which often say where a value comes from."""
    properties = tool.input_schema.get("properties")
    schemas = properties.values() if isinstance(properties, dict) else ()
    texts = (schema.get("description") for schema in schemas if isinstance(schema, dict))
    whole = "\n".join([tool.description, *(text for text in texts if isinstance(text, str))])
    # The first sentence says what this tool does, in words that often spell a sibling's name.
    return _Text(tool.name, whole, advice=tool.description.partition(". ")[2])


def _named(text: str, speaker: str, tools: Tools) -> list[str]:
    """Return the tools whose names are in a text.

    `speaker` is the tool whose text it is. It may leave out a prefix that it shares with the other, as a server does
    whose tools were renamed to `github_create_issue`.
    """
    text = ends(text, _NAME_ENDS).replace("\\n", " ")  # as JSON has a line's end
    marked = {name for match in _MARKED.findall(text) for name in match}
    found = (name for whole in _IDENTIFIER.findall(text) for name in (whole, *re.split(r"[./]", whole)))
    identifiers = [name for name in dict.fromkeys(found) if name in marked or _COMPOUND.search(name)]
    prefixes = ["", *(speaker[: match.end()] for match in re.finditer(r"[-_./]+", speaker))][: _MAX_PREFIX + 1]
    names = (prefix + name for prefix in prefixes for name in identifiers if not prefix or _COMPOUND.search(name))
    return [name for name in names if name in tools]


def _spelled_out(text: str, speaker: str, tools: Tools) -> list[str]:
    """Return the other tools whose names a text has as plain words: "create the collection", `create_collection`."""
    by_words, longest = _index(tuple(tools))
    own = words(speaker)
    prefixes = [(), *(own[:count] for count in range(1, min(_MAX_PREFIX + 1, len(own) - 1)))]
    clauses = _CLAUSE.findall(ends(text, _PROSE_ENDS))
    phrases = (phrase for clause in clauses for phrase in _phrases(words(clause), longest))
    found = (name for phrase in phrases for prefix in prefixes for name in by_words.get(prefix + phrase, ()))
    return [name for name in dict.fromkeys(found) if name != speaker]


def _phrases(clause: Words, longest: int) -> Iterator[Words]:
    """Yield each run of two words or more."""
    for start in range(len(clause)):
        yield from (clause[start:end] for end in range(start + 2, min(start + longest, len(clause)) + 1))


@lru_cache(maxsize=16)
def _index(names: tuple[str, ...]) -> tuple[dict[Words, list[str]], int]:
    """Return the names by their words, and the most words that one has."""
    by_words: dict[Words, list[str]] = {}
    for name in names:
        by_words.setdefault(words(name), []).append(name)
    return by_words, max(map(len, by_words), default=0)
