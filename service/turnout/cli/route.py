"""`turnout route`"""

import asyncio
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Annotated

import typer

from turnout.cli.options import AsJson, Config, Model, ToolModel
from turnout.errors import Invalid, describe

if TYPE_CHECKING:
    from turnout.routing.messages import RoutedTool

_MEANINGS = {
    "good": "the first tool is very likely right",
    "weak": "look at them all",
    "none": "probably no tool serves this",
}


def route(
    query: Annotated[str, typer.Argument(help="What the agent wants done.")],
    catalog: Annotated[list[Path], typer.Option(help="A file of tools. May be repeated.")],
    context: Annotated[list[str] | None, typer.Option(help="An earlier turn. Repeat it, oldest first.")] = None,
    step: Annotated[list[str] | None, typer.Option(help="A part of the task. May be repeated.")] = None,
    k: Annotated[int, typer.Option("-k", help="How many tools to list.")] = 5,
    model: Model = None,
    tool_model: ToolModel = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Route one query, with no server and nothing learned."""
    from pydantic import ValidationError

    from turnout.catalog.importers.formats import read_catalogs
    from turnout.config.sources import OFFLINE, load_settings
    from turnout.progress import progress
    from turnout.routing.messages import RouteReply, RouteRequest
    from turnout.runtime import offline_router

    earlier = [{"role": "user", "content": turn} for turn in context or ()]
    try:
        request = RouteRequest.model_validate({"query": query, "k": k, "context": earlier, "steps": step or []})
    except ValidationError as error:
        raise Invalid(describe(error.errors())) from None
    settings = load_settings(config, OFFLINE, model=model, tool_model=tool_model, store="sqlite:///:memory:")
    catalogs = read_catalogs(catalog)

    async def ask() -> RouteReply:
        async with offline_router(settings) as router:
            with progress("Indexing tools") as advance:
                await router.catalogs.change(catalogs, advance)
            return await router.route(request)

    reply = asyncio.run(ask())
    if as_json:
        print(reply.model_dump_json(indent=2))
    else:
        _print_table(reply.tools)
        print(f"match: {reply.match} ({_MEANINGS[reply.match]})")


def _print_table(tools: "list[RoutedTool]") -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from turnout.cli.terminal import plain

    table = Table(Column("tool", overflow="fold"), "score", "relevance", "description", box=None, pad_edge=False)
    for tool in tools:
        summary = shorten(tool.description, 120, placeholder="...")
        table.add_row(plain(tool.id), f"{tool.score:.3f}", f"{tool.relevance:.3f}", plain(summary))
    Console().print(table if tools else "No tools.")
