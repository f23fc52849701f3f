"""The store that replicas share."""

import hashlib
import math
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from itertools import chain
from typing import Any, Self

from redis.exceptions import NoScriptError

from turnout_bandit.stores.contract import FORMAT, Contents, Durability, Record, StoreError, new_version, newer_format
from turnout_bandit.stores.groups import SubjectOf, first_word, group_of
from turnout_bandit.stores.redis_address import kind_of
from turnout_bandit.stores.redis_link import RedisLink
from turnout_bandit.stores.redis_topology import StandaloneRedis

RECORD, LOG = "record:", "log:"
NAME = re.compile(r"(?P<prefix>turnout:(?:\{\d+\}:)?)(?P<rest>.*)", re.DOTALL)
VERSION_BYTES = 8
DUMP_KEYS = 5000  # read at one instant, during which Redis serves nobody else
REPLICA_WAIT_MS = 1000
MARKED_GROUP = 71  # every release reads this group's format on opening a cluster, so a later format must mark it

SWAP = files("turnout_bandit.stores").joinpath("swap.lua").read_text(encoding="utf-8")
SWAP_DIGEST = hashlib.sha1(SWAP.encode()).hexdigest()
READ_WITH_EXPIRY = """
local found = {}
for i, key in ipairs(KEYS) do found[i] = {redis.call("PTTL", key), redis.call("GET", key)} end
return found
"""


