"""What a token is, and which tools it sees."""

from typing import Literal

from turnout_client.exchange import Channel, Flow, exchange
from turnout_client.replies import Reply, Tool
from turnout_client.traffic import _asking


class Identity(Reply):
    """Who the server takes the caller for. `teams` is None unless the caller may name any."""

    role: str
    name: str | None
    team: str | None
    teams: list[str] | None
    server: str


class ToolPage(Reply):
    """Some of the `matching` tools, out of a `total`. Pass `next_cursor` for the rest."""

    tools: list[Tool]
    next_cursor: str | None
    matching: int
    total: int


def me(channel: Channel) -> Flow[Identity]:
    """The token's role, name and team."""
    return exchange(channel, "GET", "/me", None, Identity, idempotent=True)


def tools(
    channel: Channel,
    search: str = "",
    *,
    state: Literal["failing", "disabled"] | None = None,
    limit: int = 100,
    cursor: str | None = None,
    team: str | None = None,
) -> Flow[ToolPage]:
    """A page of the tools that have each word of `search` in their id, name or description."""
    path = _asking("/tools", search=search, state=state, limit=limit, cursor=cursor, team=team)
    return exchange(channel, "GET", path, None, ToolPage, idempotent=True)
