"""What an operator should do about a report's counts."""

from collections.abc import Iterator, Mapping

from turnout.catalog.tool import Tool
from turnout.routing.stand_ins.harm import destructiveness
from turnout.traffic.messages import Advice, Override, Report

_OF_A_KIND = 5
_QUOTED = 120  # characters


def advise(report: Report, tools: Mapping[str, Tool], *, has_feedback: bool) -> list[Advice]:
    """Give advice, starting with what touched the most requests."""
    advice = sorted(_about_requests(report, tools), key=lambda one: -one.count)
    if report.routes and not has_feedback:
        finding = f"{_counted(report.routes, 'route')} got no feedback, so nothing is learned."
        action = "Run each tool inside the client's call block, or POST its outcome to /feedback."
        advice.append(Advice(kind="no_feedback", count=report.routes, finding=finding, action=action))
    elif report.routes and report.unused:
        finding = f"{_counted(report.unused_count, 'tool')} had no call."
        action = "If agents need one of them, give it examples. Otherwise you can disable it."
        advice.append(Advice(kind="unused", count=report.unused_count, finding=finding, action=action))
    return advice


def _about_requests(report: Report, tools: Mapping[str, Tool]) -> Iterator[Advice]:
    for miss in report.misses[:_OF_A_KIND]:
        yield Advice(
            kind="miss",
            count=miss.count,
            finding=f"{_quoted(miss.query)} was asked {_times(miss.count)} and nothing fits.",
            action="Add a tool for it, or give it as an example to the tool that serves it.",
            example=miss.query,
        )
    if report.missed and not report.misses:
        finding = f"Nothing fits {_counted(report.missed, 'request')}."
        action = "Their text is shown only with record_queries = true, to a token for all sources."
        yield Advice(kind="miss", count=report.missed, finding=finding, action=action)
    for pair in report.overrides[:_OF_A_KIND]:
        yield _about_override(pair, tools)
    for tool in report.failing[:_OF_A_KIND]:
        finding = f"{tool.id} failed {tool.failures:,} of {_counted(tool.calls, 'call')}."
        action = "Check its server, or disable it."
        yield Advice(kind="failing", count=tool.failures, finding=finding, action=action, tool=tool.id)


def _about_override(pair: Override, tools: Mapping[str, Tool]) -> Advice:
    finding = f"{pair.first} came first and {pair.picked} was picked, {_times(pair.count)}."
    harm = [destructiveness(tools[tool_id]) if tool_id in tools else 0 for tool_id in (pair.first, pair.picked)]
    if harm[0] < harm[1]:  # an example would do what picks may not
        action = f"{pair.picked} is destructive, so picks never put it first. Check that agents meant to run it."
        return Advice(kind="override", count=pair.count, finding=finding, action=action, tool=pair.picked)
    example = f"the example {_quoted(pair.example)}" if pair.example else "examples"
    action = f"Give {pair.picked} {example}, or say in their descriptions what sets them apart."
    return Advice(
        kind="override", count=pair.count, finding=finding, action=action, tool=pair.picked, example=pair.example
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


def _quoted(query: str) -> str:
    query = " ".join(query.split())
    return f'"{query if len(query) <= _QUOTED else query[: _QUOTED - 1] + "…"}"'
