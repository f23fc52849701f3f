"""What `read_result` returns: a page of a kept result, or the lines of it that hold some text."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import NamedTuple

import anyio.lowlevel

from turnout.gateway.results import tokens
from turnout.gateway.results.cutting import READ
from turnout.gateway.results.kept import CHUNK, Kept

MOST_MATCHES = 100  # in one reply
_AROUND = 200  # characters of a long line, on each side of a match
_STRIDE = 4 * CHUNK


class Page(NamedTuple):
    text: str
    note: str
    next_offset: int | None  # None at the end


async def page(kept: Kept, id: str, offset: int, room: int) -> Page:
    """Read up to `room` tokens."""
    text = tokens.head(await kept.read(offset, offset + room * tokens.LONGEST_TOKEN + 1), room)
    end, length = offset + len(text), kept.about.length
    if end == length:
        return Page(text, f"[Characters {offset:,} to {end:,}: this is the end of the result.]", None)
    again = f'{{"id": "{id}", "offset": {end}}}'
    return Page(text, f"[Characters {offset:,} to {end:,} of {length:,}. {READ} reads on with {again}.]", end)


async def found(kept: Kept, id: str, offset: int, wanted: str, room: int) -> Page:
    """List the lines that hold `wanted`, in any letter case, from `offset` on."""
    lines: list[str] = []
    async with aclosing(_matches(kept, offset, wanted)) as matches:
        async for match_offset, line in matches:
            room -= tokens.count(line, room) + 1
            if lines and (room < 0 or len(lines) == MOST_MATCHES):
                note = f"[There are more matches: send the same `find` to {READ} with the offset {match_offset}.]"
                return Page("\n".join(lines), note, match_offset)
            lines.append(line)
    searched = f"after offset {offset:,}" if offset else f"in its {kept.about.length:,} characters"
    if not lines:
        return Page("", f"[No match {searched}. `find` takes plain text, in any letter case, and no pattern.]", None)
    return Page("\n".join(lines), f"[No other match {searched}. Each line begins with its offset.]", None)


async def _matches(kept: Kept, offset: int, wanted: str) -> AsyncGenerator[tuple[int, str], None]:
    """Yield each match's offset, and its line as `offset: text`. A match inside a line already yielded is skipped."""
    wanted = _folded(wanted)
    while offset < kept.about.length:
        base, stride_end = max(offset - _AROUND, 0), offset + _STRIDE
        text = await kept.read(base, stride_end + len(wanted) + _AROUND)
        folded = _folded(text)
        while 0 <= (at := folded.find(wanted, offset - base)) < stride_end - base:
            earliest, after = max(at - _AROUND, 0), at + len(wanted)
            start = text.rfind("\n", earliest, at) + 1 or earliest
            line_end = text.find("\n", after - 1, after + _AROUND)
            end = line_end if line_end >= 0 else min(after + _AROUND, len(text))
            yield base + at, f"{base + start}: {text[start:end]}"
            # A match that only begins in what was shown still counts.
            offset = base + max(after, end - len(wanted) + 1)
        offset = max(offset, stride_end)
        await anyio.lowlevel.checkpoint()


def _folded(text: str) -> str:
    """Put text in lower case, with each character in its place. İ would become two, and Σ either of two."""
    return text.replace("İ", "i").lower().replace("ς", "σ")
