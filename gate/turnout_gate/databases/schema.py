"""A table as a model reads it, on either engine: each column and constraint is a line of SQL."""

from collections.abc import Sequence

from turnout_gate.databases.ledger import LEDGER
from turnout_gate.protocol.simulator import Json

OWN_TABLES = frozenset({LEDGER})  # the gate's, which no description shows


def table(name: str, kind: str, columns: Sequence[str], constraints: Sequence[str], comment: str | None) -> Json:
    described: Json = {"name": name, "kind": kind, "columns": list(columns), "constraints": list(constraints)}
    if comment:
        described["comment"] = _on_one_line(comment)
    return described


def commented(line: str, comment: str | None) -> str:
    return f"{line} -- {_on_one_line(comment)}" if comment else line


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
