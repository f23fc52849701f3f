"""The operator's local commands, as a provider of tools."""

import asyncio
import json
import logging
from collections.abc import Callable, Mapping
from typing import Any

import anyio
import orjson
from mcp import types

from turnout.config.gateway import Binding
from turnout.gateway.providers import sandbox
from turnout.gateway.providers.provider import LEASE_OVER, Down, Exchange, Failure, Provider, Reply

MAX_RUNNING = 8  # commands of one source at a time, which bounds their memory together
_START_S = 0.05  # with less of its lease left, a command would only be killed half way
# A shell's statuses for SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGKILL and SIGSEGV. Others, such as git's 128, are chosen.
_CRASHED = frozenset({132, 134, 135, 136, 137, 139})

log = logging.getLogger(__name__)


class LocalTools(Provider):
    def __init__(self, name: str, bindings: Mapping[str, Binding]) -> None:
        self.name = name
        self.tools = {
            tool: types.Tool(
                name=tool,
                description=binding.description,
                input_schema={"type": "object", **binding.input_schema},
                output_schema=binding.output_schema,
                annotations=types.ToolAnnotations(read_only_hint=binding.read_only, open_world_hint=False),
            )
            for tool, binding in bindings.items()
        }
        self._bindings = bindings
        self._slots = asyncio.Semaphore(MAX_RUNNING)

    async def run(self, changed: Callable[[], None]) -> None:
        self.problem = await sandbox.problem()
        if self.problem:
            log.warning("The local tools of %s won't run: %s.", self.name, self.problem)
        changed()

    async def call(self, name: str, arguments: dict[str, Any], exchange: Exchange, *, repeatable: bool) -> Reply:
        if self.problem:
            raise Down(self.problem, started=False)
        binding = self._bindings[name]
        with anyio.CancelScope(deadline=exchange.deadline - _START_S) as waiting:
            await self._slots.acquire()
        if waiting.cancelled_caught:
            raise Failure("cancelled", f"{LEASE_OVER} while other commands ran", started=False)
        try:
            ended = await sandbox.run(binding, json.dumps(arguments).encode() + b"\n")
        finally:
            self._slots.release()
        text = ended.stdout.decode(errors="replace")
        if ended.status:
            said = ended.stderr.decode(errors="replace").strip() or text.strip()
            message = f"it exited with status {ended.status}" + (f": {said}" if said else "")
            if ended.status in _CRASHED or not ended.read_input:  # then no argument is to blame
                raise Failure("error", message)
            # Like an MCP server's isError, this may be the caller's mistake or an outage, and its words tell which.
            return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)
        content: list[types.ContentBlock] = [types.TextContent(text=text)]
        if binding.output_schema is None:
            return types.CallToolResult(content=content)
        try:
            return types.CallToolResult(content=content, structured_content=orjson.loads(ended.stdout))
        except orjson.JSONDecodeError:
            raise Failure("error", "its output is not JSON, which its output schema calls for") from None
