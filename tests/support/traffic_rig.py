"""Traffic written straight to a store, at any time of the test's choosing."""

import hashlib
import time

from turnout.access.caller import Caller
from turnout.catalog.snapshot import Snapshot
from turnout.traffic.table import OUTCOME, ROUTE, Row
from turnout.traffic.window import Window


def served(number, at=None, *, query="", first="a", picked="a", team="", kind=ROUTE, ms=10.0):
    """A route, and its pick."""
    at, route_id = at or time.time(), hashlib.md5(str(number).encode()).hexdigest()
    return [
        Row(at, kind, team, route_id, first, query),
        Row(at, OUTCOME, team, route_id, picked, outcome="success", ms=ms, first=first),
    ]


async def window(store, since=None, team=None):
    return await Window.read(store, Snapshot(), Caller(team=team), since)
