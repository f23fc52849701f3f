"""The TypeScript client, as a user installs it, against the real server. Its own tests are in typescript/."""

import json
import os
import re
import runpy
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.machine import ROOT, missing, program
from tests.support.server import Server
from turnout.demo import systems

PACKAGE = ROOT / "client/typescript"


def run(*command, cwd, env=None):
    result = subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def modules():
    program("npm")
    if int(run(program("node"), "--version", cwd=ROOT)[1:].partition(".")[0]) < 20:
        missing("Node 20 or later is not installed")
    if not (PACKAGE / "node_modules/installed").exists():
        missing("the TypeScript compiler is not installed: run `make client-modules`")
    return PACKAGE / "node_modules"


@pytest.fixture(scope="module")
def project(modules, tmp_path_factory):
    """A user's project, into which npm has packed and installed the client from a clean copy."""
    folder = tmp_path_factory.mktemp("typescript")
    clone = shutil.copytree(PACKAGE, folder / "clone", ignore=shutil.ignore_patterns("node_modules", "dist"))
    (clone / "node_modules").symlink_to(modules)
    project = shutil.copytree(ROOT / "tests/client/typescript", folder / "project")
    (project / "package.json").write_text("{}")
    run("npm", "install", "--install-links", "--offline", "--no-audit", clone, cwd=project)
    return project


@pytest.fixture
def env(client_server):
    state = json.dumps(systems()["grid"].state)
    return {
        "TURNOUT_URL": client_server.url,
        "TURNOUT_TOKEN": client_server.tokens["operator"],
        "GRID_STATE": state,
        "AGENT_TOKEN": client_server.tokens["agent"],
    }


def test_the_types_are_those_of_the_servers_document(modules, client_server):
    script = runpy.run_path(str(PACKAGE / "write_types.py"))
    served = script["types_of"](client_server.http.get("/openapi.json").json())
    same = script["TYPES"].read_text(encoding="utf-8") == served
    assert same, "the HTTP API has changed: run `make client-types`"


def test_it_brings_no_other_package_and_names_no_registry(project):
    assert [path.name for path in (project / "node_modules").glob("[!.]*")] == ["turnout-client"]
    assert '"resolved"' not in (PACKAGE / "package-lock.json").read_text()


@pytest.mark.parametrize(
    "tests", ["calls.mjs", "gating.mjs", "approvals.mjs", "exchange.mjs", "traffic.mjs", "integers.mjs"]
)
def test_from_javascript(project, env, tests):
    assert re.search(r"^# pass [1-9]", run("node", "--test-reporter=tap", tests, cwd=project, env=env), re.MULTILINE)


def test_without_tokens_the_approvers_key_answers(project, tmp_path):
    with closing(sqlite3.connect(tmp_path / "till.db")) as database:
        database.executescript("create table drawers (cash); insert into drawers values (1), (2)")
    with Server(config=f'[databases.till]\nurl = "sqlite:///{tmp_path}/till.db"\napprove_above = 1') as server:
        env = {"TURNOUT_URL": server.url, "KEY": server.key}
        assert "# pass 1" in run("node", "--test-reporter=tap", "key.mjs", cwd=project, env=env)


def test_the_manuals_example_compiles_and_runs(project, modules, env, client_server):
    [example] = re.findall(r"```ts\n(.*?)```", (ROOT / "docs/typescript.md").read_text(), re.DOTALL)
    (project / "example.mts").write_text(example)
    strictly = ["--strict", "--module", "nodenext", "--target", "es2022", "--skipDefaultLibCheck"]
    run(modules / ".bin/tsc", *strictly, "example.mts", "typed.mts", cwd=project)
    client_server.http.put("/systems/grid", json={"simulator": "anm6", "state": systems()["grid"].state})
    try:
        selected, reason = run("node", "example.mjs", cwd=project, env=env).splitlines()
    finally:
        client_server.http.delete("/systems/grid")
        client_server.http.delete("/catalogs/billing")
    assert selected == "billing/refund_order"
    assert "line:" in reason
