"""The time that the gateway adds to a call: the same client, server and arguments, with and without it."""

import asyncio
import subprocess
import sys
import time
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.support.machine import ROOT, free_port, wait_for
from tests.support.mcp_peers import gateway_entry, listens, third_party

TARGET_MS = 5
BLOCK = 25  # calls in a row by one path; so an outcome's write falls on the gateway's next call, not on a direct one
CONFIG = "gateway.start_wait_s = 40"


async def report(folder: Path, calls: int) -> None:
    note = folder / "note.txt"
    note.write_text("A line of text.\n" * 64)
    servers = {"files": third_party("filesystem", folder), "time": third_party("time")}
    work = {
        "files/read_text_file": ("read a text file", {"path": str(note)}),
        "time/get_current_time": ("the current time in Paris", {"timezone": "Europe/Paris"}),
    }
    async with AsyncExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))

        async def connect(entry: dict[str, Any]) -> Client:
            # Only the gateway checks the result's schema here, so that check counts as added time.
            client = Client(stdio_client(StdioServerParameters(**entry), log), validate_tool_results=False)
            return await stack.enter_async_context(client)

        port = free_port()
        entry = gateway_entry(folder / "http", servers, CONFIG, "--port", port)
        process = subprocess.Popen([entry["command"], *entry["args"]], cwd=ROOT, stderr=log)
        stack.callback(process.wait)
        stack.callback(process.terminate)
        direct = {name: await connect(server) for name, server in servers.items()}
        gateways = {"stdio": await connect(gateway_entry(folder / "stdio", servers, CONFIG))}
        await asyncio.to_thread(wait_for, partial(listens, port))
        url = f"http://127.0.0.1:{port}/mcp"
        gateways["HTTP"] = await stack.enter_async_context(Client(url, validate_tool_results=False))

        print(f"\nMilliseconds a call, over {calls:,} calls for each row. The servers speak stdio.")
        print(f"{'tool':<24}{'agent calls':<20}{'median':>8}{'p99':>8}{'added':>8}{'ratio':>7}")
        added = dict.fromkeys(gateways, 0.0)
        for tool_id, (query, arguments) in work.items():
            source, _, name = tool_id.partition("/")
            paths = {"directly": (direct[source], name, arguments)}
            paths |= {
                way: (one, "call_tool", {"name": tool_id, "arguments": arguments}) for way, one in gateways.items()
            }
            times: dict[str, list[float]] = {way: [] for way in paths}
            for block in range(2 + -(-calls // BLOCK)):
                print(f"{tool_id}: {block * BLOCK} calls", end="\r", file=sys.stderr if sys.stderr.isatty() else log)
                for way, (client, tool, given) in paths.items():
                    if way in gateways:  # so that each call updates an arm, as an agent's does
                        await _search(client, query, tool_id)
                    taken = [await _timed(client, tool, given) for _ in range(BLOCK)]
                    times[way] += taken if block >= 2 else []  # the first two warm up
            base = median(times["directly"])
            for way, taken in times.items():
                middle, label = median(taken), f"gateway, {way}" if way in gateways else way
                row = f"{tool_id:<24}{label:<20}{middle:8.2f}{quantiles(taken, n=100)[-1]:8.2f}"
                if way in gateways:
                    added[way] = max(added[way], middle - base)
                    row += f"{middle - base:8.2f}{middle / base:7.1f}"
                print(row)
    for way, most in added.items():
        print(f"At most {TARGET_MS} ms added at the median, over {way}: {'met' if most <= TARGET_MS else 'MISSED'}")


async def _search(client: Client, query: str, tool_id: str) -> None:
    found = await client.call_tool("search_tools", {"query": query})
    if found.is_error or tool_id not in (tool["id"] for tool in found.structured_content["tools"]):
        sys.exit(f"the search didn't return {tool_id}: {found.content}")


async def _timed(client: Client, tool: str, arguments: dict[str, Any]) -> float:
    started = time.perf_counter()
    result = await client.call_tool(tool, arguments)
    taken_ms = 1000 * (time.perf_counter() - started)
    if result.is_error:
        sys.exit(f"a call failed: {result.content}")
    return taken_ms
