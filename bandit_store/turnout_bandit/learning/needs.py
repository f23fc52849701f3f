"""The tools that a request is for, and which others may take their place. No I/O."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

CONSIDERED = 20  # available tools, from the best down, among which a stand-in is looked for


def _any_tool(other: str, wanted: str) -> bool:
    return True


class Needs(NamedTuple):
    """What a request needs. The bandit doesn't know what tools do, so its caller says which may stand in."""

    wanted: int = 1  # how many of the best matches the request is for: one for each step of a task
    withdrawn: Collection[str] = ()  # candidates that are ranked and never listed, as a disabled tool is
    stands_in: Callable[[str, str], bool] = _any_tool  # whether the first id may take the second's place

    def stand_in(self, wanted: str, available: Sequence[str]) -> str | None:
        """Return the best of the available tools that may take the wanted one's place."""
        return next((other for other in available[:CONSIDERED] if self.stands_in(other, wanted)), None)


class Missing(NamedTuple):
    """A wanted tool that a ranking can't offer."""

    id: str
    stand_in: str | None
    retry_after_s: float | None  # None: it is withdrawn


ANY_TOOL = Needs()
