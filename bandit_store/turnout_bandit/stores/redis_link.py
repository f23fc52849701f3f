"""Calls to Redis that end: with its answer, or soon with a StoreError."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from redis.asyncio.sentinel import MasterNotFoundError
from redis.exceptions import AuthenticationError, OutOfMemoryError, ReadOnlyError, RedisClusterException, RedisError

from turnout_bandit.stores.contract import StoreError
from turnout_bandit.stores.redis_address import FORMS, kind_of, read_address
from turnout_bandit.stores.redis_topology import CONNECTIONS, TOPOLOGIES, SilentNode, StandaloneRedis, ends_within

T = TypeVar("T")

SUSPECT_AFTER_S = 0.25  # a call that takes longer sets off a ping
PING_S = 0.75  # the wait for its answer
LONGEST_CALL_S = 60.0
FOLLOW_S = 1.0  # between checks for a planned failover
_FAULTS = (RedisError, RedisClusterException, OSError)


class RedisLink:
    """Makes calls to Redis under a watchdog, and turns its errors into StoreErrors.

    A fixed time-out would be too long for a route or too short for a catalog of 100 MB. So a call may take long while
    Redis answers pings. Once it doesn't, all calls fail, and new ones fail at once until it answers again.
    """

    def __init__(self, url: str) -> None:
        kind = kind_of(url)
        try:
            self._redis = TOPOLOGIES[kind](read_address(url))
        except (ValueError, TypeError, *_FAULTS):
            raise StoreError(
                f"The store's URL must have the form {FORMS[kind]},"
                " with the password's special characters percent-encoded and only options that redis-py knows."
            ) from None
        self.name = self._redis.name
        self._connections = asyncio.Semaphore(CONNECTIONS)
        self._calls: dict[asyncio.Timeout, float] = {}  # when each began, oldest first
        self._watchdog: asyncio.Task[None] | None = None
        self._follow_at = 0.0
        self._silent = False

    async def call(self, work: Callable[[StandaloneRedis], Awaitable[T]]) -> T:
        """Run the work, with no retry: a write whose reply was lost may have happened, as only the caller can check."""
        if self._silent:
            raise self._no_answer()
        if self._watchdog is None:
            self._watchdog = asyncio.create_task(self._watch())
        try:
            async with asyncio.timeout(None) as limit:
                self._calls[limit] = asyncio.get_running_loop().time()
                try:
                    async with self._connections:
                        return await self._on_the_primary(work)
                finally:
                    del self._calls[limit]
        except TimeoutError:
            raise self._no_answer() from None
        except AuthenticationError:
            raise StoreError(f"{self.name} wants another user name or password in the store's URL.") from None
        except OutOfMemoryError:
            raise StoreError(f"{self.name} is full: raise its maxmemory, or lower route_ttl_s.") from None
        except MasterNotFoundError:  # its message holds the sentinels' options
            causes = "it is down, no sentinel answers, or the name or the sentinel_password is wrong"
            raise StoreError(f"{self.name} has no primary: {causes}.") from None
        except _FAULTS as error:
            raise StoreError(f"{self.name} can't be used: {str(error).rstrip('. ')}.") from error

    async def close(self) -> None:
        if watchdog := self._watchdog:
            watchdog.cancel()
            await asyncio.wait([watchdog])
        self._silent = True
        with suppress(*_FAULTS):
            await self._redis.close()

    async def _on_the_primary(self, work: Callable[[StandaloneRedis], Awaitable[T]]) -> T:
        try:
            return await work(self._redis)
        except RedisError as error:
            if not (isinstance(error, ReadOnlyError) or "READONLY" in str(error)):  # Redis 6 wraps a script's error
                raise
        # The node was demoted under our connections. It wrote nothing, so this is no second try.
        await self._redis.reconnect()
        return await work(self._redis)

    async def _watch(self) -> None:
        loop = asyncio.get_running_loop()
        while self._calls or self._silent:
            await asyncio.sleep(0.02 if self._silent else SUSPECT_AFTER_S / 2)
            oldest = next(iter(self._calls.values()), loop.time())
            if self._silent or loop.time() - oldest > SUSPECT_AFTER_S:
                self._silent = await self._is_silent()
                for limit, began in self._calls.items():
                    if (self._silent or loop.time() - began > LONGEST_CALL_S) and not limit.expired():
                        limit.reschedule(0)
                if self._silent:  # another node may take over
                    with suppress(*_FAULTS):
                        await self._redis.reconnect()
            elif loop.time() > self._follow_at:
                self._follow_at = loop.time() + FOLLOW_S
                with suppress(*_FAULTS):
                    await self._redis.follow()
        self._watchdog = None

    async def _is_silent(self) -> bool:
        try:
            return not await ends_within(self._redis.send_to_each("PING"), PING_S)
        except SilentNode:
            return True
        except _FAULTS:  # an error is an answer too: calls will meet it without waiting
            return False

    def _no_answer(self) -> StoreError:
        return StoreError(f"{self.name} doesn't answer.")
