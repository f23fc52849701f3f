"""Each rule of availability, taken out in turn: `ARGS="--parts ablation"`. A rule must earn its place in some world."""

from unittest.mock import patch

import numpy as np

from benchmarks.outage.outages import worlds_of
from turnout.evaluation.replay.experiment import Figures, replay
from turnout_bandit.learning.policies import POLICIES, Stable
from turnout_bandit.learning.rules import Rules

NEVER = 10**9
# A world, how it differs from the benchmark's, and the rules that are meant for it.
WITHOUT = [
    (
        "plain",
        {},
        {
            "incidents": Stable(rules=Rules(incident_tools=NEVER)),
            "taking turns": Stable(rules=Rules(stalls=NEVER)),
        },
    ),
    ("twins", {}, {"the incident's cost": Stable(incident_cost=0.0)}),
    ("noise", {"noise": 0.2}, {"patience with slips": Stable(rules=Rules(longest_run=Rules().shortest_run))}),
    ("scattered", {}, {"backoff": Stable(rules=Rules(backoff=1))}),
    ("scattered", {"source_size": 100}, {"the wait for quiet": Stable(rules=Rules(quiet=0.0))}),
    ("source", {"steps": 300}, {"suspicion": Stable(rules=Rules(suspicion_tools=NEVER))}),  # light traffic
]


async def run(sets, options):
    print(f"\n{'world':<28}{'without':<22}{'before':>8}{'in outage':>11}{'failed picks':>14}{'last fifth':>12}")
    for name, details, rules in WITHOUT:
        if name not in options.worlds:
            continue
        worlds = await worlds_of(name, sets, options.seeds, **details)
        title = ", ".join([name, *(f"{key} {value}" for key, value in details.items())])
        for rule, policy in ({"nothing": Stable()} | rules).items():
            with patch.dict(POLICIES, stable=policy):
                runs = [(await replay(world, "stable")).figures(world) for world in worlds]
            before, outage, failed, after = Figures(*np.mean(runs, axis=0))
            print(f"{title:<28}{rule:<22}{before:>8.3f}{outage:>11.3f}{failed:>14.1%}{after:>12.3f}", flush=True)
    return []
