"""How much harm a tool can do, by its marks and by its own words."""

from turnout.catalog.importers.entries import folded
from turnout.catalog.tool import Tool
from turnout.routing.stand_ins.jobs import MAX_TEXT
from turnout.routing.stand_ins.words import split

_READS, _WRITES, _DESTROYS = range(3)
# The beginnings of the words that warn of each kind of harm.
_WARNINGS = {
    "deletes": ("delet", "remov", "eras"),
    "destroys": ("destr", "purg", "wipe", "wiping", "drop", "terminat", "kill", "truncat", "prun", "discard"),
    "overwrites": ("overwrit", "replac"),
    "for good": ("permanent", "irrevers", "irrevoc", "unrecover", "undone", "forever"),
    "by force": ("force", "forci"),
    "spreads": ("recursiv", "cascad", "bulk"),
}


def is_more_dangerous(other: Tool, wanted: Tool) -> bool:
    """Whether `other` is marked as worse than `wanted`, or warns of a harm that `wanted` doesn't."""
    if _marked(other) == _READS:
        return False
    return _marked(other) > _marked(wanted) or not _warnings(other) <= _warnings(wanted)


def destructiveness(tool: Tool) -> int:
    """Return 2 for an HTTP DELETE, 1 for another tool with `destructiveHint`, and 0 for the rest.

    The two differ since the gateway gives that hint to every operation that writes.
    """
    if not tool.annotations:
        return 0
    if (http := tool.http) and http["method"].upper() == "DELETE":
        return 2
    return int(folded(tool.annotations).get("destructivehint") is True)


def _marked(tool: Tool) -> int:
    """Grade a tool by its marks. One with no marks may write."""
    if destructiveness(tool):
        return _DESTROYS
    return _READS if tool.read_only else _WRITES


def _warnings(tool: Tool) -> set[str]:
    words = split(f"{tool.name} {tool.description[:MAX_TEXT]}")
    return {harm for harm, starts in _WARNINGS.items() if any(word.startswith(starts) for word in words)}
