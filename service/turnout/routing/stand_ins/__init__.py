"""Whether one tool may be selected in place of another that is out of use.

An encoder can't tell: to it, "lock the account" is nearer to "unlock the account" than to most ways of saying the
same. So this reads each tool's verb and object, and says no wherever they leave a doubt. `make bench-stand_ins`
measures it.
"""

from turnout.catalog.tool import Tool
from turnout.routing.stand_ins.harm import is_more_dangerous
from turnout.routing.stand_ins.jobs import same_job

__all__ = ["stands_in"]


def stands_in(other: Tool, wanted: Tool) -> bool:
    """Whether `other` does the job of `wanted`, and is no more dangerous."""
    return other.kind == wanted.kind and same_job(other, wanted) and not is_more_dangerous(other, wanted)
