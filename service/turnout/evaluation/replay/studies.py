"""A whole replay, from a catalog and its queries to figures, a table and a plot."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from turnout.catalog.tool import Tool
from turnout.errors import Invalid
from turnout.evaluation.queries import LabelledQuery
from turnout.evaluation.replay import picks, report
from turnout.evaluation.replay.experiment import POLICIES, replay
from turnout.evaluation.replay.recording import Recording
from turnout.evaluation.replay.worlds import STEPS, World, WorldName, draw
from turnout.progress import progress
from turnout_encoders.types import Retriever


class Study(NamedTuple):
    figures: Mapping[str, Any]  # as JSON takes them
    table: str
    draw: Callable[[Path], None]


def of_outage(
    retriever: Retriever,
    tools: Sequence[Tool],
    queries: Sequence[LabelledQuery],
    name: WorldName,
    seed: int,
    steps: int | None,
    cooldown_s: float,
) -> Study:
    recording = _recorded(retriever, tools, (query.text for query in draw(queries, seed, steps or STEPS)))
    world, traces = World(name, tools, queries, recording, seed, steps or STEPS), {}
    for policy in POLICIES:
        with progress(f"Replaying {policy}") as advance:
            traces[policy] = [asyncio.run(replay(world, policy, cooldown_s, advance))]
    figures = {policy: trace.figures(world) for policy, [trace] in traces.items()}
    rows = {policy: row._asdict() for policy, row in figures.items()}
    return Study(rows, report.table(figures), partial(report.plot, world, traces))


def of_picks(
    retriever: Retriever,
    tools: Sequence[Tool],
    queries: Sequence[LabelledQuery],
    scored: Sequence[LabelledQuery] | None,
    seed: int,
    steps: int | None,
) -> Study:
    if scored is None:
        queries, scored = picks.held_out(queries, seed)
    texts = {query.text for query in scored}
    if not (stream := [query for query in queries if query.text not in texts]):
        raise Invalid("every query is also among those to score, so there is nothing to learn from")
    routes = steps or min(len(stream), picks.MOST_ROUTES)
    stream = draw(stream, seed, min(len(stream), 2 * routes))  # the rest would be searched for nothing
    searched = [*(query.text for query in (*stream, *scored)), *map(picks.self_query, tools)]
    world, curves = picks.PicksWorld(tools, stream, scored, _recorded(retriever, tools, searched), seed), {}
    for name, label in picks.TRIALS.items():
        with progress(f"Replaying {label}") as advance:
            after = picks.marks(routes) if name in picks.AGENTS else [0, min(routes, picks.HARM_ROUTES)]
            curves[name] = asyncio.run(world.trial(name, after, advance))
    rows = {name: [point._asdict() for point in curve] for name, curve in curves.items()}
    return Study(rows, report.picks_table(curves), partial(report.picks_plot, curves))


def _recorded(retriever: Retriever, tools: Sequence[Tool], texts: Iterable[str]) -> Recording:
    with progress("Indexing and searching") as advance:
        return asyncio.run(Recording.make(retriever, tools, texts, advance))
