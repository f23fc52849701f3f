"""How catalogs lie in the store: one small manifest, which every route reads, and one record for each catalog."""

import asyncio
import hashlib
import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import orjson

from turnout.catalog.notes import ById, Notebook, dump_notes
from turnout.catalog.snapshot import Catalog, Snapshot, ToolSet
from turnout.catalog.tool import Tool
from turnout_bandit.stores.contract import Store

MANIFEST = "catalog:manifest"
LAST_CHANGE = "catalog:last-change"
# These two are written only together with the manifest.
NOTES = "catalog:notes"
TEAM_NOTES = "catalog:team-notes"


def tools_key(name: str) -> str:
    return f"catalog:tools:{name}"


@dataclass(frozen=True)
class Manifest:
    version: int = 0
    digests: Mapping[str, str] = field(default_factory=dict)  # by catalog name
    disabled: frozenset[str] = frozenset()  # outlives a tool's removal, so that a refresh can't enable it
    disabled_by_team: Mapping[str, frozenset[str]] = field(default_factory=dict)

    @classmethod
    def load(cls, record: bytes | None) -> "Manifest":
        if record is None:
            return cls()
        fields = orjson.loads(record)
        by_team = {team: frozenset(ids) for team, ids in fields.get("disabled_by_team", {}).items()}
        return cls(fields["version"], fields["catalogs"], frozenset(fields["disabled"]), by_team)


def dump_manifest(snapshot: Snapshot) -> bytes:
    fields = {"version": snapshot.version, "catalogs": snapshot.contents.digests, "disabled": snapshot.disabled}
    by_team = {team: ids for team, ids in snapshot.disabled_by_team.items() if ids}
    return orjson.dumps(fields | {"disabled_by_team": by_team}, default=sorted)


def dump_notebook(notebook: Notebook) -> dict[str, bytes]:
    return {NOTES: dump_notes(notebook.shared), TEAM_NOTES: dump_notes(notebook.by_team)}


async def read_notebook(store: Store) -> Notebook:
    (_, shared), (_, by_team) = await store.get([NOTES, TEAM_NOTES])
    return Notebook.load(shared, by_team)


def dump_change(before: ToolSet, after: ToolSet) -> bytes:
    return orjson.dumps({"from": before.index, "removed": list(before.tools.keys() - after.tools.keys())})


def removed_since(contents: ToolSet, last_change: bytes | None) -> list[str] | None:
    """The tools that have gone, or None if `contents` is more than one change behind."""
    change = orjson.loads(last_change or b"{}")
    return change["removed"] if change.get("from") == contents.index else None


def dump_catalog(tools: Iterable[Tool]) -> tuple[Catalog, bytes]:
    """A tool a line: one call over a whole catalog would hold the GIL, and stall the routes."""
    tools = list(tools)
    lines = io.BytesIO()
    for place, tool in enumerate(tools):
        lines.write(b"\n" * bool(place) + orjson.dumps(tool))
    record = lines.getvalue()
    return Catalog.of(hashlib.sha256(record).hexdigest()[:32], tools), record


def load_catalog(digest: str, record: bytes) -> Catalog:
    tools = []
    for line in io.BytesIO(record):
        # A later release that shares the store may have added fields.
        fields = {key: value for key, value in orjson.loads(line).items() if key in Tool.__dataclass_fields__}
        fields["tags"], fields["examples"] = tuple(fields["tags"]), tuple(fields["examples"])
        tools.append(Tool(**fields))
    return Catalog.of(digest, tools)


async def read_snapshot(store: Store, configured: ById) -> Snapshot:
    """Once, for a command that searches nothing."""
    [(_, record)] = await store.get([MANIFEST])
    manifest = Manifest.load(record)
    records = await store.get(list(map(tools_key, manifest.digests)))
    catalogs = {
        name: await asyncio.to_thread(load_catalog, digest, tools or b"")
        for (name, digest), (_, tools) in zip(manifest.digests.items(), records, strict=True)
    }
    contents = ToolSet(catalogs, (await read_notebook(store)).over(configured))
    return Snapshot(manifest.version, contents, manifest.disabled, manifest.disabled_by_team)
