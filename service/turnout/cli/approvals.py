"""`turnout approvals`"""

import asyncio
import json
import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from turnout.cli.options import AsJson, Config
from turnout.errors import Invalid

if TYPE_CHECKING:
    from turnout.config.settings import Settings

Shown = dict[str, Any]  # a decision, as the HTTP API gives it


class Verb(StrEnum):
    list = "list"
    show = "show"
    approve = "approve"
    deny = "deny"


def approvals(
    verb: Annotated[Verb, typer.Argument(help="What to do.")] = Verb.list,
    decision: Annotated[str | None, typer.Argument(help="A decision's id, or the start of one that waits.")] = None,
    note: Annotated[str | None, typer.Option(help="Goes with the answer, to the agent.")] = None,
    url: Annotated[str | None, typer.Option(help="The server.", show_default="this machine's")] = None,
    token: Annotated[
        str | None, typer.Option(help="An approver's or an operator's; or the key, from another machine.")
    ] = None,
    store: Annotated[
        str | None, typer.Option(help="Work on this store, with no server, as for a stdio gateway.")
    ] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """See the actions that wait for a person, and approve or deny them."""
    from turnout.config.sources import load_settings

    if (verb == Verb.list) != (decision is None):
        raise Invalid(f"{verb} takes {'no' if decision else 'a'} decision's id")
    settings = load_settings(config, ["store", "port", "approvals.expire_s"], store=store)
    shown = asyncio.run(_wherever(settings, url, token, verb, decision or "", note))
    if as_json:
        print(json.dumps({"approvals": shown} if verb == Verb.list else shown[0], indent=2))
    elif verb in (Verb.approve, Verb.deny):
        print(f"{shown[0]['decision_id']} is {shown[0]['approval']}.")
    elif shown:
        for each in shown:
            _print(each)
        print("Answer with: turnout approvals approve|deny ID [--note TEXT]")
    else:
        print("Nothing waits for approval.")


async def _wherever(
    settings: "Settings", url: str | None, token: str | None, verb: Verb, given: str, note: str | None
) -> list[Shown]:
    from turnout_client import TurnoutError, Unavailable

    if url is None and token is None and "store" in settings.model_fields_set:
        return await _in_store(settings, verb, given, note)
    try:
        return await _on_server(url or f"http://127.0.0.1:{settings.port}", token, verb, given, note)
    except (TurnoutError, ValueError) as error:
        unanswered = isinstance(error, Unavailable) and error.status is None
        if url or not unanswered or not Path(settings.store.removeprefix("sqlite:///")).is_file():
            raise Invalid(str(error)) from None
    print(f"No server answers on port {settings.port}, so this is the store at {settings.store}", file=sys.stderr)
    return await _in_store(settings, verb, given, note)


async def _on_server(url: str, token: str | None, verb: Verb, given: str, note: str | None) -> list[Shown]:
    from turnout.access.keys import key_for
    from turnout_client import AsyncClient

    if token is None or token == os.environ.get("TURNOUT_TOKEN"):  # which may be meant for another server
        token = key_for(url) or token
    async with AsyncClient(url, token) as client:
        found = await client.approvals()
        if verb != Verb.list:
            whole = _whole_id(given, [each.decision_id or "" for each in found])
            answering = verb != Verb.show
            found = [
                await (client.answer(whole, verb == Verb.approve, note=note) if answering else client.decision(whole))
            ]
    return [each.model_dump(mode="json", exclude_unset=True) for each in found]


async def _in_store(settings: "Settings", verb: Verb, given: str, note: str | None) -> list[Shown]:
    from turnout.admission.messages import reviewed_decision
    from turnout_bandit.stores.urls import store_at
    from turnout_gate import Gate

    file = settings.store.removeprefix("sqlite:///")
    if file != settings.store and not Path(file).expanduser().is_file():
        raise Invalid(f"there is no store at {file}")
    async with store_at(settings.store) as store:
        gate = Gate(store, approval_s=settings.approvals.expire_s)
        found = await gate.approvals.waiting()
        if verb != Verb.list:
            whole = _whole_id(given, [each.decision.decision_id for each in found])
            if verb != Verb.show:
                await gate.approvals.answer(whole, verb == Verb.approve, note=note)
            found = [await gate.decision(whole)]
    return [reviewed_decision(each) for each in found]


def _whole_id(given: str, waiting: list[str]) -> str:
    matches = [each for each in waiting if each.startswith(given.lower())] if len(given) >= 4 else []
    if len(matches) > 1:
        raise Invalid(f"{len(matches)} decisions start with {given}: give more of the id")
    return matches[0] if matches else given


def _print(decision: Shown) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from turnout.cli.terminal import plain

    def written(value: Any, indent: int | None = None) -> str:
        """Write JSON, and escape each character that wouldn't show. Only the indentation breaks a line."""
        text = json.dumps(value, ensure_ascii=False, indent=indent)
        return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)

    def print_arguments(lead: str, arguments: Any) -> None:
        """Print JSON, so that a line break shows: what follows an SQL comment must not look like part of it."""
        fits = len(f"{lead} {written(arguments)}") <= console.width
        first, *rest = written(arguments, None if fits else 2).split("\n")
        for line in (f"{lead} {first}", *rest):
            console.print(plain(line))

    console = Console(highlight=False, soft_wrap=True)
    state = decision["approval"] or decision["verdict"]
    until = f" until {decision['expires_at'][:19]}Z" if state in ("waiting", "approved") else ""
    asker = f", asked by {decision['owner']}" if decision["owner"] else ""
    asker += f" of the team {decision['team']}" if decision.get("team") else ""
    console.print(plain(f"{decision['decision_id']}  {decision['system']}{asker}, {state}{until}"), style="bold")
    print_arguments(decision["action"]["tool"], decision["action"]["arguments"])
    if decision["applied"] not in (None, decision["action"]):
        print_arguments("would run with", decision["applied"]["arguments"])
    console.print(plain(decision["reason"]))
    if decision["answered_by"] or decision["note"]:
        console.print(plain(f"answered by {decision['answered_by'] or 'someone'}: {decision['note'] or 'no note'}"))
    before, after = decision["before"] or {}, decision["after"] or {}
    for branch in before | after:
        if before.get(branch) != after.get(branch):
            console.print(plain(f"{branch}: {before.get(branch, 0):.12g} → {after.get(branch, 0):.12g}"))
    for part, sides in (decision["sample"] or {}).items():
        names = list(dict.fromkeys(name for rows in sides.values() for row in rows for name in row))
        table = Table(*(Column(plain(name), overflow="fold") for name in (part, *names)))
        for side, rows in sides.items():
            for row in rows:
                table.add_row(side, *(plain(written(row.get(name)).strip('"')) for name in names))
            table.add_section()
        console.print(table, soft_wrap=False)
    console.print()
