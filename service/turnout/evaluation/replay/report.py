"""A replay's table and plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from turnout.evaluation.replay.experiment import POLICIES, Figures, Trace
from turnout.evaluation.replay.picks import AGENTS, TRIALS, Point
from turnout.evaluation.replay.worlds import DURATION_S, World

_POINTS = 50
_COLOURS = {
    "static": "#777777",
    "paper": "#cc79a7",
    "ban": "#e69f00",
    "breaker": "#009e73",
    "half_open": "#56b4e9",
    "stable": "#0050a0",
    "careful": "#0050a0",
    "sloppy": "#e69f00",
    "looks_first": "#009e73",
    "first": "#777777",
}


def table(figures: Mapping[str, Figures]) -> str:
    lines = [f"{'policy':<34}{'before':>8}{'in outage':>11}{'failed picks':>14}{'last fifth':>12}"]
    for policy, (before, outage, failed, after) in figures.items():
        lines.append(f"{_label(policy):<34}{before:>8.3f}{outage:>11.3f}{failed:>14.1%}{after:>12.3f}")
    return "\n".join(lines)


def plot(world: World, traces: Mapping[str, Sequence[Trace]], path: Path) -> None:
    """Plot success and failed picks over time. Each policy's traces, one for each seed, are averaged."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(9, 6), dpi=110, layout="constrained")
    success, failed = figure.subplots(2, sharex=True)
    times = (np.arange(_POINTS) + 0.5) * DURATION_S / _POINTS
    for policy, runs in traces.items():
        for axes, steps in ((success, [run.succeeded for run in runs]), (failed, [run.picked_failed for run in runs])):
            shares = [part.mean() for part in np.array_split(np.mean(steps, axis=0), _POINTS)]
            width = 2.2 if policy == "stable" else 1.2
            axes.plot(times, shares, label=_label(policy), color=_COLOURS[policy], linewidth=width)
    for axes, label in ((success, "right tool first, and it works"), (failed, "failed tool first")):
        span = world.time_s(world.outage.start), world.time_s(world.outage.stop)
        axes.axvspan(*span, color="#d55e00", alpha=0.08, label="outage")
        axes.set(ylabel=label, xlim=(0, DURATION_S), ylim=(0, None))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.spines[["top", "right"]].set_visible(False)
    success.set_title(f"The {world.name} world: {len(world.failing):,} of {len(world.tools):,} tools fail", loc="left")
    failed.set_xlabel("simulated seconds")
    failed.legend(frameon=False, loc="upper right")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, format="png")


def picks_table(curves: Mapping[str, Sequence[Point]]) -> str:
    lines = [f"{'':<32}{'routes':>8}{'first':>8}{'in the five':>13}{'queries':>9}"]
    for name, curve in curves.items():
        for row, (routes, first, five, queries) in enumerate(curve):
            lines.append(f"{'' if row else TRIALS[name]:<32}{routes:>8,}{first:>8.3f}{five:>13.3f}{queries:>9,}")
    return "\n".join(lines)


def picks_plot(curves: Mapping[str, Sequence[Point]], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(9, 4), dpi=110, layout="constrained")
    first, five = figure.subplots(1, 2, sharey=True)
    routes = [point.routes for point in curves["careful"]]
    for column, (axes, title) in enumerate(((first, "A right tool comes first"), (five, "It is in the five")), 1):
        for name in AGENTS:
            points = np.array(curves[name])
            axes.plot(points[:, 0], points[:, column], "o-", label=TRIALS[name], color=_COLOURS[name], markersize=4)
        axes.set_xscale("symlog", linthresh=routes[1], linscale=0.5)
        axes.set_xticks(routes, [f"{count:,}" for count in routes])
        axes.minorticks_off()
        axes.set_xlabel("routes learned from")
        axes.set_title(title, loc="left")
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.25)
    first.set_ylabel("share of held-out queries")
    first.legend(frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, format="png")


def _label(policy: str) -> str:
    return f"{policy} ({POLICIES[policy]})"
