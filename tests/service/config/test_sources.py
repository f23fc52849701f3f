import pytest
import typer

from turnout.cli import app
from turnout.cli.options import options_of, setting_name
from turnout.config.settings import Settings
from turnout.config.sources import COMMAND_OPTIONS, load_settings
from turnout.errors import Invalid


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("port = " + "9" * 5000, id="decimal"),
        pytest.param("threads = 0x" + "f" * 5000, id="hexadecimal"),
        pytest.param("catalog = " + "[" * 5000 + "]" * 5000, id="lists"),
        pytest.param("systems.grid.state" + ".a" * 1000 + " = 1", id="dotted keys"),
    ],
)
def test_deep_nesting_or_a_huge_number_in_a_config_is_one_sentence(tmp_path, text):
    (tmp_path / "turnout.toml").write_text(text)
    with pytest.raises(Invalid, match=r"turnout\.toml is nested too deeply, or has a number of over 64 bits"):
        load_settings(tmp_path / "turnout.toml")


@pytest.mark.parametrize("state", ["9" * 5000, "9" * 30, "[" * 500 + "]" * 500], ids=["huge", "large", "deep"])
def test_and_in_a_variable(monkeypatch, state):
    monkeypatch.setenv("TURNOUT_SYSTEMS", f'{{"grid": {{"simulator": "anm6", "state": {state}}}}}')
    with pytest.raises(Invalid, match="TURNOUT_SYSTEMS is nested too deeply"):
        load_settings(None)


def test_a_config_file_may_hold_the_options_of_every_command_and_no_others():
    commands = typer.main.get_group(app).commands.values()
    options = {setting_name(option) for command in commands for option in options_of(command)}
    assert sorted(options - Settings.model_fields.keys() - {"dry_run", "role"}) == COMMAND_OPTIONS


@pytest.mark.parametrize("line", ["dry_run = true", "role = 'agent'"])
def test_an_option_that_reads_like_a_guard_of_the_server_is_refused_in_a_config_file(tmp_path, line):
    (tmp_path / "turnout.toml").write_text(line)
    with pytest.raises(Invalid, match="unknown key"):
        load_settings(tmp_path / "turnout.toml")
