"""The gateway's peak memory while twenty results of 10 MB pass through it at once, cut and whole."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import psutil
from mcp.client.streamable_http import streamable_http_client

from tests.support.gated_gateway import WebGateway
from tests.support.machine import free_port, wait_for
from tests.support.mcp_peers import Agent, connected, gateway_entry, listens, words_of
from turnout.gateway.providers.remote import MAX_EVENT_BYTES
from turnout_encoders import EncoderConfig
from turnout_encoders.process import own_encoder

CALLS = 20
SERVER = [sys.executable, "-SP", str(Path(__file__).with_name("log_server.py"))]
TRANSPORTS = ("stdio", "HTTP")
CONFIGS = {"cut": "", "whole": "gateway.max_result_tokens = 0"}


def report(folder: Path) -> None:
    folder.mkdir()
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    operation = {"operationId": "log", "responses": {"200": {"description": "The log"}}}
    api = {"openapi": "3.0.0", "info": {"title": "Logs", "version": "1"}, "paths": {"/log": {"get": operation}}}
    (folder / "api.json").write_text(json.dumps(api), encoding="utf-8")
    stdio = {"command": SERVER[0], "args": SERVER[1:]}
    cases: dict[str, tuple[dict[str, Any], str]] = {
        "a server over stdio": (stdio, "log"),
        "the same, also structured": (stdio, "typed_log"),
        "a server over HTTP": ({"type": "http", "url": f"{url}/mcp"}, "log"),
        "a REST API": ({"openapi": str(folder / "api.json"), "baseUrl": url}, "log"),
    }
    print(f"\nThe gateway's memory in MB, with {CALLS} results of 10 MB at once. The encoder is another process.")
    print(f"{'results from':<28}{'agent over':<12}{'passed':<8}{'idle':>6}{'peak':>6}{'seconds':>9}")
    with subprocess.Popen([*SERVER, str(port)], stderr=subprocess.DEVNULL) as web, own_encoder(EncoderConfig()) as own:
        try:
            own.loaded.result()
            wait_for(partial(listens, port))
            for number, (name, (server, tool)) in enumerate(cases.items()):
                for over, (how, config) in product(TRANSPORTS, CONFIGS.items()):
                    files = folder / f"{number}-{over}-{how}"
                    entry = gateway_entry(files, {"one": server}, config, "--encoder", own.address)
                    with _gateway(entry, files / "log", over) as agent:
                        idle, peak, seconds = _measure(agent, files, tool)
                    print(f"{name:<28}{over:<12}{how:<8}{idle:6.0f}{peak:6.0f}{seconds:9.1f}", flush=True)
        finally:
            web.terminate()


@contextmanager
def _gateway(entry: dict[str, Any], log: Path, over: str) -> Iterator[Agent]:
    if over == "stdio":
        with connected(entry, log) as agent:
            yield agent
        return
    with WebGateway(entry | {"log": log}) as web:
        transport = streamable_http_client(f"{web.url}/mcp", max_sse_event_size=MAX_EVENT_BYTES)
        with connected(transport) as agent:
            yield agent


def _measure(agent: Agent, files: Path, tool: str) -> tuple[float, float, float]:
    with ThreadPoolExecutor(CALLS) as threads:
        wait_for(lambda: (agent.use("search_tools", {"query": "log"}).structured_content or {}).get("tools"), 120)
        [gateway] = [child for child in psutil.Process().children() if str(files / "turnout.toml") in child.cmdline()]

        def call(_: int) -> None:
            if (result := agent.call(f"one/{tool}")).is_error:
                sys.exit(f"a call failed: {words_of(result)[:500]}")

        idle, started = gateway.memory_info().rss / 1e6, time.perf_counter()
        list(threads.map(call, range(CALLS)))
        return idle, _peak_mb(gateway.pid), time.perf_counter() - started


def _peak_mb(pid: int) -> float:
    """Read the kernel's own high-water mark, which no sampling can miss. It needs Linux."""
    [kib] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(encoding="utf-8"))
    return int(kib) * 1024 / 1e6
