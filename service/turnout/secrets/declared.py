"""Finds the values that an item of a `secret` or `plain` list stands for."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from urllib.parse import unquote


def values_named(item: str, tables: Iterable[Mapping[str, str]], words: Sequence[str]) -> set[str]:
    """Find the values of the variable, header, flag or URL parameter that `item` names.

    If it names none, it may be a value or a part of one, and then stands for itself.
    """
    pairs = [pair for table in tables for pair in table.items()] + list(_named_in(words))
    wanted = item.strip().lstrip("-").lower()
    if named := {value for name, value in pairs if name.lstrip("-").lower() == wanted}:
        return named
    whole = re.compile(rf"(?<!\w){re.escape(item)}(?!\w)")
    return {item} if item and any(whole.search(text) for text in (*words, *(value for _, value in pairs))) else set()


def _named_in(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the names and values in a command's words or a URL."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if assignment := re.fullmatch(r"([\w.-]+)(?:=|:(?!//) *)(.+)", word, re.DOTALL):  # --key=v, KEY=v, "Key: v"
            yield assignment[1], assignment[2]
        elif word.startswith("-") and following and not following.startswith("--"):
            yield word, following
        for name, value in re.findall(r"[?&]([^?&#=]+)=([^&#]*)", word):
            yield from ((name, value), (name, unquote(value)))
