"""The `sql` action: one statement, or several that are one transaction."""

import contextlib
import re
from collections.abc import Collection, Iterator
from typing import Any

from turnout_gate.databases.statement import Statement
from turnout_gate.protocol.errors import InvalidAction, TooManyRows
from turnout_gate.protocol.in_place import Effects, MadeUp
from turnout_gate.protocol.simulator import Json, exactly

MOST_STATEMENTS = 100
_DESCRIPTION = (
    "Run SQL on a {kind} database: one `statement`, or `statements`, which are one transaction and are judged together "
    "at their end. It is refused if it would break a business rule, or break one worse. Put values in `parameters`, "
    "and mark their places with {mark}. An integer past 2^53 travels as a string of digits. A later statement gets "
    "the key that an earlier one made from {last_key}."
)
_ENGINES = {"postgresql": {"kind": "PostgreSQL", "mark": "$1, $2"}, "sqlite": {"kind": "SQLite", "mark": "?"}}
# Not PostgreSQL's lastval(), which would give the key of a row that a trigger has inserted since.
LAST_KEY = {"postgresql": "currval(pg_get_serial_sequence('table', 'column'))", "sqlite": "last_insert_rowid()"}
_MAKERS: dict[MadeUp, re.Pattern[str]] = {
    "fresh": re.compile("random|uuid|^(nextval|gen_salt|txid_current|pg_current_xact_id)"),
    "random": re.compile("^random(_normal)?$"),
    "max": re.compile("^max$"),
    "session": re.compile("^(pg_backend_pid|inet_client_)"),
}


def action_schema(engine: str) -> Json:
    """Write the JSON Schema of the action's arguments. Models' APIs refuse a `oneOf` at its top, so it has none."""
    one: Json = {"statement": {"type": "string"}, "parameters": {"type": ["array", "null"]}}
    each = exactly(**one) | {"required": ["statement"]}
    several: Json = {"type": ["array", "null"], "items": each, "maxItems": MOST_STATEMENTS}
    top: Json = one | {"statement": {"type": ["string", "null"]}, "statements": several}
    return exactly(_DESCRIPTION.format(**_ENGINES[engine], last_key=LAST_KEY[engine]), **top) | {"required": []}


def texts_of(arguments: Any) -> list[str]:
    """List the statements' texts, from arguments that may not fit the schema."""
    if not isinstance(arguments, dict):
        return []
    given = arguments.get("statements") or [arguments]
    texts = [each.get("statement") for each in given if isinstance(each, dict)] if isinstance(given, list) else []
    return [text for text in texts if isinstance(text, str)]


def statements_of(arguments: Json, dialect: re.Pattern[str]) -> list[Statement]:
    """Read arguments that fit the schema. Raises InvalidAction for a statement that can't be tried."""
    several = arguments.get("statements")
    if not several:
        if arguments.get("statement") is None:
            raise InvalidAction("arguments: give a `statement`, or a list of `statements`")
        return [Statement(arguments["statement"], arguments.get("parameters") or (), dialect)]
    if arguments.get("statement") or arguments.get("parameters"):
        raise InvalidAction("arguments: beside `statements`, each `statement` and its `parameters` go in that list")
    statements = []
    for place, each in enumerate(several, 1):
        with naming(f"statement {place}"):
            statements.append(Statement(each["statement"], each.get("parameters") or (), dialect))
    return statements


@contextlib.contextmanager
def naming(part: str | None) -> Iterator[None]:
    """Begin a refusal's reason with the part of the transaction that caused it."""
    try:
        yield
    except (InvalidAction, TooManyRows) as error:
        if part:
            error.args = (f"{part}: {error}",)
        raise


def bulk_rows(statement: Statement, reported: int, effects: Effects) -> dict[str, int]:
    """Count, in each table, the rows that a statement updated or deleted, if it took several at once.

    One that reports a single row is a one-row write, whatever its cascades and triggers do. The report covers only a
    statement's main write, so it says nothing of one that has others.
    """
    if reported == 1 and len(statement.writes) == 1:
        return {}
    taken = {table: counts["updated"] + counts["deleted"] for table, counts in effects.items()}
    if statement.writes and all(write.verb == "insert" for write in statement.writes):
        targets = {write.table.lower() for write in statement.writes}  # where an upsert updates; triggers don't count
        taken = {table: rows for table, rows in taken.items() if table.rpartition(".")[2].lower() in targets}
    return {table: rows for table, rows in taken.items() if rows > 1}


def made_up_by(functions: Collection[str]) -> set[MadeUp]:
    """Say what a transaction that calls these functions, in its triggers too, makes up as it runs."""
    return {what for what, pattern in _MAKERS.items() if any(map(pattern.search, functions))}
