"""This process's view of the stored catalogs, and the changes to them."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from turnout.catalog import notes, stored
from turnout.catalog.notes import ById, Notebook, Notes
from turnout.catalog.snapshot import Catalog, Snapshot, ToolSet
from turnout.catalog.tool import Tool
from turnout.errors import NotFound, TooLarge
from turnout.limits import mebibytes
from turnout.progress import logged
from turnout_bandit.reader import Premise
from turnout_bandit.stores.contract import Store, StoreError
from turnout_encoders.types import Progress, Retriever

MAX_TOOLS = 2_000_000  # in all catalogs together
MAX_CATALOGS = 10_000

log = logging.getLogger(__name__)


class Catalogs:
    def __init__(self, store: Store, retriever: Retriever, configured: ById | None = None) -> None:
        """`configured` are this process's own notes, which lie under those in the store."""
        self._store = store
        self._configured = configured or {}
        self._warned: set[str] = set()
        self._noted = 0, Notebook()  # the store's notes, and the manifest's version that they were read at
        self.retriever = retriever
        self.indexed: str | None = None  # the index that was last built
        self.last_seen = Snapshot()  # what a degraded route goes by
        self._seen_as = 0  # the store's version of the manifest that gave it
        self._draft: ToolSet | None = None  # the last put: whoever reads it back needn't build it again
        self._reading = asyncio.Lock()
        self._changing = asyncio.Lock()

    async def current(self) -> Snapshot:
        """What the store holds now. One small read, unless the catalogs have changed."""
        if not await self.is_current():
            # Shielded, so that callers who give up don't make the next one start again.
            await asyncio.shield(self._read({}))
        return self.last_seen

    async def is_current(self) -> bool:
        """Whether `last_seen` is what the store holds. One small read."""
        [(version, _)] = await self._store.get([stored.MANIFEST])
        return version == self._seen_as

    @property
    def premise(self) -> Premise:
        """What `is_current` would check, for a caller that has another read to make."""
        return Premise(stored.MANIFEST, self._seen_as)

    async def withdrawn(self) -> frozenset[str] | None:
        """The tools of `last_seen` that the store has since removed or disabled, found without parsing a catalog.

        None if it is too many changes behind to tell.
        """
        (_, manifest), (_, change) = await self._store.get([stored.MANIFEST, stored.LAST_CHANGE])
        removed = stored.removed_since(self.last_seen.contents, change)
        return None if removed is None else stored.Manifest.load(manifest).disabled.union(removed)

    async def index(self, contents: ToolSet, progress: Progress | None = None) -> None:
        """Have the encoder hold an index of these tools."""
        await self.retriever.load(contents.index, contents.documents, progress or logged("Indexing tools"))
        self.indexed = contents.index
        for tool_id in notes.misspelt(self._configured.keys() - self._warned, contents.tools):
            self._warned.add(tool_id)
            log.warning("The config has notes on %r, and there is no tool with that id", tool_id)

    async def disabled(self) -> dict[str | None, frozenset[str]]:
        """The disabled tools' ids by team, and under None those for all. It parses no catalog."""
        [(_, record)] = await self._store.get([stored.MANIFEST])
        manifest = stored.Manifest.load(record)
        return dict([(None, manifest.disabled), *manifest.disabled_by_team.items()])

    async def notebook(self) -> Notebook:
        """The stored notes. One small read, unless the catalogs have changed. It parses none of them."""
        [(version, _)] = await self._store.get([stored.MANIFEST])
        return await self._notes_at(version)

    async def annotate(self, changes: Mapping[str, Notes | None], team: str | None = None) -> Snapshot:
        """Replace a team's notes on these tools, or everyone's. None removes one. Returns once they are searched."""

        def revise(before: Notebook) -> Notebook:
            after = before.changed(changes, team)
            if len(notes.dump_notes(after.written_by(team))) > notes.MAX_BYTES:
                whose = "for each team" if team else "that are everyone's"
                raise TooLarge(f"a store holds at most {mebibytes(notes.MAX_BYTES)} of notes {whose}")
            return after

        return await self._revise_notes(revise)

    async def replace_notes(self, notebook: Notebook) -> Snapshot:
        """Store these notes, and no others."""
        return await self._revise_notes(lambda _: notebook)

    async def _revise_notes(self, revise: Callable[[Notebook], Notebook]) -> Snapshot:
        async with self._changing:
            while True:
                base, version = await self._read({})
                before = await self._notes_at(version)
                if (after := revise(before)) == before:
                    return base
                layers = after.over(self._configured)
                self._draft = contents = await asyncio.to_thread(ToolSet, base.contents.catalogs, layers)
                await self.index(contents)
                records = stored.dump_notebook(after)
                records[stored.LAST_CHANGE] = stored.dump_change(base.contents, contents)
                draft = replace(base, version=base.version + 1, contents=contents)
                if await self._commit(version, draft, records):
                    return draft

    async def put(self, name: str, tools: Sequence[Tool], progress: Progress | None = None) -> Snapshot:
        return await self.change({name: tools}, progress)

    async def delete(self, name: str) -> Snapshot:
        return await self.change({name: None})

    async def change(
        self,
        changes: Mapping[str, Sequence[Tool] | None],
        progress: Progress | None = None,
        check: Callable[[Snapshot], None] | None = None,
        index: bool = True,
    ) -> Snapshot:
        """Replace catalogs, or delete them with None, all at once. Returns when the result can be routed to.

        `check` sees the snapshot that is about to be replaced, and may raise. Without `index`, each replica indexes the
        result when it next needs it.
        """
        dumped = {
            name: await asyncio.to_thread(stored.dump_catalog, tools)
            for name, tools in changes.items()
            if tools is not None
        }
        new = {name: catalog for name, (catalog, _) in dumped.items()}
        async with self._changing:
            while True:
                base, version = await self._read(new)
                if check:
                    check(base)
                layers = (await self._notes_at(version)).over(self._configured)
                contents = await _changed(base.contents, new, [name for name in changes if name not in new], layers)
                if index:
                    await self.index(contents, progress)
                if contents is base.contents:
                    return base
                records = {
                    stored.tools_key(name): dumped[name][1] if name in dumped else None
                    for name in changes
                    if contents.digests.get(name) != base.contents.digests.get(name)
                }
                records[stored.LAST_CHANGE] = stored.dump_change(base.contents, contents)
                self._draft = contents
                draft = replace(base, version=base.version + 1, contents=contents)
                if await self._commit(version, draft, records):
                    return draft

    async def set_disabled(self, tool_id: str, disabled: bool, team: str | None = None) -> Snapshot:
        """For one team, or without one for all. Needs no encoder, and doesn't wait for an upload."""
        while True:
            base, version = await self._read({})
            ids = base.disabled if team is None else base.disabled_by_team.get(team, frozenset())
            if disabled == (tool_id in ids):
                return base
            draft = replace(base, version=base.version + 1)
            if team is None:
                draft = replace(draft, disabled=ids ^ {tool_id})
            else:
                draft = replace(draft, disabled_by_team={**base.disabled_by_team, team: ids ^ {tool_id}})
            if await self._commit(version, draft, {}):
                return draft

    async def _commit(self, version: int, draft: Snapshot, records: Mapping[str, bytes | None]) -> bool:
        put = {stored.MANIFEST: stored.dump_manifest(draft), **records}
        swapped = await self._store.swap({stored.MANIFEST: version}, put, durability="synced")
        with suppress(StoreError):  # the change stands, and the next request reads it
            await self._read({})
        return swapped

    async def _notes_at(self, version: int) -> Notebook:
        """They may be newer than that version of the manifest. Then a swap that expects it fails, and is made again."""
        if version not in (0, self._noted[0]):
            self._noted = version, await stored.read_notebook(self._store)
        return self._noted[1]

    async def _put_back(self) -> None:
        """Only a store that has lost its data has no manifest, once it has had one."""
        snapshot = self.last_seen
        put = {stored.MANIFEST: stored.dump_manifest(snapshot), **stored.dump_notebook(self._noted[1])}
        for name, catalog in snapshot.contents.catalogs.items():
            _, put[stored.tools_key(name)] = await asyncio.to_thread(stored.dump_catalog, catalog.tools)
        if await self._store.swap({stored.MANIFEST: 0}, put, durability="synced"):
            log.error("The store has lost its data. The catalogs were put back; systems must be defined again")

    async def _read(self, known: Mapping[str, Catalog]) -> tuple[Snapshot, int]:
        """Bring `last_seen` up to date, parsing only the catalogs that are neither in it nor `known`."""
        async with self._reading:
            wanted: list[str] = []
            while True:
                (version, record), *records = await self._store.get([stored.MANIFEST, *map(stored.tools_key, wanted)])
                if version == self._seen_as:
                    return self.last_seen, version
                if record is None:
                    await self._put_back()
                    continue
                manifest = stored.Manifest.load(record)
                at_hand = [contents for contents in (self.last_seen.contents, self._draft) if contents]
                held = {
                    name: catalog
                    for catalogs in (known, *(contents.catalogs for contents in at_hand))
                    for name, catalog in catalogs.items()
                    if manifest.digests.get(name) == catalog.digest
                }
                missing = [name for name in manifest.digests if name not in held]
                if missing == wanted:
                    break
                wanted = missing  # read them at one instant with the manifest
            for name, (_, tools) in zip(wanted, records, strict=True):
                if tools is None:
                    raise StoreError(f"the store has lost the catalog {name!r}: it must never evict keys")
                held[name] = await asyncio.to_thread(stored.load_catalog, manifest.digests[name], tools)
            layers = (await self._notes_at(version)).over(self._configured)
            same = next((one for one in at_hand if (one.digests, one.notebook) == (manifest.digests, layers)), None)
            contents = same or await asyncio.to_thread(ToolSet, held, layers)
            self.last_seen = Snapshot(manifest.version, contents, manifest.disabled, manifest.disabled_by_team)
            self._seen_as = version
            return self.last_seen, version


async def _changed(base: ToolSet, new: Mapping[str, Catalog], deleted: Sequence[str], layers: Notebook) -> ToolSet:
    catalogs = base.catalogs | dict(new)
    for name in deleted:
        if catalogs.pop(name, None) is None:
            raise NotFound(f"name: there is no catalog {name!r}")
    if len(catalogs) > MAX_CATALOGS or sum(len(catalog.tools) for catalog in catalogs.values()) > MAX_TOOLS:
        raise TooLarge(f"a store holds at most {MAX_TOOLS:,} tools in {MAX_CATALOGS:,} catalogs")
    if {name: catalog.digest for name, catalog in catalogs.items()} == base.digests:
        return base
    return await asyncio.to_thread(ToolSet, catalogs, layers)
