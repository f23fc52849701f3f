"""What is kept of long results is bounded, expires, and belongs to its caller."""

import asyncio
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import types

from turnout.access.caller import ANONYMOUS, ANYONE, Caller
from turnout.config.gateway import GatewayConfig
from turnout.errors import NotFound
from turnout.gateway.results import kept, reading
from turnout.gateway.results.kept import About, Gone, Key, Shelf, sealed
from turnout.gateway.results.long_results import LongResults
from turnout_bandit.stores.urls import store_at

ANN, BOB = Caller("agent", owner="ann"), Caller("agent", owner="bob")
MEMORY = "sqlite:///:memory:"


async def put(shelf, id, caller, text):
    key = Key(id, caller)
    await shelf.put(key, sealed(key, About("a/b", len(text), False), text))
    return key


async def is_kept(shelf, key):
    try:
        return bool(await (await shelf.get(key)).read(0, 1))
    except Gone:
        return False


async def test_only_its_caller_reads_it_on_any_replica_until_it_expires(store_url):
    async with store_at(store_url) as one, store_at(store_url) as other:
        key = await put(Shelf(one, 1000, 600), "id", ANN, "text")
        await put(Shelf(one, 1000, 600), "id", ANYONE, "text")
        shelf = Shelf(other, 1000, 0.05)
        assert await is_kept(shelf, key)
        for stranger in (BOB, Caller("agent", owner="ann", team="red"), ANONYMOUS):
            assert not await is_kept(shelf, Key("id", stranger))
        brief = await put(shelf, "brief", ANN, "text")
        await asyncio.sleep(0.1)
        assert not await is_kept(shelf, brief) and await is_kept(shelf, key)


async def test_replicas_keep_one_bound_and_whoever_holds_the_most_makes_room(store_url):
    async with store_at(store_url) as store:
        shelves = [Shelf(store, 10_000, 600) for _ in range(2)]
        bobs = await put(shelves[0], "id", BOB, os.urandom(1000).hex())
        anns = [await put(shelves[number % 2], str(number), ANN, os.urandom(1000).hex()) for number in range(30)]
        assert [await is_kept(shelves[0], key) for key in (bobs, anns[0], anns[-1])] == [True, False, True]
        records = await store.get([name for name in await store.keys("results:") if name != "results:index"])
        assert 8000 < sum(len(value) for _, value in records) <= 10_000


async def test_their_number_is_bounded_too(monkeypatch):
    monkeypatch.setattr(kept, "MOST_RESULTS", 3)
    async with store_at(MEMORY) as store:
        shelf = Shelf(store, 10_000, 600)
        keys = [await put(shelf, str(number), ANN, "text") for number in range(5)]
        assert [await is_kept(shelf, key) for key in keys] == [False, False, True, True, True]


async def cut(results, text):
    result = types.CallToolResult(content=[types.TextContent(text=text)])
    return await results.keep(results.cut(result, "a/b", ANN, None))


async def test_with_the_store_down_the_gateway_keeps_it_itself(redis_server):
    allowed = {"a/b"}
    results = LongResults(GatewayConfig(max_result_tokens=500, kept_results_mb=1), lambda _, id: id in allowed)
    async with store_at(redis_server.url) as shared, store_at(MEMORY) as own:
        results.keep_in([shared, own])
        redis_server.kill()
        id = (await cut(results, "word " * 1000 + "last")).meta["turnout/result"]
        assert (await results.read(id, -4, None, ANN)).content[0].text == "last"
        too_large = await cut(results, os.urandom(1 << 20).hex())
        assert too_large.meta is None and "couldn't keep the rest" in too_large.content[-1].text
        allowed.clear()  # as when its token has lost that server
        with pytest.raises(NotFound):
            await results.read(id, 0, None, ANN)


@settings(max_examples=25)
@given(st.text("aAbİς😀 \n", min_size=1, max_size=80), st.text("aBΣi😀\n", min_size=1, max_size=3))
def test_pages_and_matches_are_the_same_wherever_chunks_end(text, wanted):
    async def read(chunk):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(kept, "CHUNK", chunk)
            patch.setattr(reading, "_STRIDE", chunk)
            async with store_at(MEMORY) as store:
                shelf = Shelf(store, 10**6, 600)
                result = await shelf.get(await put(shelf, "id", ANN, text))
                pages = [await reading.page(result, "id", 0, 5)]
                while pages[-1].next_offset is not None:
                    pages.append(await reading.page(result, "id", pages[-1].next_offset, 5))
                return "".join(page.text for page in pages), (await reading.found(result, "id", 0, wanted, 9999)).text

    whole, matches = asyncio.run(read(7))
    assert (whole, matches) == (text, asyncio.run(read(1000))[1])
    plain = str.maketrans("ABİςΣ", "abiσσ")
    assert bool(matches) == (wanted.translate(plain) in text.translate(plain))
