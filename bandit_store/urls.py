"""Opens the store that a URL names."""

from bandit_store.sqlite_store import SqliteStore
from bandit_store.store import Store, StoreError


async def open_store(url: str) -> Store:
    """`sqlite:///relative.db`, `sqlite:////absolute.db`, `sqlite:///:memory:`, `redis://...` or `rediss://...`."""
    if url.startswith("sqlite:///") and (path := url.removeprefix("sqlite:///")):
        return await SqliteStore.open(path)
    if url.startswith(("redis://", "rediss://")):
        from bandit_store.redis_store import RedisStore  # redis-py is slow to import

        return await RedisStore.open(url)
    # The URL isn't quoted: where the password is in a malformed one, nobody can tell.
    raise StoreError("The store must be a URL such as sqlite:///turnout.db, redis://host:6379/0 or rediss://host.")
