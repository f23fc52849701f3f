"""Shrinks structured content so that it still fits its schema: a client refuses a pinned tool's result otherwise."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

from turnout.gateway.results.tokens import fits
from turnout.gateway.results.whole import json_text

NOTE_KEY = "turnout/note"
_WHOLE_STRING = 200  # characters. Ids, dates and an enum's values are shorter, and wouldn't survive a cut.
_WHOLE_OBJECT = 50  # keys. One with more is likely a map, from which entries can go, and not a record.
_PER_ITEM = 10  # for each item that a list may keep: so many more characters in a string, and keys in an object


@dataclass(frozen=True)
class _Floor:
    """The most that any part of a schema demands. Holding every part of the value to it needs no `$ref` resolved."""

    items: int
    characters: int
    properties: int
    keys: frozenset[str]

    @classmethod
    def of(cls, schema: dict[str, Any]) -> Self:
        parts = list(_objects_in(schema))

        def most(keyword: str) -> int:
            return max((part[keyword] for part in parts if isinstance(part.get(keyword), int)), default=0)

        named = [part.get(keyword) for part in parts for keyword in ("required", "properties")]
        keys = {key for names in named if isinstance(names, list | dict) for key in names if isinstance(key, str)}
        characters, properties = max(most("minLength"), _WHOLE_STRING), max(most("minProperties"), _WHOLE_OBJECT)
        return cls(most("minItems"), characters, properties, frozenset(keys))


def shrunken(value: Any, schema: dict[str, Any], tokens: int, note: str) -> Iterator[Any]:
    """Yield smaller forms of a value, each within `tokens`. The caller takes the first that fits the schema.

    Some clients show a model nothing but the structured content, so the earlier forms carry the note.
    """
    floor = _Floor.of(schema)
    if isinstance(value, dict):
        yield from _largest({NOTE_KEY: note} | value, replace(floor, keys=floor.keys | {NOTE_KEY}), tokens, "…", note)
    yield from _largest(value, floor, tokens, f"… {note}")
    yield from _largest(value, floor, tokens, "")  # a pattern may forbid any mark


def _largest(value: Any, floor: _Floor, tokens: int, mark: str, spared: str = "") -> Iterator[Any]:
    """Yield the largest form that is within `tokens`, if there is one. One scale limits all its lists and strings."""

    def pruned(part: Any, scale: int) -> Any:
        if isinstance(part, list):
            return [pruned(item, scale) for item in part[: max(scale, floor.items)]]
        if isinstance(part, dict):
            kept = floor.keys.union(islice(part, max(_PER_ITEM * scale, floor.properties)))
            return {key: pruned(item, scale) for key, item in part.items() if key in kept}
        characters = floor.characters + _PER_ITEM * scale
        is_long = isinstance(part, str) and len(part) > characters + len(mark) and part != spared
        return part[:characters] + mark if is_long else part

    def too_large(scale: int) -> bool:
        return not fits(json_text(pruned(value, scale)), tokens)

    ceiling = 1  # doubled, so that no trial is much larger than the answer
    while ceiling < tokens and not too_large(ceiling):
        ceiling *= 2
    if first_too_large := bisect_left(range(ceiling + 1), True, key=too_large):
        yield pruned(value, first_too_large - 1)


def _objects_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects_in(item)
