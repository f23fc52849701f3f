"""Starts Turnout in each way, and gives it some work. Run it in an empty folder: it prints each way that worked."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.machine import wait_for
from tests.support.mcp_peers import connected
from tests.support.office import DESCRIPTIONS, TRAINING
from tests.support.server import TURNOUT, Server

QUERY = "I want my money back"


def run(*command):
    subprocess.run(command, check=True, stdout=sys.stderr)


def serve():
    with Server("--demo") as server:
        assert server.post("/route", query=QUERY)["tools"]
        assert server.http.get("/docs").is_success


def library():
    program = (
        f"import turnout\nwith turnout.open(catalog=['office.json']) as local: assert local.route({QUERY!r}).tools"
    )
    run(sys.executable, "-c", program)


def gateway_and_encoder():
    address = f"unix://{Path('encoder').absolute()}"
    document = {"openapi": "3.1.0", "paths": {"/refunds": {"post": {"summary": "Refund an order"}}}}
    Path("api.json").write_text(json.dumps(document))
    servers = {"shop": {"openapi": "api.json", "baseUrl": "http://127.0.0.1:1"}}
    Path("servers.json").write_text(json.dumps({"mcpServers": servers}))
    with subprocess.Popen([*TURNOUT, "encoder", "--listen", address]) as encoder:
        try:
            env = {**os.environ, "TURNOUT_ENCODER": address}
            entry = {"command": TURNOUT[0], "args": [*TURNOUT[1:], "gateway", "--servers", "servers.json"], "env": env}
            with connected(entry) as agent:
                wait_for(lambda: not agent.use("search_tools", {"query": QUERY}).is_error, 200)
        finally:
            encoder.terminate()


def train():
    rows = [{"query": example.text, "tools": list(example.tools)} for example in TRAINING]
    Path("queries.json").write_text(json.dumps(rows))
    run(*TURNOUT, "train", "--catalog", "office.json", "--queries", "queries.json", "--out", "model", "--epochs", "1")


WAYS = (train, serve, library, gateway_and_encoder)

if __name__ == "__main__":
    tools = [{"name": name, "description": description} for name, description in DESCRIPTIONS.items()]
    Path("office.json").write_text(json.dumps(tools))
    with ThreadPoolExecutor(2) as threads:
        for way, ended in [(way, threads.submit(way)) for way in WAYS]:
            ended.result()
            print(way.__name__)
