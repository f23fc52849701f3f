"""What one outcome changes, from the records as they were read to the records to write. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import orjson

from turnout_bandit.learning import availability, records
from turnout_bandit.learning.availability import FAILURES, NEVER, Outcome, SourceState, ToolState
from turnout_bandit.learning.kinds import Kinds
from turnout_bandit.learning.policies import POLICIES, Lesson
from turnout_bandit.learning.preference import (
    INSTEAD,
    SHOWN,
    Picks,
    Preference,
    after_pick,
    borne_out,
    load_preference,
)
from turnout_bandit.learning.routes import SavedRoute
from turnout_bandit.learning.rules import Rules

Values = Mapping[str, bytes | None]
Cause = Literal["failures", "rate_limit", "incident", "suspicion"]

SHARE_MEMORY = 100  # outcomes in the moving average of `Lesson.success_share`


class Shift(NamedTuple):
    """A hold began or ended. An incident or a suspicion is that of the tool's whole source."""

    cause: Cause
    began: bool


@dataclass(frozen=True, slots=True)
class ReportedCall:
    tool_id: str
    source: str
    outcome: Outcome
    retry_after_s: float | None

    def health_keys(self) -> tuple[str, str, str]:
        return records.TOOL + self.tool_id, records.SOURCE + self.source, records.troubled_key(self.tool_id)

    def arm_keys(self, space: str) -> tuple[str, str, str]:
        return records.ARM + space + self.tool_id, records.KINDS + space + self.tool_id, records.SHARE + space


def health_changes(
    report: ReportedCall, read: Values, now: float, rules: Rules, *, repeat: bool = False, taught: bool = False
) -> tuple[Values, list[Shift]]:
    """Return the tool's and its source's new records, and the holds that began or ended.

    A `repeat` is a further failure on one route: it is counted, but brings no hold nearer. `taught` says that the
    tool's arm changed.
    """
    tool_key, source_key, troubled_key = report.health_keys()
    old_tool, old_source = records.load_tool(read[tool_key]), records.load_source(read[source_key])
    tool, source = availability.aged(old_tool, now, rules), availability.aged(old_source, now, rules)
    tool = availability.counted(tool, report.outcome, now, report.retry_after_s, rules)
    tool = replace(tool, source=report.source, taught_at=now if taught else tool.taught_at)
    if report.outcome == "success":
        tool, source = availability.succeeded(report.tool_id, tool, source, now, rules)
    elif report.outcome in FAILURES and not repeat:
        tool, source = availability.failed(report.tool_id, tool, source, now, rules)

    changes = {tool_key: orjson.dumps(tool)}
    if source != old_source:
        changes[source_key] = orjson.dumps(source)
    if tool.run or old_tool.run or tool.limited_until != old_tool.limited_until:
        troubled = availability.without(records.load_troubled(read[troubled_key], now), report.tool_id)
        until = max(tool.limited_until, availability.stale_at(tool.failed_at, rules) if tool.run else now)
        if until > now:
            troubled[report.tool_id] = until
        changes[troubled_key] = orjson.dumps(troubled)
    return changes, shifts(causes(old_tool, old_source, rules), causes(tool, source, rules))


def causes(tool: ToolState, source: SourceState, rules: Rules) -> dict[Cause, bool]:
    """Say which of the causes for a hold apply."""
    return {
        "failures": availability.is_down(tool, source, rules),
        "rate_limit": tool.limited_until > NEVER,
        "incident": source.incident_at(rules) > NEVER,
        "suspicion": source.suspected(rules),
    }


def shifts(before: Mapping[Cause, bool], after: Mapping[Cause, bool]) -> list[Shift]:
    return [Shift(cause, holds) for cause, holds in after.items() if holds != before[cause]]