class RedisStore:
    """A store in Redis. On a cluster, reads and swaps are atomic only within a group of keys."""

    def __init__(self, link: RedisLink, sharded: bool) -> None:
        self._link = link
        self.sharded = sharded

    @classmethod
    async def open(cls, url: str, create: bool) -> Self:
        store = cls(link := RedisLink(url), sharded=kind_of(url) == "cluster")
        try:
            found = await link.call(lambda redis: redis.send("GET", store._prefix(MARKED_GROUP) + "format"))
            if found not in (None, b"%d" % FORMAT):
                raise newer_format(link.name, found.decode(errors="replace"))
            if create:  # otherwise not checked, so that what such a Redis holds can still be exported
                await _refuse_eviction(link)
        except StoreError:
            await link.close()
            raise
        return store

    async def get(self, keys: Sequence[str], *, subject_of: SubjectOf = first_word) -> list[tuple[int, bytes | None]]:
        groups = self._by_prefix(keys, subject_of)
        commands = [("MGET", *[prefix + RECORD + key for key in some]) for prefix, some in groups.items()]
        answers = await self._link.call(lambda redis: redis.send_soon(commands))
        found = dict(zip(chain(*groups.values()), chain(*answers), strict=True))
        return [
            (int.from_bytes(record[:VERSION_BYTES]), record[VERSION_BYTES:]) if record else (0, None)
            for record in map(found.__getitem__, keys)
        ]

    async def swap(
        self,
        expect: Mapping[str, int],
        put: Mapping[str, bytes | None],
        *,
        ttl_s: Mapping[str, float] | None = None,
        append: Sequence[tuple[str, bytes, int]] = (),
        subject_of: SubjectOf = first_word,
        durability: Durability = "replicated",
    ) -> bool:
        records, logs = [*expect, *put], [name for name, _, _ in append]
        prefixes = {*self._by_prefix(records, subject_of), *self._by_prefix(logs, first_word)}
        if len(prefixes) > 1:
            raise StoreError(f"{self._link.name} can't swap keys of several groups at once.")
        prefix = next(iter(prefixes), self._prefix(MARKED_GROUP))
        keys = [prefix + "format", *(prefix + RECORD + key for key in records), *(prefix + LOG + name for name in logs)]
        arguments: list[bytes | int] = [FORMAT, len(expect), len(put)]
        arguments += [version.to_bytes(VERSION_BYTES) if version else b"" for version in expect.values()]
        stamp = new_version().to_bytes(VERSION_BYTES)
        for key, value in put.items():
            ttl_ms = math.ceil(1000 * ttl_s[key]) if ttl_s and key in ttl_s else None
            gone = ttl_ms is not None and ttl_ms <= 0  # Redis would raise halfway through the script
            arguments += [b"" if value is None or gone else stamp + value, ttl_ms or b""]
        for _, entry, keep in append:
            arguments += [entry, keep]
        run = self._run_replicated if records and durability == "replicated" else _run
        reply = await self._link.call(lambda redis: run(redis, keys, arguments))
        if isinstance(reply, bytes):
            raise newer_format(self._link.name, reply.decode(errors="replace"))
        return bool(reply)

    async def keys(self, prefix: str) -> list[str]:
        return sorted(chain(*(await self._scan(RECORD, prefix)).values()))

    async def entries(self, log: str, *, before: int | None = None, limit: int = 100) -> list[tuple[int, bytes]]:
        newest = "+inf" if before is None else f"({before}"
        command = "ZREVRANGEBYSCORE", self._prefix(group_of(log)) + LOG + log, newest, "-inf", "LIMIT", 0, limit
        members = await self._link.call(lambda redis: redis.send(*command))
        return [(int(position), entry) for position, entry in (member.split(b":", 1) for member in members)]

    async def dump(self) -> Contents:
        records: list[Record] = []
        for prefix, keys in (await self._scan(RECORD, "")).items():
            for start in range(0, len(keys), DUMP_KEYS):
                records += await self._with_expiry(prefix, keys[start : start + DUMP_KEYS])
        logs = {}
        for name in sorted(chain(*(await self._scan(LOG, "")).values())):
            logs[name] = [entry for _, entry in reversed(await self.entries(name, limit=-1))]
        return Contents(sorted(records), logs)

    async def close(self) -> None:
        await self._link.close()

    def _prefix(self, group: int | str) -> str:
        """Return how a group's names start in Redis. A cluster places a key by the hash tag in its braces."""
        return f"turnout:{{{group}}}:" if self.sharded else "turnout:"

    def _by_prefix(self, keys: Iterable[str], subject_of: SubjectOf) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for key in keys:
            groups[group_of(key, subject_of) if self.sharded else 0].append(key)
        return {self._prefix(group): some for group, some in groups.items()}

    async def _run_replicated(
        self, redis: StandaloneRedis, keys: Sequence[str], arguments: Sequence[bytes | int]
    ) -> Any:
        """Run a swap, and wait until every replica that could take over has what was written, and what was compared."""
        if not (replicas := await redis.replicas(keys[0])):
            return await _run(redis, keys, arguments)
        script = "EVAL", SWAP, len(keys), *keys, *arguments
        mark = "APPEND", keys[0] + ":replicated", ""  # WAIT covers only what came before this connection's last write
        reply, _, confirmed = await redis.send_together(keys[0], [script, mark, ("WAIT", replicas, REPLICA_WAIT_MS)])
        if confirmed < replicas:
            raise StoreError(
                f"{self._link.name} has a replica that didn't confirm a write, so a failover could lose it."
            )
        return reply

    async def _with_expiry(self, prefix: str, keys: Sequence[str]) -> list[Record]:
        names = [prefix + RECORD + key for key in keys]
        found = await self._link.call(lambda redis: redis.send("EVAL", READ_WITH_EXPIRY, len(names), *names))
        now = time.time()
        return [
            Record(key, record[VERSION_BYTES:], None if ttl_ms < 0 else now + ttl_ms / 1000)
            for key, (ttl_ms, record) in zip(keys, found, strict=True)
            if record
        ]

    async def _scan(self, kind: str, start: str) -> dict[str, list[str]]:
        """Find the records or logs whose keys have this start, by the prefix of the group that holds them."""
        pattern = self._prefix("*") + kind + re.sub(r"[][*?\\]", r"\\\g<0>", start) + "*"
        found = defaultdict(list)
        for name in await self._link.call(lambda redis: redis.scan(pattern)):
            # The hash tag's `*` can also match far into another key.
            if (parts := NAME.match(name.decode())) and parts["rest"].startswith(kind + start):
                found[parts["prefix"]].append(parts["rest"].removeprefix(kind))
        return found


async def _refuse_eviction(link: RedisLink) -> None:
    """Raise if Redis makes room by dropping keys. Every such policy can take a lease's or a request id's record."""
    try:
        nodes = await link.call(lambda redis: redis.send_to_each("INFO", "memory"))
    except StoreError:  # the user may not be allowed to ask
        return
    for node in nodes:
        if (policy := node.get("maxmemory_policy", "noeviction")) != "noeviction":
            raise StoreError(
                f"{link.name} has maxmemory-policy {policy}, which drops records when memory is short, so that an"
                " action could run twice: set maxmemory-policy to noeviction."
            )


async def _run(redis: StandaloneRedis, keys: Sequence[str], arguments: Sequence[bytes | int]) -> Any:
    try:
        return (await redis.send_soon([("EVALSHA", SWAP_DIGEST, len(keys), *keys, *arguments)]))[0]
    except NoScriptError:  # Redis has restarted. The script didn't run, so this is no second try.
        return await redis.send("EVAL", SWAP, len(keys), *keys, *arguments)
