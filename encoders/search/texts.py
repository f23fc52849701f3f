"""The texts that a tool is encoded as."""

import re

from encoders.types import Document

MAX_TEXT = 2000  # characters: more than a small encoder reads

_BOUNDARY = re.compile(r"(?<=[a-zа-яё0-9])(?=[A-ZА-ЯЁ])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W_]+")


def spell(name: str) -> str:
    """An identifier as words.

    >>> spell("getHTTPStatus_v2")
    'get HTTP Status v2'
    """
    return " ".join(_BOUNDARY.sub(" ", name).split()) or name


def tool_text(document: Document) -> str:
    """The tool as one passage: its name, description and parameters."""
    parameters = ", ".join(spell(name) for name, _ in document.parameters)
    return f"{spell(document.name)}: {document.description.strip()[:MAX_TEXT]} {parameters}".strip()[:MAX_TEXT]


def views(document: Document) -> list[tuple[str, float]]:
    """The texts whose vectors, so weighted and summed, make the tool's vector."""
    return [(tool_text(document), 1.0)]
