"""`turnout serve`"""

from pathlib import Path
from typing import Annotated

import typer

from service.cli.options import (
    AllowAnonymous,
    Config,
    Cooldown,
    EncoderAddress,
    Host,
    Model,
    PolicyName,
    StoreUrl,
    ToolModel,
    load_settings,
    read_catalogs,
)


def serve(
    catalog: Annotated[
        list[Path] | None, typer.Option(help="A file of tools, stored under its stem. May be repeated.")
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Add a demo catalog and grid. Without --store, nothing is kept.")
    ] = False,
    host: Host = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on.", show_default="8700")] = None,
    store: StoreUrl = None,
    model: Model = None,
    tool_model: ToolModel = None,
    policy: PolicyName = None,
    cooldown_s: Cooldown = None,
    workers: Annotated[int | None, typer.Option(help="API processes.", show_default="1")] = None,
    encoder: EncoderAddress = None,
    allow_anonymous: AllowAnonymous = False,
    config: Config = None,
) -> None:
    """Serve the HTTP API and the console."""
    from tempfile import TemporaryDirectory

    from service.demo import CATALOG, systems
    from service.http.server import run

    flags = {
        "host": host,
        "port": port,
        "store": store,
        "model": model,
        "tool_model": tool_model,
        "policy": policy,
        "cooldown_s": cooldown_s,
        "workers": workers,
        "encoder": encoder,
        "allow_anonymous": allow_anonymous,
    }
    files = ([CATALOG] if demo else []) + (catalog or [])
    with TemporaryDirectory(prefix="turnout-") as scratch:
        if demo and store is None:
            flags["store"] = f"sqlite:///{scratch}/demo.db"
        settings = load_settings(config, **flags)
        if demo:
            settings.systems = systems() | settings.systems
        run(settings, lambda: read_catalogs(files), Path(scratch))
