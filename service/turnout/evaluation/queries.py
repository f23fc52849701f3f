"""Queries with their right tools, checked against a catalog."""

import difflib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from turnout.catalog.tool import Tool
from turnout.errors import Invalid, describe
from turnout.evaluation.rows import QueryRow, read_rows
from turnout.routing.conversation import Message
from turnout.routing.messages import RouteRequest

# The ways to list tools in one cell, surest first: an id may itself hold a comma or a space.
LIST_SEPARATORS = (r"\n", r"[\n;|]", r"[\n;|,]", r"[\s;|,]")


@dataclass(frozen=True, slots=True)
class LabelledQuery:
    text: str
    tools: tuple[str, ...]  # ids; each is a right answer
    line: int = 0  # in the file that it came from
    context: tuple[Message, ...] = field(default=(), hash=False)
    steps: tuple[str, ...] = ()

    def request(self, k: int) -> RouteRequest:
        """Build the request that an agent would send, which says nothing of the right answers."""
        return RouteRequest(query=self.text, k=k, context=list(self.context), steps=list(self.steps))


def read_queries(path: Path, tools: Sequence[Tool]) -> list[LabelledQuery]:
    """Read JSON Lines or CSV. A tool is given by its id, or by its name if no other of `tools` has that name."""
    spellings = _Spellings(tools)
    queries = []
    for row in read_rows(path):
        try:
            ids = [tool_id for cell in row.cells for tool_id in spellings.ids(cell)]
            context, steps = _context_and_steps(row)
        except Invalid as error:
            raise Invalid(f"{path}, line {row.line}: {error}") from error
        queries.append(LabelledQuery(row.text, tuple(dict.fromkeys(ids)), row.line, context, steps))
    return queries


def _context_and_steps(row: QueryRow) -> tuple[tuple[Message, ...], tuple[str, ...]]:
    """Validate them as /route does. A turn may also be its text alone."""
    context, steps = _as_list(row.context), _as_list(row.steps)
    if isinstance(context, list):
        context = [{"role": "user", "content": turn} if isinstance(turn, str) else turn for turn in context]
    try:
        request = RouteRequest.model_validate({"query": row.text, "context": context, "steps": steps})
    except ValidationError as error:
        raise Invalid(f"{describe(error.errors())}.") from None
    return tuple(request.context), tuple(request.steps)


def _as_list(given: Any) -> Any:
    """Split a string, which holds one turn or step a line. Anything else is left for validation to judge."""
    if isinstance(given, str):
        return [line.strip() for line in given.splitlines() if line.strip()]
    return given or []


class _Spellings:
    """How people write the tools of one catalog."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._ids = {tool.id for tool in tools}
        self._names: dict[str, set[str]] = defaultdict(set)
        self._caseless: dict[str, set[str]] = defaultdict(set)
        for tool in tools:
            self._names[tool.name].add(tool.id)
            self._caseless[tool.name.casefold()].add(tool.id)
            self._caseless[tool.id.casefold()].add(tool.id)

    def ids(self, cell: str) -> list[str]:
        if self._matches(cell):
            return [self._only(cell)]
        readings = [_split(cell, separator) for separator in LIST_SEPARATORS]
        return [self._only(name) for name in max(readings, key=self._fit)]

    def _fit(self, names: list[str]) -> tuple[bool, int]:
        """Rank a reading of a cell. If none works, the one that knows the most tools points at the misspelt one."""
        known = [name for name in names if self._matches(name)]
        return len(known) == len(names), len(known)

    def _matches(self, name: str) -> set[str]:
        if name in self._ids:
            return {name}
        return self._names.get(name) or self._caseless.get(name.casefold(), set())

    def _only(self, name: str) -> str:
        matches = sorted(self._matches(name))
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise Invalid(f"{name!r} names {len(matches)} tools; write an id, such as {matches[0]} or {matches[1]}.")
        close = difflib.get_close_matches(name[:200], [*self._ids, *self._names], n=1)
        hint = f" (the closest is {close[0]!r})" if close else ""
        raise Invalid(f"the catalog has no tool {name[:200]!r}{hint}.")


def _split(cell: str, separator: str) -> list[str]:
    """Split a cell into names, without brackets and quotes: a data frame saves a list as ['a', 'b']."""
    names = [name.strip().strip("[]'\" ") for name in re.split(separator, cell)]
    return [name for name in names if name] or [cell]
