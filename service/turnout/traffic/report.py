"""Counts a window of traffic up into a report."""

from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from turnout.traffic.advice import advise
from turnout.traffic.grouping import grouped
from turnout.traffic.messages import Day, Failing, Miss, Override, Report, Timed
from turnout.traffic.table import CALL, MISS, OUTCOME, PICKED_FIRST, PICKED_OTHER, Places
from turnout.traffic.window import Mask, Window
from turnout_bandit.learning.availability import FAILURES

LISTED = 100  # entries in each list
UNUSED_LISTED = 10_000
_NOT_RUN = ("refused", "bad_arguments", "input_required")
_DAY_MS = 86_400_000


def report(window: Window) -> Report:
    """Make the report. That takes seconds for a million routes, so call it off the event loop."""
    rows, names = window.table.rows, window.table.names
    routes, missed = window.inside & (rows["kind"] <= MISS), window.inside & (rows["kind"] == MISS)
    picks, counts = window.picks()
    first, other = rows["pick"][picks] == PICKED_FIRST, rows["pick"][picks] == PICKED_OTHER
    told = window.inside & (rows["kind"] == OUTCOME)
    calls = _by_tool(window, told)
    failures = _by_tool(window, told & np.isin(rows["outcome"], [window.table.number(name) for name in FAILURES]))
    unused = _unused(window, {names[number] for number in np.flatnonzero(calls)})
    days = _days(
        window,
        (routes, rows["count"][routes]),
        (missed, rows["count"][missed]),
        (picks, counts),
        (picks[first], counts[first]),
    )
    counted = Report(
        advice=[],
        team=window.reader.team,
        since=datetime.fromtimestamp(window.since, UTC),
        routes=sum(day.routes for day in days),
        missed=sum(day.missed for day in days),
        picks=max(int(counts.sum()), 0),
        picked_first=_share(counts[first].sum(), counts.sum()),
        days=days,
        # A miss belongs to no source, so a token that is limited to some may not read its text.
        misses=_misses(window, np.flatnonzero(missed)) if window.reader.sources is None else [],
        overrides=_overrides(window, picks[other], counts[other]),
        failing=[Failing(id=names[i], calls=int(calls[i]), failures=int(failures[i])) for i in _largest(failures)],
        slowest=_slowest(window),
        unused=unused[:UNUSED_LISTED],
        unused_count=len(unused),
    )
    counted.advice = advise(counted, window.snapshot.tools, has_feedback=bool(told.any()))
    return counted


def _share(part: float, whole: float) -> float | None:
    """Divide, within 0 and 1: a pick that is taken back after midnight is missed from one day and left in another."""
    return min(max(float(part / whole), 0.0), 1.0) if whole > 0 else None


def _largest(values: NDArray[Any]) -> list[int]:
    return [int(place) for place in np.argsort(-values, kind="stable")[:LISTED] if values[place] > 0]


def _by_tool(window: Window, chosen: Mask, each: NDArray[Any] | int = 1) -> NDArray[Any]:
    rows = window.table.rows
    return np.bincount(rows["tool"][chosen], rows["count"][chosen] * each, len(window.visible)) * window.visible


def _days(window: Window, *counted: tuple[Mask | Places, NDArray[Any]]) -> list[Day]:
    rows = window.table.rows
    totals = [np.bincount(rows["at"][some] // _DAY_MS, counts) for some, counts in counted]
    days = []
    for day in np.unique(np.concatenate([np.flatnonzero(total) for total in totals])).tolist():
        routes, missed, picks, firsts = (max(int(total[day : day + 1].sum()), 0) for total in totals)
        when = date(1970, 1, 1) + timedelta(day)
        days.append(Day(day=when, routes=routes, missed=missed, picks=picks, picked_first=_share(firsts, picks)))
    return days


def _misses(window: Window, places: Places) -> list[Miss]:
    texts = window.table.texts_at(places)
    places, texts = places[np.fromiter(map(bool, texts), bool)], list(filter(None, texts))
    misses = []
    for group in grouped(texts)[:LISTED]:
        commonest, *others = group.places[:4]
        nearest = window.table.names[window.table.rows["tool"][places[commonest]]] or None
        misses.append(
            Miss(query=texts[commonest], count=group.count, alike=[texts[i] for i in others], nearest=nearest)
        )
    return misses


def _overrides(window: Window, places: Places, counts: NDArray[Any]) -> list[Override]:
    rows, names = window.table.rows, window.table.names
    seen = window.visible[rows["first"][places]] & window.visible[rows["tool"][places]]
    places, counts = places[seen], counts[seen]
    taken_back = np.isin(window.calls(places), window.calls(places[counts < 0]))
    order = np.lexsort((-rows["at"][places], taken_back))  # so that each pair's example is its latest that stands
    rows = rows.only(places[order])
    pairs = rows["first"].astype(np.int64) * len(names) + rows["tool"]
    _, latest, pair = np.unique(pairs, return_index=True, return_inverse=True)
    counts = np.bincount(pair, counts[order])
    listed = _largest(counts)
    rows = rows.only(latest[listed])
    examples = window.queries(rows["route"])
    return [
        Override(first=names[first], picked=names[tool], count=int(count), example=examples.get(route))
        for first, tool, route, count in zip(rows["first"], rows["tool"], rows["route"], counts[listed], strict=True)
    ]


def _slowest(window: Window) -> list[Timed]:
    rows, names = window.table.rows, window.table.names
    refused = (rows["kind"] == CALL) & np.isin(rows["outcome"], list(map(window.table.number, _NOT_RUN)))
    timed = window.inside & ~np.isnan(rows["ms"]) & ~refused
    calls = _by_tool(window, timed)
    means = _by_tool(window, timed, rows["ms"][timed].astype(float)) / np.maximum(calls, 1)
    return [Timed(id=names[i], calls=int(calls[i]), mean_ms=round(means[i], 2)) for i in _largest(means)]


def _unused(window: Window, called: set[str]) -> list[str]:
    snapshot, sees = window.snapshot, window.reader.sees_source
    passed = called | snapshot.disabled
    return [id for id in snapshot.contents.sorted_ids if id not in passed and sees(snapshot.tools[id].source)]
