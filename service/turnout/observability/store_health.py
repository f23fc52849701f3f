"""Logs when the store fails and why, in one place. Its users only carry on without it, or refuse."""

import logging
import math
import time
from collections.abc import Awaitable, Mapping, Sequence
from typing import Any, TypeVar

from turnout_bandit.stores.contract import Contents, Store, StoreError

T = TypeVar("T")

PROBE = "health:probe"
TROUBLED_S = 5.0  # after a failure. A full store can still take a small write now and then.
REMIND_S = 30.0

log = logging.getLogger(__name__)


class WatchedStore:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.sharded = store.sharded
        self._failed_at = self._logged_at = -math.inf
        self._cause = ""

    async def is_up(self) -> bool:
        """Check that the store takes a write, and has refused nothing lately."""
        try:
            await self.swap({}, {PROBE: b"up"}, ttl_s={PROBE: 60}, durability="expendable")
        except StoreError:
            return False
        return time.monotonic() - self._failed_at > TROUBLED_S

    async def get(self, keys: Sequence[str], **options: Any) -> list[tuple[int, bytes | None]]:
        return await self._watched(self._store.get(keys, **options))

    async def swap(self, expect: Mapping[str, int], put: Mapping[str, bytes | None], **options: Any) -> bool:
        swapped = await self._watched(self._store.swap(expect, put, **options))
        if self._logged_at > -math.inf and time.monotonic() - self._failed_at > TROUBLED_S:
            self._logged_at = -math.inf
            log.warning("The store works again")
        return swapped

    async def keys(self, prefix: str) -> list[str]:
        return await self._watched(self._store.keys(prefix))

    async def entries(self, log: str, *, before: int | None = None, limit: int = 100) -> list[tuple[int, bytes]]:
        return await self._watched(self._store.entries(log, before=before, limit=limit))

    async def dump(self) -> Contents:
        return await self._watched(self._store.dump())

    async def close(self) -> None:
        await self._store.close()

    async def _watched(self, work: Awaitable[T]) -> T:
        try:
            return await work
        except StoreError as error:
            self._failed_at = now = time.monotonic()
            if now - self._logged_at > (REMIND_S if str(error) == self._cause else 1):
                self._logged_at, self._cause = now, str(error)
                log.error("%s", error)
            raise
