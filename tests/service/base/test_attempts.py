import pytest

from turnout_base import attempts
from turnout_base.attempts import Attempts


@pytest.fixture
def clock(monkeypatch):
    """A clock that only the pauses, and the test, move."""

    class Clock:
        def __init__(self):
            self.now, self.pauses = 0.0, []

        def monotonic(self):
            return self.now

        async def sleep(self, seconds):
            self.pauses.append(seconds)
            self.now += seconds

    clock = Clock()
    monkeypatch.setattr(attempts, "time", clock)
    monkeypatch.setattr(attempts, "asyncio", clock)
    return clock


async def test_only_a_lost_attempt_is_followed_by_a_pause_and_pauses_are_bounded(clock):
    async for lost in Attempts(TimeoutError):
        assert len(clock.pauses) == lost
        if lost == 100:
            break
    assert clock.pauses[0] <= 0.001 < max(clock.pauses) <= 0.05


async def test_quick_attempts_go_on_until_the_time_is_up(clock):
    with pytest.raises(TimeoutError):
        async for _ in Attempts(TimeoutError):
            pass
    assert clock.now == pytest.approx(attempts.PATIENCE_S, abs=0.05)


async def test_slow_attempts_go_on_past_the_time(clock):
    made = 0
    with pytest.raises(TimeoutError):
        async for _ in Attempts(TimeoutError):
            made += 1
            clock.now += attempts.PATIENCE_S
    assert made == attempts.FEWEST_ATTEMPTS
