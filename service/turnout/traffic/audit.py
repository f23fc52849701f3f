"""The calls of a window, newest first: the gateway's, and those whose feedback gave a `latency_ms`."""

import re
from datetime import UTC, datetime

import numpy as np

from turnout.errors import Invalid
from turnout.traffic.messages import AuditRecord, CallPage
from turnout.traffic.table import CALL
from turnout.traffic.window import Window


def calls(window: Window, *, tool: str | None = None, limit: int = 100, cursor: str | None = None) -> CallPage:
    """Return a page of calls. A cursor is the last call's time, and how many of that millisecond have been given."""
    table, rows = window.table, window.table.rows
    chosen = window.inside & ~np.isnan(rows["ms"]) & ((rows["route"] != 0) | (rows["who"] != 0))  # else it is folded
    chosen &= window.visible[rows["tool"]]
    if tool is not None:
        chosen &= rows["tool"] == table.number(tool)
    given = 0
    if cursor:
        if not (parts := re.fullmatch(r"(\d{1,15})-(\d{1,9})", cursor)):
            raise Invalid("cursor: not one that this API gave")
        chosen &= rows["at"] <= int(parts[1])
        given = int(parts[2])
    places = np.flatnonzero(chosen)
    places = places[np.argsort(rows["at"][places], kind="stable")[::-1]]
    page, next_cursor = places[given : given + limit], None
    if len(places) > given + limit:
        last = rows["at"][page[-1]]
        next_cursor = f"{last}-{np.count_nonzero(rows['at'][places[: given + limit]] == last)}"
    texts = dict(zip(np.sort(page), table.texts_at(np.sort(page)), strict=True))
    records = [
        AuditRecord(
            at=datetime.fromtimestamp(rows["at"][place] / 1000, UTC),
            who=table.names[rows["who"][place]] or None,
            tool=table.names[rows["tool"][place]],
            outcome=table.names[rows["outcome"][place]],
            latency_ms=round(float(rows["ms"][place]), 2),
            via="gateway" if rows["kind"][place] == CALL else "feedback",
            arguments=texts[place] or None,
        )
        for place in page
    ]
    return CallPage(calls=records, next_cursor=next_cursor)
