"""`turnout export` and `turnout import`"""

import asyncio
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turnout.cli.files import PIPE, check_free, whole
from turnout.cli.options import Config, StoreUrl
from turnout.errors import Conflict, Invalid

if TYPE_CHECKING:
    from turnout_bandit.stores.contract import Contents


def export(
    file: Annotated[Path, typer.Argument(help="The backup to write, or - for standard output.")],
    store: StoreUrl = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Overwrite the file if it exists.")] = False,
    config: Config = None,
) -> None:
    """Write everything in a store to a file: catalogs, what was learned, open routes, systems and decisions."""
    from turnout.config.sources import load_settings
    from turnout.progress import progress
    from turnout_bandit.stores import backup
    from turnout_bandit.stores.urls import store_at

    url = load_settings(config, ["store"], store=store).store
    check_free(file, overwrite)
    if file == PIPE and sys.stdout.isatty():
        raise Invalid("a backup isn't text: name a file, or send standard output to one")

    async def dump() -> "Contents":
        async with store_at(url, create=False) as opened:
            return await opened.dump()

    contents = asyncio.run(dump())
    with whole(file) as target, progress("Writing") as advance:
        backup.write(contents, target, advance)
    print(f"Exported {len(contents.records):,} records and {_entries(contents):,} log entries.", file=sys.stderr)


def import_(
    file: Annotated[Path, typer.Argument(help="What `turnout export` wrote, or - for standard input.")],
    store: StoreUrl = None,
    replace: Annotated[bool, typer.Option("--replace", help="Drop whatever the store holds now.")] = False,
    config: Config = None,
) -> None:
    """Load a backup into a store, whole or not at all."""
    from turnout.config.sources import load_settings
    from turnout.progress import progress
    from turnout_bandit.stores import backup
    from turnout_bandit.stores.urls import store_at

    url = load_settings(config, ["store"], store=store).store
    try:
        with sys.stdin.buffer if file == PIPE else file.open("rb") as source, progress("Reading") as advance:
            contents = backup.read(source, "standard input" if file == PIPE else str(file), advance)
    except OSError as error:
        raise Invalid(f"can't read {file}: {error.strerror}") from None

    async def restore() -> int:
        async with store_at(url) as opened:
            return await backup.restore(opened, contents, _subject_of, replace=replace, needs_replicas=_needs_replicas)

    try:
        live = asyncio.run(restore())
    except backup.NotEmpty as error:
        raise Conflict(f"{error} Import into an empty one, or pass --replace to drop what it holds.") from None
    expired = f" {len(contents.records) - live:,} more had expired." if live < len(contents.records) else ""
    print(f"Imported {live:,} records and {_entries(contents):,} log entries.{expired}", file=sys.stderr)


def _subject_of(key: str) -> str:
    """Place a key on a cluster as its owner does: `access.tokens`, `traffic.archive`, the bandit, or by default."""
    from turnout_bandit.stores.groups import after_first_word
    from turnout_bandit.teams import subject_of

    return after_first_word(key) if key.startswith(("rate:", "traffic:")) else subject_of(key)


def _needs_replicas(key: str) -> bool:
    """Say whether losing the key in a failover could let an action run twice. The rest needs no ROLE or WAIT."""
    return key.startswith(("gate:", "gateway:open:"))


def _entries(contents: "Contents") -> int:
    return sum(map(len, contents.logs.values()))
