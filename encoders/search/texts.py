"""The texts that tools and queries are encoded as."""

import re

from encoders.types import Document

MAX_TEXT = 2000  # characters of a tool's text: more than a small encoder reads
MAX_QUERY = 1200  # characters: about what it does read

_BOUNDARY = re.compile(r"(?<=[a-zа-яё0-9])(?=[A-ZА-ЯЁ])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W_]+")
_SENTENCE_END = re.compile(r"(?<=\w\w[.!?])\s|(?<=。)|\n\s*\n")


def spell(name: str) -> str:
    """An identifier as words: `getHTTPStatus_v2` is "get HTTP Status v2"."""
    return " ".join(_BOUNDARY.sub(" ", name).split()) or name


def views(document: Document) -> list[tuple[str, float]]:
    """The texts whose vectors, so weighted, sum to the tool's. The name is first and the description second.

    In one passage a long description would drown the name, and the usage notes that follow a description's first
    sentence would drown what the tool does.
    """
    name = spell(document.name[:MAX_TEXT])
    description = document.description.strip()[:MAX_TEXT]
    lead = _SENTENCE_END.split(description, maxsplit=1)[0]
    if not description:
        parameters = ", ".join(f"{spell(name)} {meaning}".strip() for name, meaning in document.parameters)
        described = [(f"{name}: {parameters}"[:MAX_TEXT] if parameters else name, 1.0)]
    else:
        described = [(description, 1.0)] if lead == description else [(description, 0.6), (lead, 0.4)]
    examples = [example[:MAX_TEXT] for example in document.examples if example.strip()]
    return [(name, 0.6), *described, *((example, 0.5 / len(examples) ** 0.5) for example in examples)]


def query_text(text: str) -> str:
    """What is encoded of a query: all of it, or both ends of a long one, since a request frames what it quotes."""
    text = text.strip()
    return text if len(text) <= MAX_QUERY else f"{text[:500]} {text[-500:]}"
