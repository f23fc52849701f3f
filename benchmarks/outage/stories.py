"""Short stories of what agents do, on made-up vectors. Each returns whether the ranking then is the one they want."""

import numpy as np

from turnout_bandit import Bandit, Candidate

TOOLS = [Candidate(name, name, 0.8 - 0.03 * place, 0.5) for place, name in enumerate("abcde")]
FAR = Candidate("far", "far", 0.4, 0.5)


class Desk:
    """A bandit, a clock, and queries that are alike as far as they share topics."""

    def __init__(self, store, seed):
        self.now, self._chance = 0.0, np.random.default_rng(seed)
        self._topics = self._chance.normal(size=(20, 384))
        self.bandit = Bandit(store, space=str(seed), clock=lambda: self.now).of_team(str(seed))

    def query(self, *topics):
        vector = self._topics[[*topics]].sum(axis=0) + self._chance.normal(size=384)
        return (vector / np.linalg.norm(vector)).astype(np.float32)

    async def rank(self, query, tools=TOOLS, **options):
        return await self.bandit.rank(query, tools, 5, **options)

    async def first(self, query, tools=TOOLS):
        return (await self.rank(query, tools)).tools[0].id

    async def run(self, query, *calls, tools=TOOLS, **options):
        """Each call is a tool that succeeds, or a tool and its outcome."""
        route = await self.bandit.open(await self.rank(query, tools, **options))
        for number, call in enumerate(calls):
            tool, outcome = (call, "success") if isinstance(call, str) else call
            await self.bandit.feedback(route.id, tool, outcome, call_id=str(number))


async def a_look_that_sometimes_ends_the_task(desk):
    for number in range(20):
        await desk.run(desk.query(0, 1), "b", *(["a"] if number % 3 else []))
    return await desk.first(desk.query(0, 1)) == "a"


async def five_picks_among_like_queries(desk):
    query = desk.query(*range(12))
    for _ in range(15):
        await desk.run(desk.query(*range(12)), "a")
    for _ in range(5):
        await desk.run(query, "e", tools=[*TOOLS[:4], TOOLS[4]._replace(similarity=0.4)])
    return await desk.first(query, [*TOOLS[:4], TOOLS[4]._replace(similarity=0.4)]) == "e"


async def a_habit_under_other_traffic(desk):
    query = desk.query(0)
    for _ in range(5):
        await desk.run(query, "c")
    for _ in range(130):
        await desk.run(desk.query(), "a")
    return await desk.first(query) == "c"


async def a_stand_in_during_an_outage(desk):
    query = desk.query(0)
    await desk.bandit.observe("a", "a", "rate_limited", retry_after_s=60)
    for _ in range(5):
        await desk.run(query, "b")
    desk.now += 61
    return await desk.first(query) == "a"


async def a_query_that_names_its_tool(desk):
    for _ in range(15):
        await desk.run(desk.query(0, 1), "c")
    return await desk.first(desk.query(0, 1), [TOOLS[0]._replace(similarity=1.0), *TOOLS[1:]]) == "a"


async def a_far_tool(desk):
    for _ in range(15):
        await desk.run(desk.query(0, 1), "far", included=[FAR])
    return (await desk.rank(desk.query(0, 1))).recalled == ["far"]


async def wrong_picks_of_a_destructive_tool(desk):
    query, tools = desk.query(0), [TOOLS[0], TOOLS[1]._replace(destructive=True)]
    for _ in range(3):
        await desk.run(query, "b", tools=tools)
    return await desk.first(query, tools) == "a"


async def a_habit_that_turns_out_wrong(desk):
    query = desk.query(0)
    for call in ["c"] * 5 + [("c", "wrong_tool")] * 2:
        await desk.run(query, call)
    return await desk.first(query) == "a"


async def a_wrong_tool_a_day_later(desk):
    query = desk.query(0)
    await desk.run(query, ("a", "wrong_tool"))
    lowered = await desk.first(query) != "a"
    desk.now += 86_400
    return lowered and await desk.first(query) == "a"


async def errors_for_one_kind_of_query(desk):
    kinds = {(0, 1, 4, 5, 6, 7): "error", (2, 3, 4, 5, 6, 7): "success"}
    for _ in range(25):
        for topics, outcome in kinds.items():
            if await desk.first(query := desk.query(*topics)) == "a":
                await desk.run(query, ("a", outcome))
    return [await desk.first(desk.query(*topics)) for topics in kinds] == ["b", "a"]


async def an_outage_that_ends(desk):
    query = desk.query(0)
    for outcome in ["error"] * 10 + ["success"]:
        await desk.run(query, ("a", outcome), included=TOOLS[:1])
    return await desk.first(query) == "a"
