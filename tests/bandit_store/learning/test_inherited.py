"""The picks of release 4715e67, in the bytes that it wrote. tests/release has a whole store of that release."""

import asyncio

import numpy as np
import orjson

from tests.support.bandit_rig import candidates, direction
from turnout_bandit.learning import records

TOOLS = candidates("a/one", "b/two", "c/three")
SPACE = records.space_key("stable", "test")


async def inherit(rig):
    """For queries about 1 and 2, agents took c/three and z/far over a/one."""

    def record(head, vector):
        return orjson.dumps(head) + b"\n" + vector.astype("<f2").tobytes()

    offset, prefix = direction(1, 2) / 2, records.PREFERENCE + SPACE
    put = {
        records.INHERITED_PROOF + SPACE: record([200, 0.5, 12.0], np.zeros_like(offset)),
        prefix + "a/one": record([1.0, 2, [], ["z/far"]], -offset),
        prefix + "c/three": record([1.0, 2, [], []], offset),
        prefix + "z/far": record([1.0, 2, [], []], offset),
    }
    await rig.store.swap({}, put)
    return put


async def test_offsets_still_carry_over_until_agents_pick_otherwise_and_never_change(rig):
    put, query = await inherit(rig), direction(1, 2, 3)
    ranking = await rig.bandit.rank(query, TOOLS, 3)
    assert (ranking.tools[0].id, ranking.recalled) == ("c/three", ["z/far"])
    assert await rig.first(TOOLS, direction(4)) == "a/one"
    assert await rig.first(candidates("n/new", "c/three"), query) == "n/new"
    assert (await rig.bandit.of_team("other").rank(query, TOOLS, 3)).tools[0].id == "a/one"
    for _ in range(3):
        route = await rig.route(TOOLS, query)
        for tool_id in ("c/three", "a/one"):
            await rig.bandit.feedback(route.id, tool_id, "success")
    assert await rig.first(TOOLS, query) == "a/one"
    assert [value for _, value in await rig.store.get([*put])] == [*put.values()]


async def test_they_expire_only_when_their_tools_are_no_longer_listed(rig):
    put = await inherit(rig)
    await rig.store.swap({}, put, ttl_s=dict.fromkeys(put, 0.5))
    await rig.bandit.feedback((await rig.route(TOOLS)).id, "a/one", "success")
    await asyncio.sleep(0.6)
    assert [value for _, value in await rig.store.get([*put])] == [*[*put.values()][:3], None]


async def test_a_reset_forgets_them(rig):
    await inherit(rig)
    await rig.bandit.reset("c/three")
    assert await rig.first(TOOLS, direction(1, 2, 3)) == "a/one"


async def test_routes_dont_read_the_teams_shared_record(rig, monkeypatch):
    await inherit(rig)
    await rig.bandit.feedback((await rig.route(TOOLS)).id, "b/two", "success")
    read, get = [], rig.store.get
    monkeypatch.setattr(rig.store, "get", lambda keys, **options: read.extend(keys) or get(keys, **options))
    await rig.bandit.feedback((await rig.route(TOOLS)).id, "b/two", "success")
    assert read and not any(key.startswith(records.INHERITED_PROOF) for key in read)
