"""Read a queries file as rows, before its tools are looked up: JSON, JSON Lines, or a spreadsheet's table."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from turnout.catalog.importers.json_reader import Parsed, members, parse, skip_gap
from turnout.errors import Invalid
from turnout.traffic.cells import unmarked

MAX_QUERY_CHARACTERS = 100_000  # what /route takes
SEPARATORS = ",;\t|"
HEADER_ROWS = 50  # how far down a title and notes may push the header
QUERY_HEADING = re.compile(r"(user)?(query|queries|request|prompt|question)(text)?")
TOOL_HEADING = re.compile(r"(expected|right|correct|gold)?tools?(ids?|names?)?\d*")

_JSON_START = re.compile(r"""[\[\s]*\{\s*["'}]|\[\s*["\[\]]""")
_SHAPE = 'each query must be one object, like {"query": "...", "tools": ["id"]}'


@dataclass(frozen=True, slots=True)
class QueryRow:
    line: int
    text: str
    cells: tuple[str, ...]  # each names one tool, or several
    context: Any = None  # as the file has them
    steps: Any = None


class _Header(NamedTuple):
    separator: str
    line: int
    headings: list[str]


def read_rows(path: Path) -> list[QueryRow]:
    try:
        content = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Invalid(f"Can't read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise Invalid(f"{path} is not UTF-8 text: save it as 'CSV UTF-8' or as JSON Lines.") from error
    try:
        rows = list(_json_rows(content) if _JSON_START.match(content, skip_gap(content, 0)) else _table_rows(content))
    except Invalid as error:
        raise Invalid(f"{path}, {error}") from error
    if not rows:
        raise Invalid(f"{path} holds no queries.")
    return rows


def _checked_row(line: int, text: str, cells: list[str], context: Any, steps: Any) -> QueryRow:
    text, named = text.strip(), tuple(cell.strip() for cell in cells if cell.strip())
    if not text:
        raise Invalid(f"line {line}: the query is blank.")
    if len(text) > MAX_QUERY_CHARACTERS:
        raise Invalid(f"line {line}: the query is longer than {MAX_QUERY_CHARACTERS:,} characters.")
    if re.search(r"[\ud800-\udfff]", text):
        raise Invalid(f"line {line}: the query holds half of a surrogate pair, which is not text.")
    if not named:
        raise Invalid(f"line {line}: the query has no tool.")
    return QueryRow(line, text, named, context, steps)


def _json_records(content: str) -> Iterator[Parsed]:
    """Find the records, which follow each other or are in an array, which an object may wrap."""
    try:
        for parsed in parse(content):
            value = parsed.value
            if isinstance(value, list):
                yield from members(content, parsed)
            elif isinstance(value, dict) and not _has_query(value) and any(map(_lists_queries, value.values())):
                for member in members(content, parsed):
                    if _lists_queries(member.value):
                        yield from members(content, member)
            else:
                yield parsed
    except Invalid as error:
        raise Invalid(f"{error}; {_SHAPE}.") from error


def _lists_queries(value: Any) -> bool:
    return isinstance(value, list) and any(map(_has_query, value))


def _has_query(record: Any) -> bool:
    return isinstance(record, dict) and any(key.strip().casefold() == "query" for key in record)


def _json_rows(content: str) -> Iterator[QueryRow]:
    for record, line, _, _ in _json_records(content):
        if not isinstance(record, dict):
            raise Invalid(f"line {line}: {_SHAPE}.")
        fields = {key.strip().casefold(): value for key, value in record.items()}
        text, tools = fields.get("query"), fields.get("tools", fields.get("tool"))
        if isinstance(tools, str):
            tools = [tools]
        if not isinstance(text, str):
            raise Invalid(f'line {line}: "query" is missing or is not a string.')
        if not isinstance(tools, list) or not all(isinstance(tool, str) for tool in tools):
            raise Invalid(f'line {line}: "tools" is missing or is not a list of tool ids.')
        yield _checked_row(line, text, tools, fields.get("context"), fields.get("steps"))


def _table_rows(content: str) -> Iterator[QueryRow]:
    if not content.strip():
        return
    separator, header_line, headings = _find_header(content)
    queries, tools = _columns(headings, QUERY_HEADING), _columns(headings, TOOL_HEADING)
    if len(queries) > 1:
        names = " and ".join(repr(headings[column]) for column in queries)
        raise Invalid(f"line {header_line}: both {names} could be the query column; rename one.")
    for line, cells in _csv_records(content, separator, strict=True):
        if line <= header_line or cells == headings or not "".join(cells):
            continue
        if any(cells[len(headings) :]):
            raise Invalid(f"line {line}: more cells than headings; put quotes around a cell that holds {separator!r}.")
        cells += [""] * (len(headings) - len(cells))
        named = dict(zip(map(str.casefold, headings), map(unmarked, cells), strict=False))
        text, listed = unmarked(cells[queries[0]]), [unmarked(cells[column]) for column in tools]
        yield _checked_row(line, text, listed, named.get("context"), named.get("steps"))


def _find_header(content: str) -> _Header:
    """Find the separator under which some row names both columns, and that row."""
    for separator in SEPARATORS:
        for line, cells in islice(_csv_records(content, separator, strict=False), HEADER_ROWS):
            if _columns(cells, QUERY_HEADING) and _columns(cells, TOOL_HEADING):
                return _Header(separator, line, cells)
    raise Invalid("line 1: expected JSON, JSON Lines, or a CSV whose header row names the columns 'query' and 'tools'.")


def _columns(headings: list[str], pattern: re.Pattern[str]) -> list[int]:
    return [column for column, cell in enumerate(headings) if pattern.fullmatch(re.sub(r"[\W_]", "", cell.casefold()))]


def _csv_records(content: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Read each row, with the line on which it starts: a quoted cell may span lines."""
    reader = csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise Invalid(f"line {line}: not valid CSV ({error}); check the row's quotes.") from error
