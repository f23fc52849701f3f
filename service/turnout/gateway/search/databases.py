"""Leads a request to a database's tools.

SQL can answer or change whatever the tables hold, so no description of those tools resembles most of their requests. A
search by meaning would say that no tool serves "cancel the order", with a table of orders at hand.
"""

from collections.abc import Callable, Collection, Iterable

from turnout.gateway.providers.database import DatabaseServer
from turnout.gateway.providers.database_tools import DESCRIBE, EXECUTE, QUERY
from turnout.gateway.providers.provider import Provider
from turnout_encoders.search.terms import terms

_MOST_OFFERED = 2  # databases whose tools are added to a search's own
_MOST_NAMED = 5  # in a note


class DatabaseLeads:
    """The databases that one request may be about, among the providers that it searches."""

    def __init__(self, request: Iterable[str], searched: Collection[Provider], may_run: Callable[[str], bool]) -> None:
        self._may_run = may_run
        databases = [one for one in searched if isinstance(one, DatabaseServer) and self._tools_of(one.name)]
        words = _stems(request) if databases else set()
        shared = {one.name: len(words & _stems(one.tables)) for one in databases}
        self.names = sorted(shared, key=shared.__getitem__, reverse=True)
        # Those that it is likely about: it names one of their tables, or there is nothing else to search.
        named = [name for name in self.names if shared[name]]
        self.likely = (named or (self.names if len(databases) == len(searched) else []))[:_MOST_OFFERED]

    @property
    def tool_ids(self) -> list[str]:
        return [id for name in self.likely for id in self._tools_of(name)]

    def note(self) -> str:
        ways = [f"{name} ({', '.join(self._tools_of(name))})" for name in self.likely or self.names[:_MOST_NAMED]]
        return f"If this is about the data in a database, read its schema and do it in SQL: {'; '.join(ways)}."

    def _tools_of(self, database: str) -> list[str]:
        return [id for tool in (DESCRIBE, QUERY, EXECUTE) if self._may_run(id := f"{database}/{tool}")]


def _stems(texts: Iterable[str]) -> set[int]:
    return set(terms(*texts).tolist()) - {0}
