"""The gateway's peak memory while twenty results of 10 MB pass through it at once, cut and whole."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from threading import Barrier
from typing import Any, NamedTuple

import httpx
import psutil

from benchmarks.gateway.log_server import LOG_BYTES, log_text
from tests.support.gated_gateway import WebGateway
from tests.support.machine import free_port, wait_for
from tests.support.mcp_peers import connected, gateway_entry, listens, third_party
from turnout_encoders import EncoderConfig
from turnout_encoders.process import own_encoder

CALLS = 20
SERVER = [sys.executable, "-SP", str(Path(__file__).with_name("log_server.py"))]
PATIENT = "gateway.call_timeout_s = 300"
CONFIGS = {"cut": "", "whole": "gateway.max_result_tokens = 0"}


class Case(NamedTuple):
    server: dict[str, Any]
    tool: str
    arguments: dict[str, Any]


def report(folder: Path) -> None:
    folder.mkdir()
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    operation = {"operationId": "log", "responses": {"200": {"description": "The log"}}}
    api = {"openapi": "3.0.0", "info": {"title": "Logs", "version": "1"}, "paths": {"/log": {"get": operation}}}
    (folder / "api.json").write_text(json.dumps(api), encoding="utf-8")
    (folder / "app.log").write_text(log_text(LOG_BYTES), encoding="utf-8")
    cases = {
        # It sends the text twice, as the SDKs' servers do, and has an output schema.
        "the filesystem server": Case(third_party("filesystem", folder), "read_text_file", {"path": "app.log"}),
        "a server over stdio": Case({"command": SERVER[0], "args": SERVER[1:]}, "log", {}),
        "a server over HTTP": Case({"type": "http", "url": f"{url}/mcp"}, "log", {}),
        "a REST API": Case({"openapi": str(folder / "api.json"), "baseUrl": url}, "log", {}),
    }
    print(f"\nThe gateway's memory in MB, with {CALLS} results of 10 MB at once. The encoder is another process.")
    print(f"{'results from':<24}{'passed':<8}{'idle':>6}{'peak':>6}")
    with subprocess.Popen([*SERVER, str(port)], stderr=subprocess.DEVNULL) as web, own_encoder(EncoderConfig()) as own:
        try:
            own.loaded.result()
            wait_for(partial(listens, port))
            for (name, case), (how, config) in product(cases.items(), CONFIGS.items()):
                files = folder / f"{name}, {how}"
                entry = gateway_entry(files, {"one": case.server}, f"{PATIENT}\n{config}", "--encoder", own.address)
                with WebGateway(entry | {"log": files / "log"}, start_s=600) as gateway:
                    idle, peak = _measure(gateway, case)
                print(f"{name:<24}{how:<8}{idle:6.0f}{peak:6.0f}", flush=True)
        finally:
            web.terminate()


def _measure(gateway: WebGateway, case: Case) -> tuple[float, float]:
    """The client reads only once every call has ended, so the results are there at once however fast anything is."""
    with connected(f"{gateway.url}/mcp") as agent:
        wait_for(lambda: (agent.use("search_tools", {"query": "log"}).structured_content or {}).get("tools"), 120)
    idle = psutil.Process(gateway.process.pid).memory_info().rss / 1e6
    params = {"name": "call_tool", "arguments": {"name": f"one/{case.tool}", "arguments": case.arguments}}
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}

    def have_ended() -> bool:
        return bool(gateway.log.read_text(encoding="utf-8").count('"outcome":') == CALLS)

    all_ended = Barrier(CALLS, action=partial(wait_for, have_ended, 300))
    with httpx.Client(base_url=gateway.url, headers=headers, timeout=300) as http, ThreadPoolExecutor(CALLS) as threads:

        def call(id: int) -> None:
            request = {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}
            with http.stream("POST", "/mcp", json=request) as response:
                all_ended.wait()
                if b"handled request" not in (body := response.read()) or b'"isError":true' in body:
                    sys.exit(f"a call failed: {body[:500]!r}")

        list(threads.map(call, range(CALLS)))
    return idle, _peak_mb(gateway.process.pid)


def _peak_mb(pid: int) -> float:
    """Read the kernel's own high-water mark, which no sampling can miss. It needs Linux."""
    [kib] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(encoding="utf-8"))
    return int(kib) * 1024 / 1e6
