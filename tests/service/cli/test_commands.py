import json
import os
import socket
import subprocess
import sys

import pytest

from tests.support.machine import ROOT, free_port
from tests.support.server import TURNOUT, lines, turnout
from turnout.demo import CATALOG
from turnout.routing.messages import RouteReply


def sentence(result):
    """What a command that must fail says: one line."""
    assert result.returncode == 1, result.stderr
    [line] = result.stderr.splitlines()
    assert line.startswith("turnout: ")
    return line


def serve(*arguments, **options):
    return turnout("serve", "--port", free_port(), *arguments, **options)


def test_route_prints_the_reply():
    reply = RouteReply.model_validate_json(turnout("route", "text Ann", "--catalog", CATALOG, "-k", 2, "--json").stdout)
    assert len(reply.tools) == 2


def test_route_takes_context_and_steps_and_says_how_sure_it_is(tmp_path):
    names = "get_weather", "send_email", "resize_image"
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"name": name}) for name in names))

    def route(*arguments):
        return turnout("route", *arguments, "--catalog", tmp_path / "a.jsonl").stdout

    assert "a/resize_image" in route("yes", "--context", "shrink this picture", "--context", "To half?", "-k", 1)
    table = route("get the weather", "--step", "send an email", "--step", "resize an image", "-k", 2)
    assert "a/get_weather" not in table
    assert table.splitlines()[-1].startswith("match: good")


def test_a_description_stays_text_in_the_table(tmp_path):
    (tmp_path / "a.jsonl").write_text(lines({"name": "paint", "description": "[/red] \x1b[2J wall"}))
    table = turnout("route", "paint", "--catalog", tmp_path / "a.jsonl").stdout
    assert "a/paint" in table
    assert "[/red]" in table
    assert "\x1b" not in table


def test_a_flag_beats_a_variable_which_beats_the_config(tmp_path):
    config = tmp_path / "turnout.toml"
    config.write_text(f'\ufeffcatalog = "{CATALOG}"\r\nk = 1\r\njson = true\r\nCooldown-S = 3\r\n')

    def count(*arguments, **env):
        return len(json.loads(turnout("route", "pay", *arguments, env=env).stdout)["tools"])

    assert count("--config", config) == 1
    assert count(TURNOUT_CONFIG=str(config), TURNOUT_K="2") == 2
    assert count("--config", config, "-k", 3, TURNOUT_K="2") == 3


def test_an_operators_weight_decides_between_equal_providers(tmp_path):
    twins = ({"name": "send_fax", "description": "Send a fax.", "source": source} for source in "ab")
    (tmp_path / "fax.jsonl").write_text(lines(*twins))
    env = {"TURNOUT_SOURCE_WEIGHTS": '{"b": 1.0}'}
    reply = json.loads(turnout("route", "fax it", "--catalog", tmp_path / "fax.jsonl", "--json", env=env).stdout)
    assert reply["selected"] == "b/send_fax"


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ("prot = 1", "did you mean port?"),
        ("port = ", "not valid TOML"),
        ("policy = 'best'", "policy"),
        ("[[tokens]]\ntoken = 'hunter2'\nrole = 'agent'", "tokens.0.token"),
    ],
)
def test_a_bad_config_names_the_key(tmp_path, config, named):
    (tmp_path / "turnout.toml").write_text(config)
    line = sentence(serve("--config", tmp_path / "turnout.toml"))
    assert named in line
    assert "hunter2" not in line


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in sentence(turnout("serve", "--port", taken.getsockname()[1]))


def test_an_unreachable_redis():
    line = sentence(serve("--store", f"redis://:hunter2@127.0.0.1:{free_port()}"))
    assert "Redis" in line
    assert "hunter2" not in line


def test_a_model_that_cannot_be_downloaded():
    assert "no/model" in sentence(serve("--model", "no/model", env={"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}))


def test_a_bad_catalog_file(tmp_path):
    assert "can't read" in sentence(turnout("route", "a", "--catalog", tmp_path / "none.jsonl"))
    (tmp_path / "bad.jsonl").write_text('{"name": "a"}\n{"description": "b"}\n')
    line = sentence(serve("--catalog", tmp_path / "bad.jsonl"))
    assert "bad.jsonl" in line
    assert "line 2" in line


def test_serving_beyond_loopback_needs_tokens():
    assert "--allow-anonymous" in sentence(serve("--host", "0.0.0.0"))


@pytest.mark.parametrize(
    ("module", "unwanted"), [("turnout.cli", {"numpy", "fastapi"}), ("turnout.http.worker", {"faiss", "onnxruntime"})]
)
def test_nothing_heavy_is_imported_before_it_is_needed(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert not (unwanted | {"torch", "matplotlib", "mcp"}) & set(loaded.split())


def test_a_pipe_gets_utf_8_whatever_the_systems_code_page(tmp_path):
    catalog = tmp_path / "tools.jsonl"
    catalog.write_text(json.dumps({"name": "weather", "description": "The weather in 東京"}))
    command = [*TURNOUT, "route", "weather", "--catalog", catalog, "--json"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert RouteReply.model_validate_json(printed).tools[0].description == "The weather in 東京"
