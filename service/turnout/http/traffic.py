"""/report and /calls"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

from fastapi import APIRouter, Query

from turnout.access.caller import Caller
from turnout.http.access import Running, TeamOperator
from turnout.runtime import Runtime
from turnout.traffic import audit
from turnout.traffic.messages import CallPage, Report
from turnout.traffic.report import report
from turnout.traffic.window import Window

router = APIRouter(tags=["traffic"])

T = TypeVar("T")
Since = Annotated[str, Query(max_length=40, description="A span such as 90m, 12h or 7d, or a date or time in ISO 8601")]


async def _read(running: Runtime, operator: Caller, since: str, make: Callable[[Window], T]) -> T:
    async with running.traffic.reading:
        await running.traffic.flush()
        window = await Window.read(running.store, await running.catalogs.with_published(), operator, since or None)
        return await asyncio.to_thread(make, window)


@router.get("/report")
async def get_report(operator: TeamOperator, running: Running, since: Since = "") -> Report:
    """What a team's traffic did, and what to do about it. Without `since`, all that is kept."""
    return await _read(running, operator, since, report)


@router.get("/calls")
async def list_calls(
    operator: TeamOperator,
    running: Running,
    since: Since = "",
    tool: str = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: str = "",
) -> CallPage:
    """The audit records, newest first: the gateway's calls, and those whose feedback gave a `latency_ms`."""
    return await _read(running, operator, since, partial(audit.calls, tool=tool or None, limit=limit, cursor=cursor))
