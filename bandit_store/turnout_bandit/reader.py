"""The read side of the bandit: a policy and the stored state, applied to one request."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from turnout_bandit.learning import records
from turnout_bandit.learning.availability import NEVER, Hold, SourceState, ToolState, aged, claimed, hold
from turnout_bandit.learning.policies import Candidate, Estimate, Policy, estimates
from turnout_bandit.learning.preference import SHOWN, Leaning, Picks, Preference, leanings, load_preference
from turnout_bandit.learning.ranking import WIDEST, Choice, Ranking, choose
from turnout_bandit.learning.rules import Rules
from turnout_bandit.teams import TeamStore


class Premise(NamedTuple):
    """A record that the candidates were chosen by, and its version then."""

    key: str
    version: int


class Outdated(Exception):
    """The premise's record has changed."""


@dataclass(frozen=True, slots=True)
class Reader:
    store: TeamStore
    policy: Policy
    space: str
    rules: Rules
    clock: Callable[[], float]

    async def rank(self, choice: Choice, *, may_probe: bool = True, premise: Premise | None = None) -> Ranking:
        started, candidates, rules = time.perf_counter(), choice.candidates, self.rules
        ids, names = [candidate.id for candidate in candidates], [*{candidate.source for candidate in candidates}]
        prefixes = [records.ARM + self.space]
        if self.policy.holds_back:
            prefixes.append(records.TOOL)
            if self.policy.learns_picks and choice.by_picks:
                prefixes.append(self._preference_prefix)
        keys = [prefix + tool_id for prefix in prefixes for tool_id in ids]
        keys += [records.SOURCE + name for name in names if self.policy.holds_back]
        keys += [records.PICKS + self.space] * (self._preference_prefix in prefixes)
        found = await self.store.get(keys, [premise.key] if premise else ())
        if premise and found.pop()[0] != premise.version:
            raise Outdated
        read_at, now = time.perf_counter(), self.clock()

        values, count = [value for _, value in found], len(ids)
        per_tool = len(prefixes) * count
        tools = [*map(records.load_tool, values[count : 2 * count])]
        preferences = {i: load_preference(value) for i, value in enumerate(values[2 * count : per_tool]) if value}
        proof = Picks.load(values[-1], len(choice.query)).proof if preferences else 0.0
        sources = dict(zip(names, map(records.load_source, values[per_tool:]), strict=False))
        lately = {name: aged(source, now, rules) for name, source in sources.items()}
        suspected = {name for name, source in lately.items() if source.suspected(rules)}
        nothing_else = bool(suspected) and len(suspected) == len(sources)  # then a tool that may work beats none
        holds = self._holds(candidates, tools, lately, set() if nothing_else else suspected, now)
        if not may_probe:
            holds = {i: held._replace(until=max(held.until, now + rules.probe_s)) for i, held in holds.items()}
        known = self._estimates(choice, values[:count], tools, now)
        ranking = choose(
            choice,
            self.policy,
            known,
            holds,
            now,
            self._at_risk(candidates, tools, lately),
            _leanings(choice, preferences, known, proof),
            [i for i, tool in enumerate(tools) if tool.run and now - tool.failed_at < rules.cooldown_s],
        )
        ranking.short |= nothing_else and choice.nearest < WIDEST  # a wider search may reach another source

        if due := {ids[i]: i for i, held in holds.items() if held.until <= now}:
            for place, ranked in enumerate(ranking.tools):
                if (i := due.get(ranked.id)) is not None:
                    name = candidates[i].source
                    if holds[i].down and (tool := claimed(tools[i], place, now, rules)):
                        ranking._claims[records.TOOL + ranked.id] = orjson.dumps(tool)
                    if holds[i].suspected and (source := claimed(sources[name], place, now, rules)):
                        ranking._claims.setdefault(records.SOURCE + name, orjson.dumps(source))
            ranking._expect = {key: found[keys.index(key)][0] for key in ranking._claims}
        ranking.rerank_s = time.perf_counter() - read_at
        if noted := {other for i in ranking._best if i in preferences for other in preferences[i].instead}:
            ranking.recalled = await self._recall(ranking, sorted(noted.difference(ids[: choice.nearest])), proof)
        ranking.store_s = time.perf_counter() - started - ranking.rerank_s
        return ranking

    def rank_offline(self, choice: Choice) -> Ranking:
        started = time.perf_counter()
        ranking = choose(choice, self.policy, [None] * len(choice.candidates), {}, 0.0)
        ranking.rerank_s = time.perf_counter() - started
        return ranking

    @property
    def _preference_prefix(self) -> str:
        return records.PREFERENCE + self.space

    async def _recall(self, ranking: Ranking, ids: Sequence[str], proof: float) -> list[str]:
        """Those of the tools that could be shown, if they matched as well as the worst candidate."""
        if not ids or not ranking.tools:
            return []
        choice, found = ranking._choice, await self.store.get([self._preference_prefix + tool_id for tool_id in ids])
        if not (preferences := {i: load_preference(value) for i, (_, value) in enumerate(found) if value}):
            return []
        worst = sum(self.policy.terms(choice.query, [choice.candidates[choice.nearest - 1]], [None])[0])
        gap = ranking.tools[: min(choice.k, SHOWN)][-1].score - worst
        leaning = leanings(preferences, choice.query, proof)
        return [ids[i] for i, each in leaning.items() if each.lift + each.habit > gap]

    def _estimates(
        self, choice: Choice, values: Sequence[bytes | None], tools: Sequence[ToolState], now: float
    ) -> list[Estimate | None]:
        known: list[Estimate | None] = [None] * len(values)
        if arms := {i: value for i, value in enumerate(values) if value}:
            tried = estimates(records.load_arms([*arms.values()], len(choice.query)), choice.query)
            for i, (fit, width) in zip(arms, tried, strict=True):
                if fit and tools and tools[i].taught_at > NEVER:  # the first release kept no time
                    fit *= self.policy.fading(now - tools[i].taught_at)
                known[i] = fit, width
        return known

    def _holds(
        self,
        candidates: Sequence[Candidate],
        tools: Sequence[ToolState],
        sources: Mapping[str, SourceState],
        suspected: set[str],
        now: float,
    ) -> dict[int, Hold]:
        holds = {}
        for i, tool in enumerate(tools):
            if tool.run or suspected or tool.limited_until > now:
                name, lately = candidates[i].source, aged(tool, now, self.rules)
                if held := hold(lately, sources[name], name in suspected, now, self.rules):
                    holds[i] = held
        return holds

    def _at_risk(
        self, candidates: Sequence[Candidate], tools: Sequence[ToolState], sources: Mapping[str, SourceState]
    ) -> list[int]:
        """The tools that haven't worked since their source's incident began, if there is a calm source to prefer."""
        incidents = {name: at for name, source in sources.items() if (at := source.incident_at(self.rules)) > NEVER}
        if len(incidents) in (0, len(sources)):
            return []
        return [i for i, tool in enumerate(tools) if tool.succeeded_at < incidents.get(candidates[i].source, NEVER)]


def _leanings(
    choice: Choice, preferences: Mapping[int, Preference], known: Sequence[Estimate | None], proof: float
) -> dict[int, Leaning]:
    found = leanings(preferences, choice.query, proof) if preferences else {}
    for i, leaning in found.items():
        if choice.candidates[i].similarity >= 1:  # a tool that the query names gives way to a habit, and no less
            found[i] = Leaning(habit=leaning.habit)
        if (arm := known[i]) and arm[0] < 0:
            found[i] = found[i].despite(arm[0])
    return found