def arm_changes(report: ReportedCall, route: SavedRoute, read: Values, now: float) -> Values:
    """Return the records that change with the tool's arm. `route` is as it was before the report."""
    outcome: Literal["success", "error", "wrong_tool"]
    if report.outcome == "success":
        outcome = "success"
    elif report.outcome == "wrong_tool" and not route.had(report.tool_id, "wrong_tool"):
        outcome = "wrong_tool"
    elif report.outcome in FAILURES:
        outcome = "error"
    else:
        return {}
    if (policy := POLICIES.get(route.policy)) is None:  # a later release made the route
        return {}

    arm_key, kinds_key, share_key = report.arm_keys(route.space)
    query, stored, arm = route.query, read[arm_key], None
    if stored:
        arm = records.load_arms([stored], len(query))[0].copy()
        if (taught_at := records.load_tool(read[records.TOOL + report.tool_id]).taught_at) > NEVER:
            arm[0] *= policy.fading(now - taught_at)
    kinds, share = Kinds.load(read[kinds_key], len(query)), float(read[share_key] or 1)
    blame = kinds.blame(query) if outcome == "error" else 0.0
    _source, prior = route.tools[report.tool_id]
    arm = policy.update(arm, Lesson(query, outcome, prior, share, blame, kinds.works_for))
    if arm is None:
        return {}

    changes = {arm_key: records.dump_arm(arm)}
    if outcome != "wrong_tool":
        changes[kinds_key] = (kinds.after_success(query) if outcome == "success" else kinds.after_error(query)).dump()
    if outcome == "wrong_tool" or (outcome == "success" and share < 1):
        share += ((1.0 if outcome == "success" else 0.0) - share) / SHARE_MEMORY
        changes[share_key] = b"1" if share > 0.999 else repr(share).encode()
    return changes


def preference_keys(report: ReportedCall, route: SavedRoute) -> list[str]:
    """List all that `preference_changes` may read, for this route or for the same with more calls."""
    prefix = records.PREFERENCE + route.space
    if report.outcome == "wrong_tool":
        return [prefix + report.tool_id]
    if not (route.shown and (rivals := _rivals(report, route))):
        return []
    return [records.PICKS + route.space, *(prefix + tool_id for tool_id in dict.fromkeys([*rivals, route.shown.best]))]


def preference_changes(report: ReportedCall, route: SavedRoute, read: Values) -> Values:
    """Return the records that change with a pick, or with taking one back. `route` is as it was before the report."""
    prefix, picks_key, query = records.PREFERENCE + route.space, records.PICKS + route.space, route.query

    def load(tool_id: str) -> Preference:
        value = read[prefix + tool_id]
        return load_preference(value) if value else Preference(np.zeros_like(query))

    if report.outcome == "wrong_tool":
        picked_before = route.had(report.tool_id, "success") and not route.had(report.tool_id, "wrong_tool")
        if picked_before and read[prefix + report.tool_id]:
            return {prefix + report.tool_id: load(report.tool_id).retracting(query).dump()}
        return {}
    if not (route.shown and route.pick(report.tool_id) and (rivals := _rivals(report, route))):
        return {}
    ids = [*rivals]
    picked = ids.index(report.tool_id)
    overrode = picked > 0
    if any(other in route.calls and not route.had(other, "wrong_tool") for other in ids if other != report.tool_id):
        return {}  # the agent first chose another tool, and only fell back on this one

    before = {tool_id: load(tool_id) for tool_id in (*ids, route.shown.best)}
    scores = [route.shown.scores[place] for place in rivals.values()]
    shown, earlier = [before[tool_id] for tool_id in ids], Picks.load(read[picks_key], len(query))
    picks = earlier.after(query, overrode, borne_out(shown, scores, picked, query) if earlier.trust else 0)
    after = dict(zip(ids, after_pick(shown, scores, picked, query, picks), strict=True))
    if route.shown.best and rivals[report.tool_id] in route.shown.far and (picks.trust or overrode):
        best = after.get(route.shown.best, before[route.shown.best])
        instead = [*(other for other in best.instead if other != report.tool_id), report.tool_id]
        after[route.shown.best] = replace(best, instead=instead[-INSTEAD:])
    changes = {prefix + tool_id: new.dump() for tool_id, new in after.items() if new is not before[tool_id]}
    return changes if picks is earlier else {**changes, picks_key: picks.dump()}


def _rivals(report: ReportedCall, route: SavedRoute) -> dict[str, int]:
    """Return the places of the picked tool and those that it was chosen over. Empty if there was no free choice."""
    policy = POLICIES.get(route.policy)
    if report.outcome != "success" or not (route.shown and policy and policy.learns_picks):
        return {}
    ids = [*route.tools][: route.shown.free]
    rivals = {tool_id: place for place, tool_id in enumerate(ids) if place < SHOWN or tool_id == report.tool_id}
    return rivals if report.tool_id in rivals and len(rivals) > 1 else {}
