"""A database of the config, as a server: it is read directly, and written only through the gate."""

import json
import logging
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from typing import Any, cast

import anyio
import anyio.to_thread
from mcp import types

from turnout.admission import build_in_place
from turnout.config.gateway import GatewayConfig
from turnout.config.settings import Settings
from turnout.errors import Invalid
from turnout.gateway.providers.database_tools import DESCRIBE, EXECUTE, QUERY, tools_of
from turnout.gateway.providers.provider import Down, Exchange, Failure, Provider, Reply
from turnout.gateway.providers.reconnecting import keep_up
from turnout_gate import Action, Busy, Database, Decision, GateError, InvalidAction, Overtaken
from turnout_gate.protocol.numbers import doubt_about

READERS = 4  # queries at a time
MAX_DESCRIPTION_BYTES = 64_000  # of a whole schema; past that, its tables are only named

log = logging.getLogger(__name__)


class DatabaseServer(Provider):
    def __init__(self, name: str, database: Database, config: GatewayConfig) -> None:
        """`database` is its own, for reading: an agent's slow queries then never keep the gate waiting."""
        self.name, self._database, self._config = name, database, config
        self.tools = tools_of(name, database.kind)
        self.tables: list[str] = []
        # No description resembles every question that SQL can answer, so a search often rates these tools too low.
        self.instructions = (
            f"Any question about the data in its tables is for {name}/{QUERY}, and any change for {name}/{EXECUTE}, "
            f"whatever `match` says. Read {name}/{DESCRIBE} before you write SQL."
        )
        self._readers = anyio.CapacityLimiter(READERS)

    async def run(self, changed: Callable[[], None]) -> None:
        try:
            await keep_up(partial(self._check, changed), self._config.refresh_s)
        finally:
            self._database.close()

    async def _check(self, changed: Callable[[], None]) -> bool:
        """Read the names of the tables, and return whether the database is up."""
        problem = None
        try:
            schema = await anyio.to_thread.run_sync(self._database.describe, abandon_on_cancel=True)
            self.tables = [table["name"] for table in schema["tables"]]
            self.tools = tools_of(self.name, self._database.kind, self.tables)
        except (Busy, Overtaken, InvalidAction):
            pass  # it answers, if only to say that it is locked or slow
        except GateError as error:
            problem = str(error)
            if problem != self.problem:
                log.warning("The database %s is down: %s", self.name, problem)
        self.problem = problem
        changed()
        return problem is None

    async def call(self, name: str, arguments: dict[str, Any], exchange: Exchange, *, repeatable: bool) -> Reply:
        if name == DESCRIBE:
            return _result(_narrowed(await self._read(self._database.describe), arguments.get("tables")))
        statement, parameters = arguments.get("statement"), arguments.get("parameters") or []
        if doubted := doubt_about([parameters, arguments.get("statements")]):
            raise Failure("bad_arguments", doubted, started=False)
        if name == QUERY:
            rows = await self._read(partial(self._database.query, arguments["statement"], parameters))
            return _result(rows | {"note": _how_to_read_on(rows)} if rows["truncated"] else rows)
        assert exchange.execute
        sql = {"statement": statement, "parameters": parameters}
        if several := arguments.get("statements"):
            sql = {name: given for name, given in sql.items() if given} | {"statements": several}
        action = Action("sql", sql)
        request_id = arguments.get("request_id") or None
        return _written(await exchange.execute(self.name, action, request_id, bool(arguments.get("dry_run"))))

    async def _read(self, read: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        with anyio.move_on_after(self._config.call_timeout_s) as queue:
            await self._readers.acquire()
        if queue.cancelled_caught:
            raise Failure("cancelled", "earlier queries have kept it waiting; try again", started=False)
        try:
            # A cancelled query keeps its place until the engine's time limit ends it, so that none pile up.
            return await anyio.to_thread.run_sync(read)
        except InvalidAction as error:
            writes = any(words in str(error) for words in ("may only read", "read-only transaction", "`statements`"))
            hint = f". To write, use {self.name}/{EXECUTE}" if writes else ""
            raise Failure("bad_arguments", f"{error}{hint}", started=False) from None
        except (Busy, Overtaken) as error:
            raise Failure("cancelled", f"{error}; try again", started=False) from None
        except GateError as error:
            raise Down(str(error), started=False) from None
        finally:
            self._readers.release()


def database_servers(settings: Settings) -> list[DatabaseServer]:
    for tool_id, tie in settings.gateway.gates.items():
        if tie.system in settings.databases or tie.system in settings.in_place:
            raise Invalid(
                f"gateway.gates: {tool_id} can't be tied to {tie.system}, where only the gate itself may run what it "
                "admits; use a database's own execute tool"
            )
    return [
        DatabaseServer(name, cast(Database, build_in_place(settings, name)), settings.gateway)
        for name in settings.databases
    ]


def _how_to_read_on(rows: dict[str, Any]) -> str:
    paging = "Narrow the query, or page it with ORDER BY and OFFSET."
    if "cut" in rows:
        return f"Long values were cut: read on with substr(), and never write one back. Rows may be missing. {paging}"
    return f"There is more. {paging}"


def _narrowed(schema: dict[str, Any], wanted: list[str] | None) -> dict[str, Any]:
    tables = schema["tables"]
    names = [table["name"] for table in tables]
    if not wanted:
        if len(json.dumps(tables)) <= MAX_DESCRIPTION_BYTES:
            return schema
        return schema | {"tables": names, "note": "The schema is large: name the `tables` that you need."}
    for name in wanted:
        if _folded(name) not in map(_folded, names):
            near = ", ".join(get_close_matches(name[:200], names, 5, 0.0)) or "none"
            raise Failure("bad_arguments", f"there is no table {name[:200]!r}; the nearest are: {near}", started=False)
    return schema | {"tables": [table for table in tables if _folded(table["name"]) in map(_folded, wanted)]}


def _folded(name: str) -> str:
    return name.replace('"', "").strip().casefold()


def _written(decision: Decision) -> types.CallToolResult:
    if decision.code == "in_doubt":
        raise Failure("error", "nobody can tell yet whether it was committed. Make exactly the same call to find out.")
    if decision.code == "repeated":
        raise Failure("cancelled", f"the gate refused it (repeated): {decision.reason}", started=False)
    if not decision.admitted and decision.verdict != "needs_approval":  # which only a dry run gets this far with
        message = f"the gate refused it ({decision.code}), and nothing was changed: {decision.reason}"
        if decision.code == "fault":
            raise Down(message, started=False)
        if decision.replayed:
            message += ". That was the answer to an earlier call of this request; a new request is judged afresh."
        # Whether the statement or the moment was wrong, the tool works.
        raise Failure("bad_arguments" if decision.code == "invalid_action" else "rejected", message, started=False)
    reply: dict[str, Any] = {"committed": decision.executed, "effects": decision.effects}
    if decision.result and decision.result["columns"]:
        reply |= decision.result
    if decision.results:
        reply["results"] = decision.results
    if decision.dry_run:
        reply["note"] = "A dry run: it would be committed." if decision.admitted else f"A dry run: {decision.reason}"
    elif decision.replayed:
        reply["replayed"] = True
        reply["note"] = "An earlier call committed this, and it was not run again. To repeat it, use a new request_id."
    return _result(reply | {"decision_id": decision.decision_id})


def _result(value: dict[str, Any]) -> types.CallToolResult:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=value)
