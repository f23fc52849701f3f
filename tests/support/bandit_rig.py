"""A real bandit over a real store, with a clock that a test moves and candidates that it makes up."""

import numpy as np

from turnout_bandit import Bandit, Candidate

DIMENSION = 384


def direction(*seeds):
    """A unit vector. Those that share some of their seeds are alike."""
    vector = sum(np.random.default_rng(seed).normal(size=DIMENSION) for seed in seeds)
    return (vector / np.linalg.norm(vector)).astype(np.float32)


def candidates(*ids, gap=0.02):
    """Each matches a little worse than the one before. An id is `source/name`."""
    return [Candidate(tool_id, tool_id.split("/")[0], 0.8 - gap * place, 0.5) for place, tool_id in enumerate(ids)]


QUERY = direction(0)
TWINS = candidates("a/refund", "b/refund", "c/other")


class Rig:
    def __init__(self, store, **options):
        self.store, self.now = store, 1_000_000.0
        self.bandit = self.replica(**options)

    def replica(self, **options):
        return Bandit(self.store, **{"space": "test", "clock": lambda: self.now} | options)

    async def route(self, among=TWINS, query=QUERY, k=5, included=()):
        return await self.bandit.open(await self.bandit.rank(query, among, k, included))

    async def first(self, among=TWINS, query=QUERY):
        """The first tool of a route that gets no feedback."""
        return (await self.route(among, query)).ranking.tools[0].id

    async def scores(self, among=TWINS, query=QUERY):
        return {tool.id: tool.score for tool in (await self.bandit.rank(query, among, len(among))).tools}

    async def report(self, tool_id, *outcomes, query=QUERY, **details):
        """Each outcome on a route of its own."""
        for outcome in outcomes:
            route = await self.route(candidates(tool_id), query)
            await self.bandit.feedback(route.id, tool_id, outcome, **details)

    async def health(self, tool_id):
        [health] = await self.bandit.health([tool_id], [tool_id.split("/")[0]])
        return health

    async def state(self, tool_id):
        return (await self.health(tool_id)).state
