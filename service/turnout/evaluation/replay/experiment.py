"""One policy's way through one world."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turnout.evaluation.replay.breaker import Breaker
from turnout.evaluation.replay.recording import Playback, playing
from turnout.evaluation.replay.worlds import World
from turnout.routing.messages import FeedbackRequest, Filters, RouteRequest
from turnout_bandit import PolicyName
from turnout_bandit.learning.rules import Rules
from turnout_encoders.types import Progress

POLICIES = {
    "static": "no learning",
    "paper": "the published formula",
    "ban": "ban at the first failure",
    "breaker": "Envoy-like breaker",
    "half_open": "half-open breaker",
    "stable": "the default",
}
_LEARNING: dict[str, PolicyName] = {"stable": "stable", "paper": "paper"}


class Figures(NamedTuple):
    success_before: float
    success_outage: float
    failed_picks: float  # the share of the outage's steps
    success_after: float  # in the last fifth of the steps


@dataclass(frozen=True, slots=True)
class Trace:
    succeeded: NDArray[np.bool_]  # for each step: the first tool was a right one, and worked
    picked_failed: NDArray[np.bool_]

    def figures(self, world: World) -> Figures:
        shares = (
            self.succeeded[world.before],
            self.succeeded[world.outage],
            self.picked_failed[world.outage],
            self.succeeded[world.after],
        )
        return Figures(*(float(steps.mean()) for steps in shares))


async def replay(world: World, policy: str, cooldown_s: float = 30.0, progress: Progress | None = None) -> Trace:
    """Run a policy through a world. The router gets each query and its first tool's outcome, and no right answer."""
    trace = Trace(np.zeros(world.steps, bool), np.zeros(world.steps, bool))
    breakers = {"ban": Breaker.ban(), "breaker": Breaker.envoy(), "half_open": Breaker.half_open(Rules(cooldown_s))}
    breaker, learns, now = breakers.get(policy), policy in _LEARNING, 0.0
    playback = Playback(world.recording, world.twins)
    async with playing(playback, _LEARNING.get(policy, "static"), lambda: now, cooldown_s) as router:
        await router.catalogs.put("replay", world.tools)
        for step, query in enumerate(world.queries):
            now = world.time_s(step)
            filters = Filters(exclude=breaker.ejected(now)) if breaker else None
            reply = await router.route(RouteRequest(query=query.text, k=1, filters=filters, preview=not learns))
            if reply.tools:  # the agent takes the first, selected or not, as it does behind a breaker
                tool_id = reply.tools[0].id
                trace.succeeded[step], outcome = world.call(tool_id, step)
                trace.picked_failed[step] = world.is_down(tool_id, step)
                if breaker:
                    breaker.report(tool_id, outcome, now)
                elif reply.route_id:
                    await router.feedback(FeedbackRequest(route_id=reply.route_id, tool=tool_id, outcome=outcome))
            if progress:
                progress(step + 1, world.steps)
    return trace
