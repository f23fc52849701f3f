"""Choose the texts that tools and queries are encoded as."""

import re

from turnout_encoders.types import Document

MAX_TEXT = 2000  # characters of a tool's text: more than a small encoder reads
MAX_QUERY = 1200  # characters: about what it does read
_NAME_WORDS = 10  # that are encoded one by one, while a search waits
_OPENING = 1000  # characters of a skill's body, where it says what it is for
_SHORTEST_END, _LONGEST_END = 20, 300  # characters; a greeting alone is too short to be the request

_BOUNDARY = re.compile(r"(?<=[a-zа-яё0-9])(?=[A-ZА-ЯЁ])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W_]+")
_SENTENCE_END = re.compile(r"(?<=\w\w[.!?])\s|(?<=。)|\n\s*\n")
_PAUSE = re.compile(r"(?<=[.!?:])\s+|\n|(?<=[。！？：])")


def spell(name: str) -> str:
    """Spell an identifier as words: `getHTTPStatus_v2` is "get HTTP Status v2"."""
    return " ".join(_BOUNDARY.sub(" ", name).split()) or name


def views(document: Document) -> list[tuple[str, float]]:
    """List the texts whose vectors, so weighted, sum to the tool's. The name is first and the description second.

    In one passage a long description would drown the name, and the usage notes that follow a description's first
    sentence would drown what the tool does.
    """
    name = spell(document.name[:MAX_TEXT])
    description = document.description.strip()[:MAX_TEXT]
    lead = _SENTENCE_END.split(description, maxsplit=1)[0]
    if not description:
        parameters = ", ".join(f"{spell(parameter)} {meaning}".strip() for parameter, meaning in document.parameters)
        described = [(f"{name}: {parameters}"[:MAX_TEXT] if parameters else name, 1.0)]
    else:
        described = [(description, 1.0)] if lead == description else [(description, 0.6), (lead, 0.4)]
        if document.parameters:
            described.append((", ".join(spell(parameter) for parameter, _ in document.parameters)[:MAX_TEXT], 0.3))
    if document.instructions:
        described.append((document.instructions[:_OPENING], 0.6))
    phrases = [(phrase[:MAX_TEXT], 0.5 / len(document.phrases) ** 0.5) for phrase in document.phrases]
    return [(name, 0.6), *described, *phrases]


def name_words(document: Document) -> list[str]:
    return spell(document.name[:MAX_TEXT]).lower().split()[:_NAME_WORDS]


def examples(document: Document) -> list[str]:
    """List the texts that each get a vector of their own."""
    return [example.strip()[:MAX_TEXT] for example in document.examples if example.strip()]


def query_parts(text: str) -> tuple[str, ...]:
    """List the texts whose vectors sum to the query's: all of it, or the first and last sentence of a long one.

    A long query is mostly pasted material, which would drown the request that stands before or after it.
    """
    text = text.strip()
    if len(text) <= MAX_QUERY:
        return (text,)
    opening, closing = text[:_LONGEST_END], text[-_LONGEST_END:]
    stop = _PAUSE.search(opening, _SHORTEST_END)
    starts = [pause.end() for pause in _PAUSE.finditer(closing, 0, len(closing) - _SHORTEST_END)]
    return opening[: stop.start() if stop else None], closing[max(starts, default=0) :]
