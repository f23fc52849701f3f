"""/tools: the tools with their health, and an operator's controls and notes."""

import asyncio
import base64
from bisect import bisect_right
from collections.abc import Sequence, Set
from dataclasses import fields, replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from turnout.access.caller import Caller
from turnout.catalog.lookup import places
from turnout.catalog.notes import Notes
from turnout.catalog.snapshot import Snapshot
from turnout.catalog.tool import Kind
from turnout.errors import Conflict, Forbidden, Invalid, NotFound
from turnout.http.access import Running, TeamAgent, TeamOperator
from turnout.routing.messages import HttpOperation, when_given
from turnout.runtime import Runtime

router = APIRouter(tags=["tools"])


class Health(BaseModel):
    state: Literal["healthy", "failing", "held", "probing", "suspected", "rate_limited", "disabled"]
    successes: int
    failures: int
    others: dict[str, int] = Field(description="Counts of the remaining outcomes")


class ListedTool(BaseModel):
    id: str
    name: str
    source: str
    description: str
    input_schema: dict[str, Any] | None
    output_schema: dict[str, Any] | None
    tags: list[str]
    examples: list[str]
    read_only: bool
    annotations: dict[str, Any] | None
    deprecated: bool
    kind: Kind
    instructions: str | None = when_given("A skill's, from GET /tools/{id} alone")
    http: HttpOperation | None = when_given("Of an OpenAPI operation")
    notes: Notes | None = when_given("The operator's own words, which `description` and `examples` already hold")
    health: Health


class NoteList(BaseModel):
    notes: dict[str, Notes] = Field(description="By tool id")


class ToolPage(BaseModel):
    tools: list[ListedTool]
    next_cursor: str | None
    matching: int = Field(description="On all the pages together")
    total: int = Field(description="All that the caller may see")


async def _listed(running: Runtime, snapshot: Snapshot, ids: Sequence[str], team: str | None) -> list[ListedTool]:
    listed, snapshot = [], snapshot.of_team(team)
    sources = [snapshot.tools[tool_id].source for tool_id in ids]
    for tool_id, known in zip(ids, await running.router.bandit.of_team(team).health(ids, sources), strict=True):
        tool = snapshot.tools[tool_id]
        state = "disabled" if tool_id in snapshot.disabled else known.state
        health = Health(state=state, successes=known.successes, failures=known.failures, others=dict(known.others))
        given = {field.name: getattr(tool, field.name) for field in fields(tool) if field.name != "instructions"}
        listed.append(ListedTool(**given, http=tool.http, notes=snapshot.contents.notes.get(tool_id), health=health))
    return listed


@router.get("/tools")
async def list_tools(
    agent: TeamAgent,
    running: Running,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: str = "",
    q: Annotated[str, Query(description="Only tools with this in their id, in any letter case")] = "",
    state: Annotated[Literal["failing", "disabled"] | None, Query(description="failing includes held back")] = None,
    search: Annotated[
        str, Query(max_length=1000, description="Only tools with each of these words in their id, name or description")
    ] = "",
) -> ToolPage:
    """Tools in the order of their ids. With `search`, those whose id or name holds the words come first."""
    try:
        after = base64.b64decode(cursor, b"-_", validate=True).decode()
    except ValueError:
        raise Invalid("cursor: not one that this API gave") from None
    snapshot = (await running.catalogs.current()).of_team(agent.team)
    only: Set[str] | None = snapshot.disabled if state == "disabled" else None
    if state == "failing":
        only, _ = await running.router.troubled(snapshot, agent.team)

    tools, wanted, searching = snapshot.tools, q.casefold(), bool(search.strip())

    def find() -> tuple[list[str], int]:
        ids = snapshot.contents.sorted_ids
        if agent.sources is not None:
            ids = [i for i in ids if agent.sees_source(tools[i].source)]
        total = len(ids)
        if wanted or only is not None:
            ids = [i for i in ids if (only is None or i in only) and wanted in i.casefold()]
        return places((tools[i] for i in ids), search) if searching else ids, total

    found, total = await asyncio.to_thread(find)
    start = bisect_right(found, after)
    page = found[start : start + limit]
    next_cursor = base64.urlsafe_b64encode(page[-1].encode()).decode() if len(found) > start + limit else None
    listed = await _listed(running, snapshot, [place[1:] for place in page] if searching else page, agent.team)
    return ToolPage(tools=listed, next_cursor=next_cursor, matching=len(found), total=total)


