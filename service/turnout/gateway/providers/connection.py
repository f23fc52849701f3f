"""The connection to one MCP server: opened, found dead, opened again, and its lists kept current meanwhile."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.client import IncomingMessage
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.shared.subscriptions import PromptsListChanged, ResourcesListChanged, ResourceUpdated, ServerEvent
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from turnout import __version__
from turnout.config.gateway import GatewayConfig
from turnout.gateway.offers.secrets import Secrets
from turnout.gateway.providers.backchannel import Backchannel
from turnout.gateway.providers.listing import PROMPTS, RESOURCES, TEMPLATES, TOOLS, Kind, Pace, read_list
from turnout.gateway.providers.provider import first_of
from turnout.gateway.providers.remote import WrongTransport
from turnout.gateway.providers.sending import amend, needs_task, runs_tasks
from turnout.gateway.providers.subscriptions import Subscriptions
from turnout.gateway.providers.transports import Stderr, open_transport
from turnout.gateway.servers import Server

FIRST_PAUSE_S = 0.25  # before reconnecting; it doubles up to refresh_s
_MAX_WARNINGS = 1000  # of one server

log = logging.getLogger(__name__)


class Connection:
    def __init__(self, server: Server, config: GatewayConfig, secrets: Secrets) -> None:
        self.name = server.name
        self.tools: Mapping[str, types.Tool] = {}
        self.names: tuple[str, ...] = ()  # of all that it lists, also those that are left out
        self.instructions: str | None = None
        self.problem: str | None = "it is starting"
        self.lists: dict[Kind, Mapping[str, Any]] = {}  # prompts, resources and templates, if it has had them
        # Reading the tools also tests the connection, so only they are read unasked.
        self.paces = {TOOLS: Pace(config.refresh_s), PROMPTS: Pace(), RESOURCES: Pace(), TEMPLATES: Pace()}
        self.subscriptions = Subscriptions(self._missed)
        self.backchannel = Backchannel(server.name, secrets)
        self.on_event: list[Callable[[ServerEvent], None]] = []  # called when a prompt or a resource changes
        self._server, self._config, self._secrets = server, config, secrets
        self._client: Client | None = None
        self._stderr = Stderr()
        self._verdict = anyio.Event()  # set, and replaced, whenever the server has been found up or down
        self._changed: Callable[[], None] = lambda: None
        self._warned: set[str] = set()

    async def run(self, changed: Callable[[], None]) -> None:
        self._changed = changed
        pause_s = FIRST_PAUSE_S
        while True:
            began = time.monotonic()
            try:
                await self._connect()
            except Exception as error:
                if isinstance(first_of(error), SessionNotFoundError) and self._client:
                    self._client = None  # it is still up, so requests wait for the new session
                    continue
                await self._down(first_of(error))
            if time.monotonic() - began > self._config.refresh_s:
                pause_s = FIRST_PAUSE_S
            await anyio.sleep(pause_s)
            pause_s = min(2 * pause_s, self._config.refresh_s)

    async def _connect(self) -> None:
        try:
            await self._handshake(self._server)
        except WrongTransport:
            await self._handshake(self._server.over_other_transport())

    async def _handshake(self, server: Server) -> None:
        try:
            await self._session(server, "auto")
        except Exception as error:
            # Some older servers exit or hang on any first request but `initialize`.
            if self.problem is None or not isinstance(first_of(error), ConnectionClosedError | TimeoutError):
                raise
            await self._session(server, "legacy")

    async def _session(self, server: Server, mode: str) -> None:
        """Serve one connection until it fails."""
        client = Client(
            open_transport(server, self._secrets, self._stderr, self.paces[TOOLS].hurry),
            mode=mode,
            client_info=types.Implementation(name="turnout", version=__version__),
            message_handler=self._notified,
            middleware=[partial(amend, self._warn)],
            validate_tool_results=False,  # the gateway does, within a time limit
            cache=None,
            **await self.backchannel.client_options(),
        )
        with anyio.fail_after(self._config.connect_timeout_s) as opening:
            async with client, anyio.create_task_group() as tasks:
                await self.backchannel.connected(client)
                tasks.start_soon(self.subscriptions.follow, client)
                has = client.server_capabilities
                for kind, offered in ((PROMPTS, has.prompts), (RESOURCES, has.resources), (TEMPLATES, has.resources)):
                    if offered:
                        self.lists.setdefault(kind, {})
                        tasks.start_soon(self.paces[kind].follow, partial(self._read, client, kind))

                async def read_tools() -> None:
                    await self._read_tools(client)
                    opening.deadline = float("inf")

                await self.paces[TOOLS].follow(read_tools)

    async def _read_tools(self, client: Client) -> None:
        listed, names = self.tools, self.names
        try:
            # A server that does one thing at a time answers only after the call that it is busy with.
            with anyio.fail_after(self._config.call_timeout_s + self._config.connect_timeout_s):
                try:
                    listed = await read_list(client, TOOLS, self._warn)
                    names = tuple(listed)
                except (MCPError, ValidationError) as error:
                    if self._client is not client or not await self._lives(client, error):
                        raise
                    self._warn(f"keeps its last list of tools, as {_describe(error)}")
        except TimeoutError:
            if not self.backchannel.busy:
                raise
        tools = {name: tool for name, tool in listed.items() if name not in self._server.disabled_tools}
        if not runs_tasks(client.server_capabilities):
            for name in [name for name, tool in tools.items() if needs_task(tool)]:
                self._warn(f"runs no tasks, so {name!r}, which needs one, is left out")
                del tools[name]
        if self.problem:
            log.info("Server %s is up, with %d tools.", self.name, len(tools))
        news = (names, client.instructions) != (self.names, self.instructions)
        self.names, self.instructions = names, client.instructions
        self._settle(client, tools, None, news)

    async def _lives(self, client: Client, error: Exception) -> bool:
        """After a listing has failed. Over HTTP the error may be a proxy's, or mean that the session is gone."""
        if isinstance(error, ConnectionClosedError | SessionNotFoundError):
            return False
        if self._server.command or not isinstance(error, MCPError) or error.code == 429:
            return True
        try:
            if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                await client.session.send_discover(client.protocol_version)
            else:
                await client.session.send_ping()
        except MCPError as second:
            return second.code == types.METHOD_NOT_FOUND
        return True

    async def _read(self, client: Client, kind: Kind) -> None:
        try:
            with anyio.fail_after(self._config.call_timeout_s + self._config.connect_timeout_s):
                listed = await read_list(client, kind, self._warn)
        except (MCPError, ValidationError, TimeoutError) as error:
            self._warn(f"keeps its last list of {kind.field}, as {_describe(error)}")
            return
        if listed != self.lists[kind]:
            self.lists[kind] = listed
            self._tell(PromptsListChanged() if kind == PROMPTS else ResourcesListChanged())

    async def _notified(self, message: IncomingMessage) -> None:
        match message:
            case types.ToolListChangedNotification():
                self.paces[TOOLS].announce()
            case types.PromptListChangedNotification():
                self.paces[PROMPTS].announce()
            case types.ResourceListChangedNotification():
                self.paces[RESOURCES].announce()
                self.paces[TEMPLATES].announce()
            case types.ResourceUpdatedNotification():
                self._tell(ResourceUpdated(message.params.uri))
            case types.LoggingMessageNotification() | types.ElicitCompleteNotification():
                await self.backchannel.tell(message)

    def _missed(self) -> None:
        for pace in self.paces.values():
            pace.announce()
        self.paces[TOOLS].hurry()  # the server may have gone

    def _tell(self, event: ServerEvent) -> None:
        for listener in self.on_event:
            listener(event)

    def _warn(self, predicate: str) -> None:
        """Once, however often the list is read."""
        if predicate not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(predicate)
            log.warning("Server %s %s.", self.name, self._secrets.for_log(predicate)[:1000])

    async def _down(self, error: BaseException) -> None:
        problem = self._secrets.for_log(_describe(error))[:1000]
        if problem != self.problem:
            # Once it has taken calls, what a server writes may quote their arguments.
            said = self._secrets.for_log(await self._stderr.text()).strip()[-1000:] if self.problem else ""
            log.warning("Server %s is down: %s.%s", self.name, problem, f" It said: {said}" if said else "")
        self._settle(None, self.tools, problem)

    def _settle(
        self, client: Client | None, tools: Mapping[str, types.Tool], problem: str | None, news: bool = False
    ) -> None:
        news = news or (tools, problem) != (self.tools, self.problem)
        self._client, self.tools, self.problem = client, tools, problem
        verdict, self._verdict = self._verdict, anyio.Event()
        verdict.set()
        if news:
            self._changed()


def _describe(error: BaseException) -> str:
    """Never an HTTP error's own text, which quotes the URL."""
    match error:
        case TimeoutError():
            return "it didn't answer in time"
        case ConnectionClosedError() if error.__cause__:
            return _describe(error.__cause__)
        case ConnectionClosedError() | SessionNotFoundError():
            return "it closed the connection"
        case MCPError():
            return f'it answered "{error.message}"'
        case httpx2.HTTPStatusError():
            return f"it answered HTTP {error.response.status_code}"
        case httpx2.RequestError():
            return f"it can't be reached ({type(error).__name__})"
        case OSError():
            return f"its command can't be started ({error.strerror})"
        case ValidationError():
            return "its answer is not MCP"
    return f"its connection failed ({type(error).__name__})"
