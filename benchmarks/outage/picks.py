"""Learning from picks: the gain on MetaTool, and the checks for harm."""

import numpy as np

from turnout.evaluation.replay.picks import AGENTS, HARM_ROUTES, PicksWorld, Point, held_out
from turnout.evaluation.replay.report import picks_plot, picks_table
from turnout.progress import progress

MARKS = [0, 250, 1000, HARM_ROUTES]
AFTER = dict.fromkeys(AGENTS, MARKS) | dict.fromkeys(["added", "unused"], (0, HARM_ROUTES))
LEAST = {"careful": {1000: 0.66, 4000: 0.74}, "sloppy": {4000: 0.72}, "looks_first": {4000: 0.72}}


async def mean_curve(worlds, name, after):
    with progress(f"Replaying {name}") as advance:
        curves = []
        for world in worlds:
            curves.append(await world.trial(name, after))
            advance(len(curves), len(worlds))
    return [Point(int(routes), first, five, round(count)) for routes, first, five, count in np.mean(curves, axis=0)]


def targets(curves):
    for name, marks in LEAST.items():
        for routes, first, *_ in curves[name]:
            if least := marks.get(routes):
                yield f"{name}: first for {least} after {routes:,} routes", f"{first:.3f}", first >= least
    for name, most in (("first", 0.005), ("added", 0.01), ("unused", 0.06)):
        change = min(point.hit_at_1 - curves[name][0].hit_at_1 for point in curves[name][1:])
        yield f"{name}: loses at most {most}", f"{change:+.3f}", change >= -most
    start, unused, needed = curves["unused"]
    yield "unused: in the five for 0.76", f"{unused.in_five:.3f}", unused.in_five >= 0.76
    gain = needed.hit_at_1 - start.hit_at_1
    yield "unused: above their start 2,000 routes after their queries arrive", f"{gain:+.3f}", gain > 0


async def run(sets, options):
    worlds = [PicksWorld(*await sets.get("metatool"), seed) for seed in options.seeds]
    curves = {name: await mean_curve(worlds, name, after) for name, after in AFTER.items()}
    print(f"\npicks, on metatool\n{picks_table(curves)}", flush=True)
    picks_plot(curves, options.out / "picks.png")
    verdicts = [*targets(curves)]
    for data in ("sealtools", "azure_mcp"):
        tools, train, test, recording = await sets.get(data)
        worlds = [PicksWorld(tools, *held_out(train + test, seed), recording, seed) for seed in options.seeds]
        routes = min(len(world.stream) for world in worlds)
        curves = {name: await mean_curve(worlds, name, [0, routes]) for name in ("careful", "sloppy")}
        print(f"\npicks, on two thirds of {data}\n{picks_table(curves)}", flush=True)
        for name, (start, end) in curves.items():
            change = end.hit_at_1 - start.hit_at_1
            verdicts.append((f"{data}, {name}: the other third loses at most 0.01", f"{change:+.3f}", change >= -0.01))
    return verdicts
