import pytest

from turnout.gateway.providers.reconnecting import keep_up


async def test_the_pause_doubles_while_a_provider_is_down_and_starts_afresh_once_it_was_up(monkeypatch):
    found_up, pauses = [False, False, False, False, True, False], []

    async def attempt():
        return found_up.pop(0)

    async def sleep(seconds):
        pauses.append(seconds)

    monkeypatch.setattr("anyio.sleep", sleep)
    with pytest.raises(IndexError):
        await keep_up(attempt, refresh_s=1.5, slowdown=lambda: 2)
    assert pauses == [0.5, 1, 2, 3, 3, 0.5]
