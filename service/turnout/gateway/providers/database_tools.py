"""A database's three tools, as agents read them."""

from collections.abc import Sequence
from typing import Any

from mcp import types

from turnout_gate.databases.transaction import LAST_KEY, MOST_STATEMENTS

DESCRIBE, QUERY, EXECUTE = "describe_schema", "query", "execute"
_NAMED_TABLES = 60  # in a description, where they let a search for "orders" find the database that has them
_ENGINES = {"postgresql": ("PostgreSQL", "$1, $2"), "sqlite": ("SQLite", "?")}
_READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
_WRITES = types.ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)


def tools_of(name: str, kind: str, tables: Sequence[str] = ()) -> dict[str, types.Tool]:
    engine, marks = _ENGINES[kind]
    database = f"the {engine} database {name}"
    more = ", and more" if len(tables) > _NAMED_TABLES else ""
    has = f" Its tables: {', '.join(tables[:_NAMED_TABLES])}{more}." if tables else ""
    sql: dict[str, dict[str, Any]] = {
        "statement": {"type": "string", "description": f"One SQL statement. Mark each value's place with {marks}"},
        "parameters": {
            "type": ["array", "null"],
            "items": {},
            "description": "The values, in order. Send an integer of over 15 digits as a string",
        },
    }
    only = {"type": ["array", "null"], "items": {"type": "string"}, "description": "Only these; by default, all"}
    write = {
        "statement": sql["statement"] | {"type": ["string", "null"]},
        "statements": {
            "type": ["array", "null"],
            "items": _object(sql, "statement"),
            "maxItems": MOST_STATEMENTS,
            "description": "In place of `statement`: a transaction, judged at its end and committed whole or not at "
            f"all. A later statement gets the key that an earlier one made from {LAST_KEY[kind]}",
        },
        "request_id": {
            "type": ["string", "null"],
            "maxLength": 200,
            "description": "A new unique id for this write. Repeat it in a retry: it is never committed twice",
        },
        "dry_run": {"type": ["boolean", "null"], "description": "Only say what it would do"},
    }
    tools = [
        types.Tool(
            name=DESCRIBE,
            description=f"Describe the schema of {database}: its tables, columns and keys, and the business rules and "
            f"limits that a write must keep to.{has}",
            input_schema=_object({"tables": only}),
            annotations=_READS,
        ),
        types.Tool(
            name=QUERY,
            description=f"Read from {database} with a SQL SELECT: look up, list, count or sum its records.{has}",
            input_schema=_object(sql, "statement"),
            annotations=_READS,
        ),
        types.Tool(
            name=EXECUTE,
            description=f"Write to {database} with a SQL INSERT, UPDATE or DELETE: add, change or remove its records. "
            f"It is committed unless it would break a business rule or change too many rows.{has}",
            input_schema=_object(sql | write),
            annotations=_WRITES,
        ),
    ]
    return {tool.name: tool for tool in tools}


def _object(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    # Closed, or a misspelt `dry_run` would commit.
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}
