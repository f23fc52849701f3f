"""The outage experiment in all its worlds."""

import numpy as np

from turnout.evaluation.replay.experiment import POLICIES, Figures, replay
from turnout.evaluation.replay.report import plot, table
from turnout.evaluation.replay.worlds import World
from turnout.progress import progress

WORLDS = dict.fromkeys(["plain", "noise", "twins", "reports", "scattered"], "metatool") | {"source": "livemcpbench"}


def targets(world, stable, static):
    """(what must hold, the figure, whether it does)"""
    before, after = stable.success_before / static.success_before, stable.success_after / static.success_after
    if world == "plain":
        yield "failed picks at most 4% (aim: 2.9%)", f"{stable.failed_picks:.1%}", stable.failed_picks <= 0.04
    if least := {"plain": 0.99, "noise": 0.97}.get(world):
        yield f"success before at least {least:.0%} of no learning's", f"{before:.1%}", before >= least
        yield f"success in the last fifth at least {least:.0%} of no learning's", f"{after:.1%}", after >= least
    if world == "twins":
        kept = stable.success_outage / stable.success_before
        yield "success in the outage at least 97% of success before", f"{kept:.1%}", kept >= 0.97
    if world == "reports":
        gain = 100 * (stable.success_after - static.success_after)
        yield "success in the last fifth at least 10 points over no learning's", f"{gain:+.1f}", gain >= 10


def undisturbed(world):
    """How often the best match is right in the outage's steps. The phases hold different queries, so they differ."""
    return np.mean(
        [world.recording.searches[query.text].ids[0] in query.tools for query in world.queries[world.outage]]
    )


async def measure(worlds, policies, out):
    name, traces = worlds[0].name, {}
    with progress(f"Replaying the {name} world") as advance:
        for done, policy in enumerate(policies, 1):
            traces[policy] = [await replay(world, policy) for world in worlds]
            advance(done, len(policies))
    plot(worlds[0], traces, out / f"outage-{name}.png")
    return {
        policy: Figures(*np.mean([run.figures(worlds[0]) for run in runs], axis=0)) for policy, runs in traces.items()
    }


async def worlds_of(name, sets, seeds, **details):
    tools, train, test, recording = await sets.get(WORLDS[name])
    return [World(name, tools, train or test, recording, seed, **details) for seed in seeds]


async def run(sets, options):
    verdicts, policies = [], [each for each in POLICIES if each in ("static", "stable", *options.policies)]
    for name in options.worlds:
        worlds = await worlds_of(name, sets, options.seeds)
        figures = await measure(worlds, policies, options.out)
        print(f"\n{name}, on {WORLDS[name]}: {len(worlds[0].failing)} tools fail\n{table(figures)}", flush=True)
        verdicts += [(f"{name}: {what}", *rest) for what, *rest in targets(name, figures["stable"], figures["static"])]
        if name == "twins":
            print(f"With no outage, the same steps would score {np.mean([*map(undisturbed, worlds)]):.3f}.")
    return verdicts
