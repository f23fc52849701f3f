"""Options that several commands share, and the way that every option gets a variable and a config key."""

from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup, TyperOption

from service.errors import Invalid, Problem

if TYPE_CHECKING:
    from service.catalog.tool import Tool
    from service.settings import Settings


def setting_name(option: TyperOption) -> str:
    return max(option.opts, key=len).lstrip("-").replace("-", "_")


def options_of(command: Any) -> list[TyperOption]:
    return [parameter for parameter in command.params if isinstance(parameter, TyperOption)]


def _take_defaults(context: typer.Context, path: Path | None) -> Path | None:
    """Make the config file's keys the defaults of this command's options."""
    if path is None:
        return None
    from service.settings import Settings, read_config

    config = read_config(path)
    program = context.find_root().command
    assert isinstance(program, TyperGroup)
    known = {setting_name(option) for command in program.commands.values() for option in options_of(command)}
    known |= Settings.model_fields.keys()
    for key in sorted(config.keys() - known):
        hint = "".join(f" (did you mean {match}?)" for match in get_close_matches(key, known, 1))
        raise Invalid(f"the config file {path} has an unknown key, {key}{hint}")

    context.default_map = {}
    for option in options_of(context.command):
        if (key := setting_name(option)) in config:
            values = config[key] if isinstance(config[key], list) else [config[key]]
            if len(values) != 1 and not option.multiple:
                raise Invalid(f"this command takes one {key}, and {path} gives {len(values)}")
            context.default_map[option.name] = values if option.multiple else values[0]
    return path


Config = Annotated[
    Path | None, typer.Option("--config", help="A TOML file of settings.", is_eager=True, callback=_take_defaults)
]
Host = Annotated[str | None, typer.Option("--host", help="The address to listen on.", show_default="127.0.0.1")]
StoreUrl = Annotated[
    str | None,
    typer.Option("--store", help="sqlite:///file or redis://...", show_default="SQLite, in your data folder"),
]
Model = Annotated[
    str | None,
    typer.Option("--model", help="A sentence-transformers folder, or id@commit.", show_default="all-MiniLM-L6-v2"),
]
ToolModel = Annotated[str | None, typer.Option("--tool-model", help="Another model for the tools' side.")]
PolicyName = Annotated[str | None, typer.Option("--policy", help="stable, paper or static.", show_default="stable")]
Cooldown = Annotated[
    float | None, typer.Option("--cooldown-s", help="How long a failing tool is first held back.", show_default="30")
]
EncoderAddress = Annotated[
    str | None, typer.Option("--encoder", help="The address of a running `turnout encoder`, instead of starting one.")
]
AllowAnonymous = Annotated[bool, typer.Option("--allow-anonymous", help="Serve beyond loopback without tokens.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def load_settings(config: Path | None, **flags: Any) -> "Settings":
    """A flag that is None was not given."""
    from service.settings import build_settings, read_config

    given = {name: value for name, value in flags.items() if value is not None}
    return build_settings(read_config(config) if config else {}, given)


def read_catalogs(paths: list[Path]) -> "dict[str, list[Tool]]":
    """Each file's tools, under the file's stem."""
    from service.catalog.formats import read_catalog

    catalogs = {}
    for path in paths:
        if path.stem in catalogs:
            raise Invalid(f"two files would both be the catalog {path.stem}: rename {path}")
        try:
            catalogs[path.stem] = read_catalog(path.expanduser().read_bytes(), path.stem)
        except OSError as error:
            raise Invalid(f"can't read the catalog {path}: {error.strerror}") from None
        except Problem as error:
            raise Invalid(f"{path}: {error}") from None
    return catalogs
