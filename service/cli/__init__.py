"""The `turnout` command. Commands import what is heavy only when they run."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer
from typer.core import TyperGroup

from service.cli.backup import export, import_
from service.cli.check_simulator import check_simulator
from service.cli.encoder import encoder
from service.cli.evaluate import evaluate
from service.cli.gateway import gateway
from service.cli.options import options_of, setting_name
from service.cli.replay import replay
from service.cli.route import route
from service.cli.serve import serve
from service.cli.train import train
from service.errors import Problem

app = typer.Typer(add_completion=False, no_args_is_help=True)
app.command()(serve)
app.command()(route)
app.command()(gateway)
app.command("eval")(evaluate)
app.command()(train)
app.command()(replay)
app.command()(check_simulator)
app.command()(export)
app.command("import")(import_)
app.command()(encoder)


def _print_version(wanted: bool) -> None:
    if wanted:
        print("turnout", version("turnout"))
        raise typer.Exit


@app.callback()
def _turnout(
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Routes an AI agent to the tools that work, and admits only the actions that are safe.

    Each option is also a TURNOUT_<NAME> variable, and a key of the TOML file given by --config.
    """


def main() -> None:
    program = typer.main.get_command(app)
    assert isinstance(program, TyperGroup)
    for command in program.commands.values():
        for option in options_of(command):
            option.envvar = f"TURNOUT_{setting_name(option).upper()}"
            option.show_envvar = False
    try:
        program(prog_name="turnout")
    except Exception as error:
        from bandit_store.store import StoreError
        from encoders.types import EncoderError
        from gate import GateError

        if not isinstance(error, Problem | EncoderError | StoreError | GateError):
            raise
        sys.exit(f"turnout: {error}")
