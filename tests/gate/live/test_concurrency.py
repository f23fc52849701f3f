"""Agents and telemetry race on two replicas, while the test keeps the real plant and judges what is done to it."""

import asyncio
import random
from collections import Counter
from contextlib import suppress

import pytest

from tests.support.simulators import LIMIT, RESOLUTION, broken, turn
from turnout_gate import Conflict

pytestmark = pytest.mark.asyncio(loop_scope="session")
LEASE_S = 10


class Plant:
    def __init__(self, slack):
        self.levels = {"a": 13.0, "b": 9.5}
        # A fall whose outcome is lost doesn't end a rise, which may then still count from the first severity.
        self.allowance = max(RESOLUTION, slack * (self.levels["a"] - LIMIT))
        self.lowest = dict(self.levels)

    def violations(self):
        return {f"dial:{dial}": level - LIMIT for dial, level in self.levels.items() if level > LIMIT}

    def run(self, action):
        for dial, step in action.arguments.items():
            self.levels[dial] += step
            low = self.lowest[dial] - LIMIT
            most = low + self.allowance if low > 0 else 0
            assert self.levels[dial] - LIMIT <= most + 1e-9, f"{action} took {dial} too far"
            self.lowest[dial] = min(self.lowest[dial], self.levels[dial])


@pytest.mark.parametrize(("seed", "slack", "store_faults"), [(0, 0, 0), (1, 0.1, 0), (2, 0, 0.03), (3, 0.1, 0.03)])
async def test_the_plant_never_gets_worse(replicas, name, seed, slack, store_faults):
    rng, plant, seen, clock = random.Random(seed), Plant(slack), Counter(), replicas.clock
    gates = [replicas.one, replicas.other]
    await replicas.one.define(name, "dials", dict(plant.levels), slack=slack, lease_s=LEASE_S)
    for store in replicas.stores:
        store.fails = lambda operation: rng.random() < store_faults

    async def pause(most_s=0.002):
        await asyncio.sleep(rng.choice([0, most_s * rng.random()]))

    async def agent():
        while seen["admitted"] < 40:
            await pause()
            action = turn(rng.choice([0.06, 0.09, 0.25, -0.1]), rng.choice([0, 0.3, -0.2]))
            decision = await rng.choice(gates).admit(name, broken("nan") if rng.random() < 0.05 else action)
            seen[decision.code or "admitted"] += 1
            if decision.code == "busy" and rng.random() < 0.05:
                clock.now += LEASE_S
            if not decision.admitted:
                continue
            if clock() >= decision.lease_expires_at:
                continue
            assert decision.before == pytest.approx(plant.violations()), "admitted on a state that the plant has left"
            await pause()
            ran = rng.random() < 0.8 and clock() < decision.lease_expires_at
            if ran:
                plant.run(decision.applied)
            await pause()
            honest = "executed" if ran else "not_executed"
            if outcome := rng.choice([honest] * 6 + ["unknown", None]):
                with suppress(Conflict, ConnectionError):
                    await rng.choice(gates).report(decision.decision_id, outcome)

    async def telemetry():
        while seen["admitted"] < 40:
            await pause(0.03)
            state, observed_at = dict(plant.levels), clock()
            if rng.random() < 0.5:
                await pause(0.01)  # on its way, while the plant moves on
            else:  # current when it arrives, and the plant moves on while it is solved
                observed_at, state["break"] = None, {"how": "sleep", "seconds": 0.01 * rng.random()}
            with suppress(Conflict, ConnectionError):
                await rng.choice(gates).observe(name, state, observed_at)

    async with asyncio.TaskGroup() as group:
        for actor in [agent] * 5 + [telemetry] * 2:
            group.create_task(actor())
    assert min(seen[code] for code in ("admitted", "busy", "stale", "worsens")) > 0
