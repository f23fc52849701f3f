"""A folder of Agent Skills, as a provider. Calling a skill reads it: nothing in the folder is ever run."""

import base64
import logging
import mimetypes
import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

import anyio
from mcp import types

from turnout.catalog.importers.skills import read_skills
from turnout.catalog.tool import Tool
from turnout.errors import Problem
from turnout.gateway.providers.provider import Exchange, Failure, Provider, Reply
from turnout.gateway.providers.secrets import Secrets
from turnout.gateway.servers import Server
from turnout.schemas.values import portable
from turnout_client.skills import INSTALLED, MAX_FILE_BYTES, Found, Unreadable, find_skills, read_file, within

MAX_LISTED = 200  # files that a result names
MAX_TEXT_BYTES = 16 << 20  # more than other files may have, since a long text is cut for the agent
_MOST_IN_FOLDER = 100
_POLL_S = 2.0
_IDLE = 50  # times as long as a look at the folder took: the least pause before the next
# The formats that models see, by their first bytes. A provider refuses a whole request for one mislabelled image.
_IMAGE = re.compile(rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)", re.DOTALL)
_ARGUMENTS = {
    "type": "object",
    "properties": {"file": {"type": ["string", "null"], "description": "One of the skill's files, by its path there"}},
    "additionalProperties": False,
}

log = logging.getLogger(__name__)


class SkillFolder(Provider):
    """Offers each skill as a read-only tool, and follows the folder's changes."""

    def __init__(self, server: Server, secrets: Secrets) -> None:
        self.name = server.name
        self.described: Mapping[str, Tool] = {}  # by name, as `tools` is
        self._folder, self._secrets = Path(server.skills), secrets
        self._files: Mapping[str, Path] = {}  # each skill's SKILL.md
        self._warnings: list[str] = []

    async def run(self, changed: Callable[[], None]) -> None:
        last = None
        while True:
            started = time.monotonic()
            state = await anyio.to_thread.run_sync(self._look, abandon_on_cancel=True)
            pause_s = max(_POLL_S, _IDLE * (time.monotonic() - started))
            if state != last:
                last = state
                await self._list([found for found, _ in state])
                changed()
            await anyio.sleep(pause_s)

    def _look(self) -> list[tuple[Found, tuple[int, int] | None]]:
        return [(found, _stamp(found.file)) for found in find_skills(self._folder)]

    async def _list(self, found: list[Found]) -> None:
        warnings: list[str] = []
        skills = read_skills((each.read() for each in found), self.name, warnings.append)
        try:
            listed = await anyio.to_thread.run_sync(lambda: list(skills), abandon_on_cancel=True)
            self.problem = None if self._folder.is_dir() else f"there is no folder {self._folder}"
        except (Problem, OSError) as error:
            listed, self.problem = [], str(error)
        if not listed:
            warnings = [self.problem] if self.problem else [*warnings, "its folder holds no skill, <name>/SKILL.md"]
        for warning in warnings:
            if warning not in self._warnings:
                log.warning("Server %s: %s.", self.name, warning)
        self._warnings = warnings

        files = {each.path: each.file for each in found}
        by_name = {skill.id.partition("/")[2]: (skill, files[path]) for path, skill in listed}
        self._files = {name: file for name, (_, file) in by_name.items()}
        self.described = {name: self._shown(skill) for name, (skill, _) in by_name.items()}
        self.tools = {name: types.Tool(name=name, input_schema=_ARGUMENTS) for name in by_name}

    def _shown(self, skill: Tool) -> Tool:
        description, instructions = self._secrets.for_reply([skill.description, skill.instructions])
        return replace(skill, description=description, instructions=instructions, input_schema=_ARGUMENTS)

    async def call(self, name: str, arguments: dict[str, Any], exchange: Exchange, *, repeatable: bool) -> Reply:
        if name not in self._files:
            raise Failure("cancelled", "the skill has just been removed", started=False)
        skill, file, wanted = self.described[name], self._files[name], (arguments.get("file") or "").strip()

        def read() -> list[types.ContentBlock]:
            if wanted:
                return [_content(skill, file.parent, wanted)]
            texts = [skill.instructions or skill.description, _listing(skill, file.parent, "", but=file.name)]
            return [types.TextContent(text=text) for text in texts if text]

        try:
            content = await anyio.to_thread.run_sync(read, abandon_on_cancel=True)
        except (Unreadable, OSError, UnicodeError) as reason:
            # The agent's mistake, which must not count against the skill.
            why = reason if isinstance(reason, Unreadable) else "there is no such file"
            hint = "Call the skill without arguments to see its files"
            raise Failure("bad_arguments", f"{wanted[:200]!r}: {why}. {hint}.", started=False) from None
        return self._secrets.for_result(types.CallToolResult(content=content))


def _stamp(file: Path) -> tuple[int, int] | None:
    """Return what changes when a file is saved."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _content(skill: Tool, folder: Path, name: str) -> types.ContentBlock:
    """Read a file as text, an image or bytes. A folder gives the list of its files."""
    file = within(folder, name)
    if file.is_dir():
        return types.TextContent(text=_listing(skill, folder, name) or "The folder is empty.")
    content = read_file(file, MAX_TEXT_BYTES)
    image = _IMAGE.match(content)
    if not image and b"\0" not in content:
        return types.TextContent(text=content.decode("utf-8-sig", errors="replace") or "The file is empty.")
    if len(content) > MAX_FILE_BYTES:
        raise Unreadable(f"it is no text, and is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    data = base64.b64encode(content).decode()
    if image:
        return types.ImageContent(data=data, mime_type=f"image/{image.lastgroup}")
    uri, kind = f"skill:///{quote(skill.id)}/{quote(name)}", mimetypes.guess_type(file.name)[0]
    return types.EmbeddedResource(resource=types.BlobResourceContents(uri=uri, mime_type=kind, blob=data))


def _listing(skill: Tool, folder: Path, start: str, but: str = "") -> str:
    """Name the files that may be read, and say how. Empty if there are none."""
    names = list(islice((name for name in _readable(folder, start) if name != but), MAX_LISTED + 1))
    if len(names) > MAX_LISTED:
        names[-1] = "... and more: a folder's name gives its files."
    how = f'To read one of these, call {skill.id} with {{"file": "<path>"}}. None is run for you.'
    return "\n".join([how, *names]) if names else ""


def _readable(folder: Path, start: str) -> Iterator[str]:
    """Name the files, the shallowest first. A folder that would crowd out the rest is named in place of its own."""
    top, waiting = within(folder, ""), deque([within(folder, start)])
    while waiting:
        entries = []
        with suppress(OSError):
            entries = sorted(os.scandir(waiting.popleft()), key=lambda entry: entry.name)
        for entry in entries:
            relative = Path(entry).relative_to(top).as_posix()
            with suppress(Unreadable, OSError):
                place = within(folder, relative)
                if portable(relative) != relative or len(relative.splitlines()) > 1:
                    continue
                if place.is_file():
                    yield relative
                elif place.is_dir():
                    if entry.is_symlink() or entry.name in INSTALLED or len([*place.iterdir()]) > _MOST_IN_FOLDER:
                        yield f"{relative}/"
                    else:
                        waiting.append(place)
