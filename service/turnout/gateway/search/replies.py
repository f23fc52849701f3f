"""Words a search's reply for the agent, and finds the server or tool that an inexact name means."""

import difflib
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from turnout.errors import NotFound
from turnout.gateway.offers.toolbox import Offer, Toolbox
from turnout.gateway.providers.provider import Provider
from turnout.gateway.servers.permissions import letters
from turnout.routing.messages import RouteReply

_NEAREST = 5


def search_reply(
    route: RouteReply | None, toolbox: Toolbox, providers: Mapping[str, Provider], unindexed: Collection[str]
) -> dict[str, Any]:
    """Word a route for the agent. There is no route when every server that it asked for is down.

    `providers` are those that the agent may use. `unindexed` are the servers that are up, and not yet in the index.
    """
    found = [tool for tool in route.tools if tool.id in toolbox.offers] if route else []
    offers = [toolbox.offers[tool.id] for tool in found]
    entries = [_entry(offer, tool.description) for offer, tool in zip(offers, found, strict=True)]
    reply: dict[str, Any] = {"match": route.match if route and offers else "none", "tools": entries}
    if guides := {offer.provider.name: offer.instructions for offer in offers if offer.instructions}:
        reply["instructions"] = guides
    if route and route.unavailable:
        reply["unavailable"] = [held.model_dump() for held in route.unavailable]
    # The agent should know when the tool that it wants may exist, but is out of reach.
    if down := {name: provider.problem for name, provider in providers.items() if provider.problem}:
        reply["servers_down"] = down
    if reply["match"] == "none":
        counts = Counter(offer.provider.name for offer in toolbox.offers.values())
        reply["servers"] = {name: counts[name] for name in providers}
        reply["note"] = "Probably no tool serves this. Try other words or one of these servers, or tell the user so."
    if route and route.note and route.match != "none":
        reply["note"] = route.note
    found_on = sorted({offer.provider.name for offer in offers})
    if changed := {name: note for name in found_on if (note := toolbox.unaccepted_note(name))}:
        reply["servers_changed"] = changed
    if unindexed and any(offer.provider.name in unindexed for offer in toolbox.offers.values()):
        reply["note"] = f"Some tools are still being indexed. Search again soon. {reply.get('note', '')}".strip()
    return reply


def _entry(offer: Offer, description: str) -> dict[str, Any]:
    """Describe one tool. `description` comes from the route, and so is the operator's if there is a note."""
    tool = offer.tool
    schema = {key: value for key, value in (tool.input_schema or {}).items() if key != "$schema"}
    entry: dict[str, Any] = {"id": tool.id, "description": description, "input_schema": schema}
    if tool.read_only:
        entry["read_only"] = True
    if tool.annotations:
        entry["annotations"] = tool.annotations
    return entry


def server_named(written: str, names: Collection[str]) -> str:
    """Find the server that an agent means, whatever the letter case. An exact match wins."""
    if written in names:
        return written
    for name in names:
        if name.casefold() == written.strip().casefold():
            return name
    raise NotFound(f"There is no server {written[:200]!r}. There are: {', '.join(names)}")


def nearest(name: str, ids: Collection[str]) -> list[str]:
    """Find the ids that a name may mean: it may lack its server, have the wrong one or other separators, or a typo."""
    by_form: dict[str, list[str]] = {}
    for id in ids:
        for form in {letters(id), letters(id.partition("/")[2])}:
            by_form.setdefault(form, []).append(id)
    whole, own = letters(name[:200]), letters(name[:200].rpartition("/")[2])
    forms = [form for form in (whole, own) if form in by_form]
    forms = forms or [form for one in (whole, own) for form in difflib.get_close_matches(one, by_form, _NEAREST, 0.7)]
    return list(dict.fromkeys(id for form in forms for id in by_form[form]))[:_NEAREST]
