"""What one outcome changes, from the records as they were read to the records to write. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import orjson

from turnout_bandit.learning import availability, records
from turnout_bandit.learning.availability import FAILURES, NEVER, Outcome, SourceState, ToolState
from turnout_bandit.learning.memory import load_memory
from turnout_bandit.learning.policies import POLICIES, Lesson
from turnout_bandit.learning.routes import SavedRoute
from turnout_bandit.learning.rules import Rules
from turnout_bandit.learning.simhash import simhash

Values = Mapping[str, bytes | None]
Cause = Literal["failures", "rate_limit", "incident", "suspicion"]

WORKS_FOR_MEMORY = 10  # successes in the moving average of a tool's queries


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

    def arm_keys(self, space: str) -> tuple[str, str]:
        return records.ARM + space + self.tool_id, records.WORKS_FOR + space + self.tool_id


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

    arm_key, works_key = report.arm_keys(route.space)
    query, tool, arm = route.query, records.load_tool(read[records.TOOL + report.tool_id]), None
    if stored := read[arm_key]:
        arm = records.load_arms([stored], len(query))[0].copy()
        if tool.taught_at > NEVER:
            arm[0] *= policy.fading(now - tool.taught_at)
    _source, prior = route.tools[report.tool_id]
    works_for = np.frombuffer(mean, "<f2").astype(np.float32) if (mean := read[works_key]) else np.zeros_like(query)
    arm = policy.update(arm, Lesson(query, outcome, prior, works_for, failing=tool.run > 0))
    if arm is None:
        return {}
    changes = {arm_key: records.dump_arm(arm)}
    if outcome == "success":
        changes[works_key] = (works_for + (query - works_for) / WORKS_FOR_MEMORY).astype("<f2").tobytes()
    return changes


def memory_keys(route: SavedRoute) -> list[str]:
    """List the record that remembers the route, if one does."""
    policy = POLICIES.get(route.policy)
    if policy and policy.learns_picks and route.shown and route.shown.free:
        return [records.MEMORY + route.space + route.shown.best]
    return []


def memory_changes(route_id: str, before: SavedRoute, after: SavedRoute, read: Values) -> Values:
    """Return the best match's new memory, if a report has changed which tools ran for the route."""
    if not (after.shown and (keys := memory_keys(after))) or (ran := after.lesson()) == before.lesson():
        return {}
    [key], calls = keys, len(after.joined) + sum(map(len, after.calls.values()))
    return {key: load_memory(read[key]).with_route(route_id, calls, simhash(after.query), ran, after.shown.best).dump()}
