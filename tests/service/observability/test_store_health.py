import pytest

from turnout.observability import store_health
from turnout_bandit import StoreError, open_store


async def test_a_full_disk_is_logged_once_with_its_cause_and_so_is_the_recovery(tmp_path, caplog, monkeypatch):
    sqlite = await open_store(f"sqlite:///{tmp_path}/store.db")
    store = store_health.WatchedStore(sqlite)
    assert await store.is_up()
    sqlite._db.execute("PRAGMA max_page_count = 1")
    for _ in range(3):
        with pytest.raises(StoreError):
            await store.swap({}, {"large": bytes(100_000)})
    assert not await store.is_up()  # though its own small write fits
    [line] = caplog.messages
    assert "disk is full" in line

    monkeypatch.setattr(store_health, "TROUBLED_S", 0)
    assert await store.is_up()
    assert caplog.messages[1:] == ["The store works again"]
    await store.close()
