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

from turnout_bandit.stores.contract import FORMAT, Contents, Record, StoreError, new_version, newer_format
from turnout_bandit.stores.groups import group_of
from turnout_bandit.stores.redis_address import kind_of
from turnout_bandit.stores.redis_link import Link
from turnout_bandit.stores.redis_topology import Single

RECORD, LOG = "record:", "log:"
VERSION_BYTES = 8
DUMP_KEYS = 5000  # read at one instant, during which Redis serves nobody else
# A lease, an approval or a request id that a failover lost could let an action run twice.
REPLICATED = ("gate:", "gateway:open:")
REPLICA_WAIT_MS = 1000

SWAP = files("turnout_bandit.stores").joinpath("swap.lua").read_text()
SWAP_DIGEST = hashlib.sha1(SWAP.encode()).hexdigest()
READ_WITH_EXPIRY = """
local found = {}
for i, key in ipairs(KEYS) do found[i] = {redis.call("PTTL", key), redis.call("GET", key)} end
return found
"""


class RedisStore:
    """On a cluster, keys are read at one instant, and swapped, only within one of `groups.py`'s groups."""

    def __init__(self, link: Link, sharded: bool) -> None:
        self._link = link
        self.sharded = sharded

    @classmethod
    async def open(cls, url: str, create: bool) -> Self:
        store = cls(link := Link(url), sharded=kind_of(url) == "cluster")
        try:
            found = await link.call(lambda redis: redis.send("GET", store._home("catalog:") + "format"))
            if found not in (None, b"%d" % FORMAT):
                raise newer_format(link.name, found.decode(errors="replace"))
            if create:  # so what such a Redis holds can still be exported
                await _refuse_eviction(link)
        except StoreError:
            await link.close()
            raise
        return store

    async def get(self, keys: Sequence[str]) -> list[tuple[int, bytes | None]]:
        groups = self._grouped(keys)
        commands = [("MGET", *[home + RECORD + key for key in some]) for home, some in groups.items()]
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
    ) -> bool:
        records, logs = [*expect, *put], [name for name, _, _ in append]
        home, *others = self._grouped([*records, *logs] or [""])
        if others:
            raise StoreError(f"{self._link.name} can't swap keys of several groups at once.")
        keys = [home + "format", *(home + RECORD + key for key in records), *(home + LOG + name for name in logs)]
        arguments: list[bytes | int] = [FORMAT, len(expect), len(put)]
        arguments += [version.to_bytes(VERSION_BYTES) if version else b"" for version in expect.values()]
        stamp = new_version().to_bytes(VERSION_BYTES)
        for key, value in put.items():
            ttl_ms = math.ceil(1000 * ttl_s[key]) if ttl_s and key in ttl_s else None
            gone = ttl_ms is not None and ttl_ms <= 0  # Redis would raise halfway through the script
            arguments += [b"" if value is None or gone else stamp + value, ttl_ms or b""]
        for _, entry, keep in append:
            arguments += [entry, keep]
        run = self._run_replicated if any(key.startswith(REPLICATED) for key in records) else _run
        reply = await self._link.call(lambda redis: run(redis, keys, arguments))
        if isinstance(reply, bytes):
            raise newer_format(self._link.name, reply.decode(errors="replace"))
        return bool(reply)

    async def keys(self, prefix: str) -> list[str]:
        return await self._scan(RECORD, prefix)

    async def entries(self, log: str, *, before: int | None = None, limit: int = 100) -> list[tuple[int, bytes]]:
        newest = "+inf" if before is None else f"({before}"
        command = "ZREVRANGEBYSCORE", self._home(log) + LOG + log, newest, "-inf", "LIMIT", 0, limit
        members = await self._link.call(lambda redis: redis.send(*command))
        return [(int(position), entry) for position, entry in (member.split(b":", 1) for member in members)]

    async def dump(self) -> Contents:
        records: list[Record] = []
        for home, keys in self._grouped(await self.keys("")).items():
            for start in range(0, len(keys), DUMP_KEYS):
                records += await self._with_expiry(home, keys[start : start + DUMP_KEYS])
        logs = {name: await self.entries(name, limit=-1) for name in await self._scan(LOG, "")}
        return Contents(
            sorted(records), {name: [entry for _, entry in reversed(found)] for name, found in logs.items()}
        )

    async def close(self) -> None:
        await self._link.close()

    def _home(self, key: str) -> str:
        """How the key's name starts in Redis. A cluster places a key by what stands in its first braces."""
        return f"turnout:{{{group_of(key)}}}:" if self.sharded else "turnout:"

    def _grouped(self, keys: Iterable[str]) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for key in keys:
            groups[self._home(key)].append(key)
        return groups

    async def _run_replicated(self, redis: Single, keys: Sequence[str], arguments: Sequence[bytes | int]) -> Any:
        """Answers only once every replica that could take over has what was written, and what was compared."""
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

    async def _with_expiry(self, home: str, keys: Sequence[str]) -> list[Record]:
        names = [home + RECORD + key for key in keys]
        found = await self._link.call(lambda redis: redis.send("EVAL", READ_WITH_EXPIRY, len(names), *names))
        now = time.time()
        return [
            Record(key, record[VERSION_BYTES:], None if ttl_ms < 0 else now + ttl_ms / 1000)
            for key, (ttl_ms, record) in zip(keys, found, strict=True)
            if record
        ]

    async def _scan(self, kind: str, prefix: str) -> list[str]:
        pattern = (
            ("turnout:{*}:" if self.sharded else "turnout:") + kind + re.sub(r"[][*?\\]", r"\\\g<0>", prefix) + "*"
        )
        names = await self._link.call(lambda redis: redis.scan(pattern))
        rests = (name.decode().split(":", 1 + self.sharded)[-1] for name in names)
        return sorted(rest.removeprefix(kind) for rest in rests if rest.startswith(kind + prefix))


async def _refuse_eviction(link: Link) -> None:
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


async def _run(redis: Single, keys: Sequence[str], arguments: Sequence[bytes | int]) -> Any:
    try:
        return (await redis.send_soon([("EVALSHA", SWAP_DIGEST, len(keys), *keys, *arguments)]))[0]
    except NoScriptError:  # Redis has restarted. The script didn't run, so this is no second try.
        return await redis.send("EVAL", SWAP, len(keys), *keys, *arguments)
