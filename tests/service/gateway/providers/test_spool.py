"""Large answers that arrive together are held one at a time."""

import asyncio
import tempfile
import tracemalloc

from turnout.gateway.providers.spool import Spool
from turnout.gateway.providers.turns import LARGE_BYTES, extending_turn, next_turn


async def test_twenty_large_answers_take_the_memory_of_one():
    async def receive(number):
        spool = Spool()
        for _ in range(4):
            spool.write(bytes([number]) * (LARGE_BYTES // 2 + 1))
        await spool.turn()
        answer = spool.take()
        for _ in range(20):  # as it is handed from task to task
            await asyncio.sleep(0)
        return answer.count(number)

    tracemalloc.start()
    try:
        sizes = await asyncio.gather(*map(receive, range(20)))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert sizes == [2 * LARGE_BYTES + 4] * 20 and peak < 6 * LARGE_BYTES


async def test_a_turn_waits_for_a_large_answers_check_and_a_small_answer_for_nothing():
    async with extending_turn("x" * LARGE_BYTES):
        waiting = asyncio.create_task(next_turn())
        async with extending_turn("small"):
            await Spool().turn()
        for _ in range(1000):
            await asyncio.sleep(0)
        assert not waiting.done()
    await waiting


def test_it_works_without_a_folder_for_temporary_files(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    spool = Spool()
    for part in (b"a" * LARGE_BYTES, b"b", b"c"):
        spool.write(part)
    assert spool.take() == b"a" * LARGE_BYTES + b"bc"
