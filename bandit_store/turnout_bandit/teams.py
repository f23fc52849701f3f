"""A team's part of a store. The default team's keys have no prefix, as before there were teams."""

from collections.abc import Mapping, Sequence
from urllib.parse import quote

from turnout_bandit.stores.contract import Store
from turnout_bandit.stores.groups import is_sharded


class Records:
    def __init__(self, store: Store, team: str | None) -> None:
        self._store = store
        self.prefix = "" if team is None else f"team:{quote(team, safe='')}:"
        self.sharded = is_sharded(store)

    async def get(self, keys: Sequence[str], shared: Sequence[str] = ()) -> list[tuple[int, bytes | None]]:
        """The team's `keys`, and then `shared` ones that are no team's."""
        return await self._store.get([*([self.prefix + key for key in keys] if self.prefix else keys), *shared])

    async def swap(
        self, expect: Mapping[str, int], put: Mapping[str, bytes | None], ttl_s: Mapping[str, float]
    ) -> bool:
        if prefix := self.prefix:
            expect = {prefix + key: version for key, version in expect.items()}
            put = {prefix + key: value for key, value in put.items()}
            ttl_s = {prefix + key: seconds for key, seconds in ttl_s.items()}
        return await self._store.swap(expect, put, ttl_s=ttl_s)

    async def keys(self, prefix: str) -> list[str]:
        return [key.removeprefix(self.prefix) for key in await self._store.keys(self.prefix + prefix)]
