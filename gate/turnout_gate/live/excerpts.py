"""Shorten changed rows for a person to read, without hiding a change."""

import json
from bisect import bisect
from collections.abc import Sequence
from typing import Any

from turnout_gate.protocol.simulator import Json

LONGEST = 200  # characters of a value that is shown whole
CONTEXT = 20  # characters on each side of the part that differs


def brief(change: Json) -> Json:
    """Keep an update's changed columns, and of a long value the part that differs.

    A row with no key keeps all its columns, since nothing else tells which row it is.
    """
    before, after = change["before"], change["after"]
    if before is None or after is None:
        row = {column: _shortened(value) for column, value in (before or after or {}).items()}
        return change | {"before" if after is None else "after": row}
    old, new = {}, {}
    for column in before:
        if json.dumps(before[column]) != json.dumps(after[column]):  # to Python, 1 equals 1.0 and true
            old[column], new[column] = _excerpts(before[column], after[column])
        elif not change["key"]:
            old[column] = new[column] = _shortened(before[column])
    return change | {"before": old, "after": new}


def within(most_bytes: int, changes: Sequence[Json]) -> tuple[list[Json], bool]:
    """Fit changes into a size: whole, or else brief, or else only the first. Also tell whether anything was cut."""
    if len(json.dumps(changes)) <= most_bytes:
        return list(changes), False
    kept = []
    for change in map(brief, changes):
        most_bytes -= len(json.dumps(change))
        if most_bytes < 0:
            break
        kept.append(change)
    return kept, True


def _excerpts(old: Any, new: Any) -> tuple[Any, Any]:
    texts = [_text(old), _text(new)]
    start = _shared_start(*texts)
    shared_end = _shared_start(*(text[start:][::-1] for text in texts))
    skip_start, skip_end = max(0, start - CONTEXT), max(0, shared_end - CONTEXT)
    return _shortened(old, skip_start, skip_end), _shortened(new, skip_start, skip_end)


def _shortened(value: Any, skip_start: int = 0, skip_end: int = 0) -> Any:
    """Return a short value as it is. Of a long one, skip these many characters, and then the middle if need be."""
    text = _text(value)
    if len(text) <= LONGEST:
        return value
    part = text[skip_start : len(text) - skip_end]
    if len(part) > LONGEST - 2:  # with its two ellipses, an excerpt is itself short enough to stay as it is
        edge = LONGEST // 2 - CONTEXT
        part = f"{part[:edge]}…[{len(part) - 2 * edge:,} more characters]…{part[-edge:]}"
    return f"{'…' if skip_start else ''}{part}{'…' if skip_end else ''}"


def _shared_start(one: str, other: str) -> int:
    """Count the characters that both texts begin with. Slices compare far faster than characters do one by one."""
    return bisect(range(min(len(one), len(other))), False, key=lambda last: one[: last + 1] != other[: last + 1])


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
