"""`turnout gateway`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from turnout.cli import options


class Transport(StrEnum):
    stdio = "stdio"
    http = "http"


def gateway(
    context: typer.Context,
    servers: Annotated[Path | None, typer.Option(help="The mcpServers file of a desktop or editor client.")] = None,
    transport: Annotated[
        Transport | None,
        typer.Option(
            help="How agents connect.", case_sensitive=False, show_default="stdio; http with --host or --port"
        ),
    ] = None,
    host: options.Host = None,
    port: Annotated[int, typer.Option(help="The port to listen on.")] = 8702,
    store: options.StoreUrl = None,
    model: options.Model = None,
    tool_model: options.ToolModel = None,
    policy: options.PolicyName = None,
    cooldown_s: options.Cooldown = None,
    encoder: options.EncoderAddress = None,
    allow_anonymous: options.AllowAnonymous = False,
    config: options.Config = None,
) -> None:
    """Be one MCP server in front of many: search their tools, call them, and learn from each outcome."""
    from turnout.gateway.servers import read_servers
    from turnout.http.origins import listen
    from turnout.observability.logs import configure_logs

    settings = options.settings_of(context)
    configure_logs(settings.log_level)
    listed = read_servers(servers.expanduser()) if servers else []
    # A host or port from the config file or a variable may be meant for `turnout serve`.
    typed = any(getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE" for name in ("host", "port"))
    listener = listen(settings) if transport is Transport.http or (transport is None and typed) else None

    from turnout.gateway.mcp.serving import serve

    serve(settings, listed, listener)
