"""The requests and replies about a decision's changed rows, and its undo."""

from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field, StrictBool

from turnout.admission.messages import Name
from turnout.config.systems import Closed
from turnout_gate.live import excerpts
from turnout_gate.live.undo import Changes


class UndoRequest(Closed):
    dry_run: StrictBool = False
    approval: Name | None = Field(None, description="The approved decision's id. By default, the caller's latest")


class ChangedRow(BaseModel):
    table: str
    key: dict[str, Any] | None = Field(description="The primary key's columns; null if the table has none")
    before: dict[str, Any] | None = Field(description="Null in an insert")
    after: dict[str, Any] | None = Field(description="Null in a delete")


class ChangeList(BaseModel):
    changes: list[ChangedRow]
    decision_id: str = Field(description="For an approval that was used, the id of its commit")
    committed: bool
    truncated: bool = Field(description="A waiting decision's rows were too large to keep whole")
    undo_until: datetime | None = Field(description="Null if it can't be undone")
    undone_by: str | None = Field(description="The id of the decision that undid it")


def change_list(changes: Changes, *, brief: bool, for_agent: bool = False) -> dict[str, Any]:
    rows, until = [_changed_row(row, for_agent) for row in changes.rows or ()], changes.undo_until
    return {
        "changes": [excerpts.brief(row) for row in rows] if brief else rows,
        "decision_id": changes.decision_id,
        "committed": changes.committed,
        "truncated": changes.truncated,
        "undo_until": until and datetime.fromtimestamp(until, UTC).isoformat().replace("+00:00", "Z"),
        "undone_by": changes.undone_by,
    }


def _changed_row(row: dict[str, Any], for_agent: bool) -> dict[str, Any]:
    """Leave out, for an agent, the values of a row that row-level security may hide from it."""
    if for_agent and row.get("restricted"):
        row = row | {"key": None, "before": row["before"] and {}, "after": row["after"] and {}}
    return {name: row[name] for name in ChangedRow.model_fields}
