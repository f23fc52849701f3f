import pytest

from benchmarks.faults.memory import REDIS, SAMPLES, Growth

REQUESTS = [5000 * sample for sample in range(SAMPLES + 1)]


@pytest.mark.parametrize(("bytes_a_request", "flat"), [(0, True), (50, False)])
def test_a_small_leak_is_told_from_a_warm_up(bytes_a_request, flat):
    sizes = [100 + min(done, 15_000) / 500 + bytes_a_request * done / 2**20 for done in REQUESTS]
    growth = Growth(REQUESTS, 0, {"api-1": sizes, REDIS: sizes})
    assert growth.rise("api-1") == pytest.approx(bytes_a_request * 80_000 / 2**20, abs=1e-9)
    assert [*growth.targets().values()] == [flat]
