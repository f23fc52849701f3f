"""The library, the stdio gateway and a single-process server work with the POSIX-only modules and calls taken away."""

import json
import os
import re
import subprocess
import sys

import psutil
import pytest
from mcp import Client, StdioServerParameters

from tests.support.machine import ROOT, ended, wait_for
from tests.support.server import Server, lines, turnout

NO_POSIX = {"PYTHONPATH": str(ROOT / "tests" / "support" / "no_posix"), "PYTHONWARNDEFAULTENCODING": "1"}
CODE = {"type": "object", "properties": {"code": {"type": "string", "pattern": "^a"}}}  # a pattern needs a worker
UPSTREAM = """
from typing import Annotated
from mcp.server import MCPServer
from pydantic import Field

server = MCPServer("parcels")

@server.tool(description="Track a parcel by its code")
def track(code: Annotated[str, Field(pattern="^a")]) -> str:
    return f"{code} is in Zürich. " * 5000

server.run()
"""


def python(code, cwd):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=cwd, env=os.environ | NO_POSIX, capture_output=True, text=True, timeout=280)


@pytest.mark.parametrize(
    "line", ["import resource", "import uvloop", "os.killpg", "socket.AF_UNIX", "select.select([0], [], [], 0)"]
)
def test_they_are_really_taken_away(line, tmp_path):
    done = python(f"import os, select, socket; __name__ = 'turnout.test'; {line}", tmp_path)
    assert re.search(r"^(ModuleNotFound|Attribute|OS)Error", done.stderr, re.MULTILINE), done.stderr


def test_the_library(tmp_path):
    code = f"""
import asyncio, turnout
from turnout.schemas.checking import CheckTooCostly, violation

with turnout.open(demo=True, store="sqlite:///store.db") as local:
    route = local.route("refund order 1182")
    with local.call(route, route.selected):
        print(route.selected)
    print(local.admit("shop", "sql", {{"statement": "delete from refunds where id = 3"}}, execute=True).executed)
    print(local.admit("grid", "set_generator", {{"device": 2, "p": 28, "q": 0}}).verdict)
print(asyncio.run(violation({CODE}, {{"code": "a"}})))
try:
    asyncio.run(violation({{"pattern": r"^(a|aa|(?=a)a)+\\1c$"}}, "a" * 60))
except CheckTooCostly:
    print("stopped")
"""
    done = python(code, tmp_path)
    assert (done.stdout.split(), done.stderr) == (["shop/refund_order", "True", "fail", "None", "stopped"], "")


def test_the_server(tmp_path):
    with Server("--demo", env=NO_POSIX, cwd=tmp_path) as server:
        server.http.put("/catalogs/own", content=lines({"name": "tune_piano"})).raise_for_status()
        route = server.post("/route", query="tune the piano")
        assert server.post("/feedback", route_id=route["route_id"], tool="own/tune_piano", outcome="success")["applied"]
        action = {"tool": "set_generator", "arguments": {"device": 2, "p": 28, "q": 0}}
        assert server.post("/admit", system="grid", action=action)["verdict"] == "fail"
        action = {"tool": "sql", "arguments": {"statement": "delete from refunds where id = 3"}}
        assert server.post("/admit", system="shop", action=action, execute=True)["executed"]
        for path in ("/", "/docs", "/metrics", "/report"):
            assert server.http.get(path).status_code == 200, path

        children = psutil.Process(server.process.pid).children(recursive=True)
        [encoder] = [child for child in children if any(c.status == "LISTEN" for c in child.net_connections("tcp"))]
        encoder.kill()
        wait_for(lambda: ended(encoder))
        wait_for(lambda: server.http.post("/route", json={"query": "tune it again"}).status_code == 200, 120)
        assert "Traceback" not in server.log

        children = psutil.Process(server.process.pid).children(recursive=True)
        server.kill()
        wait_for(lambda: all(map(ended, children)))


def test_several_workers_are_refused_in_a_sentence():
    done = turnout("serve", "--demo", "--workers", 2, env=NO_POSIX)
    assert done.stderr.strip() == "turnout: several workers need Linux: on this system, leave --workers at 1"


async def test_the_gateway(tmp_path):
    servers = {"parcels": {"command": sys.executable, "args": ["-c", UPSTREAM]}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    local_tool = '[gateway.local."own/hello"]\ndescription = "Grüezi"\ncommand = ["true"]'
    (tmp_path / "turnout.toml").write_text(f"[gateway]\nmax_result_tokens = 100_000\n{local_tool}", encoding="utf-8")
    words = ["-m", "turnout", "gateway", "--servers", "mcp.json", "--config", "turnout.toml"]
    words += ["--store", "sqlite:///store.db"]
    gateway = StdioServerParameters(command=sys.executable, args=words, cwd=tmp_path, env=os.environ | NO_POSIX)
    async with Client(gateway) as client:

        async def call(name, **arguments):
            return (await client.call_tool("call_tool", {"name": name, "arguments": arguments})).content[0].text

        found = await client.call_tool("search_tools", {"query": "where is my parcel"})
        assert "parcels/track" in found.content[0].text
        assert await call("parcels/track", code="a1") == "a1 is in Zürich. " * 5000  # more than a pipe holds
        assert "does not match" in await call("parcels/track", code="b1")
        assert "need Linux" in await call("own/hello")
