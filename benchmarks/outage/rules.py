"""Each rule of picks and of arms, taken out in turn: `ARGS="--parts rules"`.

Rules that are there for accuracy are measured on queries held out of MetaTool's training split. The others guard
against something that MetaTool doesn't have, so each is measured on a story of it.
"""

from dataclasses import replace
from unittest.mock import patch

import numpy as np

from benchmarks.outage import stories
from turnout.evaluation.replay.picks import PicksWorld, held_out
from turnout_bandit.learning import changes, picks, ranking
from turnout_bandit.learning.memory import Memory
from turnout_bandit.learning.policies import POLICIES, Lesson, Stable
from turnout_bandit.learning.routes import SavedRoute
from turnout_bandit.stores.urls import store_at

ROUTES, SCORED, TELLINGS = 2000, 1000, 5
_lifts, _tally, _ordered = picks.lifts, picks._tally, ranking._ordered


def _first_success(route):
    return [tool_id for tool_id in route.calls if route.had(tool_id, "success")][:1]


def _unnamed(*arguments, named):
    return _lifts(*arguments, named=False)


def _unmarked(choice, *rest):
    return _ordered(choice._replace(candidates=[each._replace(destructive=False) for each in choice.candidates]), *rest)


def _unfree(choice, *arguments, **options):
    chosen = ranking.choose(choice, *arguments, **options)
    return replace(chosen, _shown=chosen._shown._replace(free=chosen._shown.tools))


def _arm(**changed):
    return patch.dict(POLICIES, stable=Stable(**changed))


ON_METATOOL = [
    ("all that ran is learned", "looks_first", patch.object(SavedRoute, "ran", _first_success)),
    ("like routes vote", "looks_first", patch.object(picks, "LIFT", 0.0)),
    ("other best matches' routes vote too", "looks_first", patch.object(picks, "ASKED", 1)),
    ("an untried best match has a head start", "unused", patch.object(picks, "_confidence", lambda history: 1.0)),
]
IN_STORIES = [
    (
        "a look doesn't pass a better match",
        stories.a_look_that_sometimes_ends_the_task,
        patch.object(picks, "_tally", lambda ballots, places: _tally(ballots, {})),
    ),
    ("habits", stories.five_picks_among_like_queries, patch.object(picks, "_habits", lambda *_: [])),
    (
        "habits are forgotten last",
        stories.a_habit_under_other_traffic,
        patch.object(Memory, "_least_needed", lambda *_: 0),
    ),
    ("only a free choice teaches", stories.a_stand_in_during_an_outage, patch("turnout_bandit.reader.choose", _unfree)),
    ("a named tool keeps its place", stories.a_query_that_names_its_tool, patch.object(picks, "lifts", _unnamed)),
    ("far tools are recalled", stories.a_far_tool, patch.object(ranking, "RECALLED", 2.0)),
    ("never toward harm", stories.wrong_picks_of_a_destructive_tool, patch.object(ranking, "_ordered", _unmarked)),
    ("an arm overrules picks", stories.a_habit_that_turns_out_wrong, _arm(overruled=-2.0)),
    ("an arm fades", stories.a_wrong_tool_a_day_later, _arm(half_life_s=1e12)),
    ("relapses cost more", stories.errors_for_one_kind_of_query, _arm(relapse=1.0)),
    ("a penalty spares what works", stories.errors_for_one_kind_of_query, _arm(spared=0.0)),
    (
        "errors in a row cost little",
        stories.an_outage_that_ends,
        patch.object(changes, "Lesson", lambda *given, failing: Lesson(*given)),
    ),
]


async def _told(story):
    async with store_at("sqlite:///:memory:") as store:
        return sum([await story(stories.Desk(store, seed)) for seed in range(TELLINGS)])


async def _hit_at_1(worlds, trial):
    return np.mean([(await world.trial(trial, [ROUTES]))[0].hit_at_1 for world in worlds])


async def run(sets, options):
    verdicts = []
    print(f"\n{'rule':<42}{'measured on':<38}{'with':>6}{'without':>9}")

    def note(rule, where, kept, removed):
        print(f"{rule:<42}{where:<38}{kept:>6.3g}{removed:>9.3g}", flush=True)
        verdicts.append((f"{rule}: earns its place", f"{kept - removed:+.3g}", kept > removed))

    for rule, story, removal in IN_STORIES:
        kept = await _told(story)
        with removal:
            note(rule, story.__name__.replace("_", " "), kept, await _told(story))
    tools, train, _test, recording = await sets.get("metatool")
    splits = {seed: held_out(train, seed) for seed in options.seeds}
    worlds = [PicksWorld(tools, stream, dev[:SCORED], recording, seed) for seed, (stream, dev) in splits.items()]
    whole = {trial: await _hit_at_1(worlds, trial) for trial in dict.fromkeys(trial for _, trial, _ in ON_METATOOL)}
    for rule, trial, removal in ON_METATOOL:
        with removal:
            note(rule, f"hit@1, {trial}", whole[trial], await _hit_at_1(worlds, trial))
    return verdicts
