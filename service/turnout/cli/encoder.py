"""`turnout encoder` and `turnout fetch`"""

from typing import Annotated

import typer

from turnout.cli.options import Config, Model, ToolModel, offline_settings


def encoder(
    listen: Annotated[
        str, typer.Option(help="tcp://host:port or unix:///path. Beyond loopback it needs TURNOUT_ENCODER_TOKEN.")
    ] = "tcp://127.0.0.1:8701",
    model: Model = None,
    tool_model: ToolModel = None,
    config: Config = None,
) -> None:
    """Run the encoder process alone, for servers started with --encoder."""
    from turnout.config.sources import OFFLINE, load_settings
    from turnout.observability.logs import configure_logs
    from turnout_encoders.process import serve

    settings = load_settings(config, [*OFFLINE - {"store"}, "encoder_token"], model=model, tool_model=tool_model)
    configure_logs(settings.log_level)
    serve(settings.encoder_config(), listen, settings.encoder_secret())


def fetch(context: typer.Context, model: Model = None, tool_model: ToolModel = None, config: Config = None) -> None:
    """Download and compile the models now, the one for other languages too, so that serving needs no network."""
    from turnout_encoders import fetch_models

    for name in fetch_models(offline_settings(context).encoder_config()):
        print(f"{name} is ready.")