@router.get("/tools/{id:path}")
async def get_tool(id: str, agent: TeamAgent, running: Running) -> ListedTool:
    """One tool, with its health. A skill comes with its `instructions`."""
    snapshot = await running.catalogs.snapshot_for(id)
    if id not in snapshot.tools or not agent.sees_source(snapshot.tools[id].source):
        raise NotFound(f"id: there is no tool {id[:300]!r}")
    [tool] = await _listed(running, snapshot, [id], agent.team)
    if tool.kind == "skill":
        tool.instructions = snapshot.tools[id].instructions
    return tool


async def _holding(running: Runtime, tool_id: str, operator: Caller) -> Snapshot:
    snapshot = await running.catalogs.snapshot_for(tool_id)
    if tool_id not in snapshot.tools:
        raise NotFound(f"id: there is no tool {tool_id!r}")
    operator.check_source(snapshot.tools[tool_id].source)
    return snapshot


@router.get("/notes")
async def list_notes(operator: TeamOperator, running: Running) -> NoteList:
    """All the notes in force for the team, also those on tools that have left their catalogs."""
    snapshot = (await running.catalogs.with_published()).of_team(operator.team)
    notes = snapshot.contents.notes
    return NoteList(notes={id: notes[id] for id in sorted(notes) if _may_annotate(operator, snapshot, id)})


@router.put("/tools/{id:path}/notes")
async def put_notes(id: str, body: Notes, operator: TeamOperator, running: Running) -> ListedTool:
    """Replace the team's own words for a tool; with no team, everyone's. Answers once they are searched.

    They outlast its catalog's refresh.
    """
    await _holding(running, id, operator)
    if operator.team is not None:  # an editor sends back all that it was shown, and everyone's words must stay theirs
        body = body.without((await running.catalogs.current()).contents.notes.get(id, Notes()))
    await running.catalogs.annotate({id: body}, operator.team)
    return await get_tool(id, operator, running)


@router.delete("/tools/{id:path}/notes", status_code=204)
async def delete_notes(id: str, operator: TeamOperator, running: Running) -> None:
    """Remove the team's own words for a tool; with no team, everyone's. What the config says stays."""
    snapshot = (await running.catalogs.current()).of_team(operator.team)
    if id not in snapshot.contents.notes or not _may_annotate(operator, snapshot, id):
        await _holding(running, id, operator)
    stored = running.catalogs.stored_notes
    if id in stored.shared and id not in stored.written_by(operator.team):
        raise Forbidden("this tool's notes are everyone's, so only an operator without a team may remove them")
    await running.catalogs.annotate({id: None}, operator.team)


def _may_annotate(operator: Caller, snapshot: Snapshot, tool_id: str) -> bool:
    tool = snapshot.tools.get(tool_id)
    return operator.sees_source(tool.source) if tool else operator.sources is None


@router.post("/tools/{id:path}/{control}")
async def control_tool(
    id: str, control: Literal["disable", "enable", "reset"], operator: TeamOperator, running: Running
) -> ListedTool:
    """`disable` keeps a tool out of a team's routes until `enable`; with no team, out of everyone's.

    `reset` forgets what the team has learned about it.
    """
    snapshot = await _holding(running, id, operator)
    if control == "reset":
        await running.router.reset(snapshot.tools[id], operator)
    elif control == "enable" and operator.team is not None and id in snapshot.disabled:
        raise Conflict(f"id: {id!r} is disabled for every team, so it can't be enabled for one")
    else:
        changed = await running.catalogs.set_disabled(id, control == "disable", operator.team)
        snapshot = replace(changed, contents=snapshot.contents)
    [tool] = await _listed(running, snapshot, [id], operator.team)
    return tool
