"""The one interface to shared state: versioned records, swapped atomically, and bounded logs."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

FORMAT = 1
"""The layout of stored data. Only a change that an older release would misread raises it."""


class StoreError(Exception):
    """The store can't be reached or used. The message is one sentence for the user, and holds no password.

    A write that raises this may or may not have happened.
    """


class Record(NamedTuple):
    key: str
    value: bytes
    expires_at: float | None  # Unix time


@dataclass(frozen=True, slots=True)
class Contents:
    """Everything that a store holds."""

    records: Sequence[Record]
    logs: Mapping[str, Sequence[bytes]]  # oldest first


class Store(Protocol):
    async def get(self, keys: Sequence[str]) -> list[tuple[int, bytes | None]]:
        """Each key's (version, value), read at one instant. An absent or expired key is (0, None).

        A version is only good for comparing: it differs after every write, also after a delete and a new write.
        """

    async def swap(
        self,
        expect: Mapping[str, int],
        put: Mapping[str, bytes | None],
        *,
        ttl_s: Mapping[str, float] | None = None,
        append: Sequence[tuple[str, bytes, int]] = (),
    ) -> bool:
        """If every key of `expect` has that version (0: absent), make all the changes at once. Otherwise none.

        `put` writes keys, or deletes them with None. Those named in `ttl_s` expire; the others don't.
        `append` adds (log, entry, how many entries the log keeps).
        """

    async def keys(self, prefix: str) -> list[str]:
        """The live keys that start with `prefix`, sorted. Not for a request's hot path."""

    async def entries(self, log: str, *, before: int | None = None, limit: int = 100) -> list[tuple[int, bytes]]:
        """A log's (position, entry) pairs, newest first, from below the position `before`."""

    async def dump(self) -> Contents: ...

    async def close(self) -> None: ...


def new_version() -> int:
    """Random rather than counted, so that none comes back after the store was emptied or restored."""
    return secrets.randbits(63) or 1


def newer_format(name: str, found: object) -> StoreError:
    return StoreError(f"{name} has format {found}, and this release reads only format {FORMAT}: upgrade Turnout.")
