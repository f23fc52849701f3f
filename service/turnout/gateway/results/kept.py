"""Keeps the whole text of each cut result in the store, so that any replica can read it, also after a restart.

A tool's result is the user's data, and a store is shared and backed up. So the text is encrypted with a key that is
made from its id and its caller. The id is stored nowhere, so only the agent that was given it can read the text.
"""

import hashlib
import os
import time
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import anyio
import orjson
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import TypeAdapter

from turnout.access.caller import Caller
from turnout_bandit.stores.contract import Store, StoreError, too_busy
from turnout_base.attempts import Attempts

CHUNK = 1 << 20  # characters. Each chunk is stored apart, so that a page is read without the rest.
MOST_RESULTS = 500  # at a time: their index is written for each new one
_PREFIX = "results:"
_INDEX = f"{_PREFIX}index"


class Gone(Exception):
    """The result has expired, has made room for later ones, or was never this caller's."""


class About(NamedTuple):
    tool_id: str
    length: int  # characters
    masked: bool  # a credential in it was replaced


class _Entry(NamedTuple):
    name: str
    owner: str
    records: int
    size: int  # bytes
    expires_at: float


_ENTRIES = TypeAdapter(list[_Entry])


def new_id() -> str:
    return os.urandom(12).hex()


class Key:
    """Names and encrypts the records of one result. Record 0 is its About, and the chunks follow."""

    def __init__(self, id: str, caller: Caller) -> None:
        who = orjson.dumps([caller.team, caller.owner, caller.anonymous])
        digest = hashlib.sha512(who + id.encode(errors="replace")).digest()
        self._cipher, self.name = AESGCM(digest[:32]), digest[32:48].hex()
        self.owner = hashlib.sha256(who).hexdigest()[:16]

    def seal(self, number: int, data: bytes) -> bytes:
        return self._cipher.encrypt(number.to_bytes(12), zlib.compress(data, 1), None)  # a key is used for one text

    def open(self, number: int, record: bytes) -> bytes:
        return zlib.decompress(self._cipher.decrypt(number.to_bytes(12), record, None))


def sealed(key: Key, about: About, text: str) -> list[bytes]:
    chunks = (text[start : start + CHUNK].encode(errors="replace") for start in range(0, len(text), CHUNK))
    header = key.seal(0, orjson.dumps(list(about)))
    return [header, *(key.seal(number, chunk) for number, chunk in enumerate(chunks, 1))]


@dataclass(frozen=True)
class Kept:
    """One result that is in a store."""

    store: Store
    key: Key
    about: About

    async def read(self, start: int, stop: int) -> str:
        """Read the characters from `start` up to `stop`, or to the end. Raises Gone."""
        first, last = start // CHUNK, (min(stop, self.about.length) - 1) // CHUNK
        chunks = await _opened(self.store, self.key, range(first + 1, last + 2))
        return b"".join(chunks).decode()[start - first * CHUNK : stop - first * CHUNK]


class Shelf:
    """The results in one store, within a size. Whoever holds the most loses their oldest first."""

    def __init__(self, store: Store, most_bytes: int, ttl_s: float) -> None:
        self._store, self._most_bytes, self._ttl_s = store, most_bytes, ttl_s
        self._turn = anyio.Lock()  # so that only other replicas contend for the index

    async def put(self, key: Key, records: Sequence[bytes]) -> None:
        """Store a result, or raise StoreError."""
        if (size := sum(map(len, records))) > self._most_bytes:
            raise StoreError("The result is larger than gateway.kept_results_mb.")
        async with self._turn:
            await self._reserve(_Entry(key.name, key.owner, len(records), size, time.time() + self._ttl_s))
            # One at a time, so that other writers get their turns. The About is last: it says that the rest is there.
            for number in reversed(range(len(records))):
                name = _record(key.name, number)
                await self._store.swap({}, {name: records[number]}, ttl_s={name: self._ttl_s}, durability="expendable")

    async def get(self, key: Key) -> Kept:
        """Find a result, or raise Gone."""
        [about] = await _opened(self._store, key, [0])
        return Kept(self._store, key, About(*orjson.loads(about)))

    async def _reserve(self, new: _Entry) -> None:
        """Enter a result in the index, and delete those that must make room for it."""
        async for _ in Attempts(too_busy):
            [(version, stored)] = await self._store.get([_INDEX])
            entries = [entry for entry in _ENTRIES.validate_json(stored or "[]") if entry.expires_at > time.time()]
            changes: dict[str, bytes | None] = {}
            while victim := self._victim(entries, new):
                entries.remove(victim)
                changes |= {_record(victim.name, number): None for number in range(victim.records)}
            entries.append(new)
            changes[_INDEX] = _ENTRIES.dump_json(entries)
            ttl_s = max(self._ttl_s, *(entry.expires_at - time.time() for entry in entries))
            if await self._store.swap({_INDEX: version}, changes, ttl_s={_INDEX: ttl_s}, durability="expendable"):
                return

    def _victim(self, entries: Sequence[_Entry], new: _Entry) -> _Entry | None:
        too_large = new.size + sum(entry.size for entry in entries) > self._most_bytes
        if not too_large and len(entries) < MOST_RESULTS:
            return None
        held: Counter[str] = Counter()
        for entry in (*entries, new):
            held[entry.owner] += entry.size if too_large else 1
        return max(entries, key=lambda entry: held[entry.owner])  # of equals the first, which is the oldest


async def _opened(store: Store, key: Key, numbers: Sequence[int]) -> list[bytes]:
    found = await store.get([_record(key.name, number) for number in numbers])
    chunks = [key.open(number, record) for number, (_, record) in zip(numbers, found, strict=True) if record]
    if len(chunks) < len(numbers):
        raise Gone
    return chunks


def _record(name: str, number: int) -> str:
    return f"{_PREFIX}{name}:{number}"
