"""The prompt tokens spent on tools: every definition, against the gateway's own and what its searches return."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from huggingface_hub import hf_hub_download
from mcp import types
from tokenizers import Tokenizer

from benchmarks.gateway import repeats
from tests.support.gated_gateway import WebGateway
from tests.support.machine import wait_for
from tests.support.mcp_peers import connected, gateway_entry, words_of

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"


def report(folder: Path, data: Path) -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json", revision=REVISION))

    def count(text: str) -> int:
        return len(tokenizer.encode(text, add_special_tokens=False))

    def definitions(tools: list[tuple[str, str | None, dict[str, Any]]]) -> int:
        listed = [{"name": name, "description": about, "input_schema": schema} for name, about, schema in tools]
        return count(json.dumps(listed, ensure_ascii=False, separators=(",", ":")))

    tools, tasks = _lines(data / "tools.jsonl"), _lines(data / "test.jsonl")
    everything = definitions([(tool["name"], tool["description"], tool["input_schema"]) for tool in tools])
    servers = _servers(folder, tools)
    entry = gateway_entry(folder, servers, "gateway.start_wait_s = 40", "--store", "sqlite:///:memory:")
    print(f"\nStarting {len(servers)} servers, and indexing their {len(tools)} tools", file=sys.stderr)
    with WebGateway(entry | {"log": folder / "log"}, start_s=600) as web:

        def session(queries: Sequence[str]) -> list[types.CallToolResult]:
            """Search as a new client, which has been sent nothing yet."""
            with connected(f"{web.url}/mcp", mode="legacy") as agent:
                return [agent.use("search_tools", {"query": query}) for query in queries]

        with connected(f"{web.url}/mcp") as agent:
            fixed = count(agent.client.instructions)
            fixed += definitions([(tool.name, tool.description, tool.input_schema) for tool in agent.tools().values()])
            wait_for(lambda: _ready(agent.use("search_tools", {"query": "x"}).structured_content), 600)
        replies = [session([task["query"]])[0] for task in tasks]
        repeats.report(session, count, {tool["name"] for tool in tools})

    # The model writes the query, so it is in the prompt too.
    searches = [count(task["query"]) + count(words_of(reply)) for task, reply in zip(tasks, replies, strict=True)]
    steps = [len(task["tools"]) for task in tasks]
    hits = fmean(
        any(tool["id"] in map(_as_served, task["tools"]) for tool in reply.structured_content["tools"])
        for task, reply in zip(tasks, replies, strict=True)
    )
    print(f"\nPrompt tokens on livemcpbench ({len(tasks)} tasks), as compact JSON, by the tokenizer of {TOKENIZER}")
    rows = {
        f"all {len(tools)} definitions": everything,
        "the gateway's tools and instructions": fixed,
        "  and one search, mean": fixed + fmean(searches),
        "  and one search, the largest": fixed + max(searches),
        f"  and one for each tool a task needs ({fmean(steps):.1f})": fixed + fmean(map(int.__mul__, searches, steps)),
    }
    for label, spent in rows.items():
        print(f"{label:<48}{spent:>9,.0f}" + (f"{1 - spent / everything:>8.1%} saved" if spent != everything else ""))
    print(f"One search with the whole task as its query returns a tool that it needs in {hits:.1%} of tasks.")


def _ready(reply: dict[str, Any] | None) -> bool:
    return reply is not None and "servers_down" not in reply and "indexed" not in reply.get("note", "")


def _lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _as_served(tool_id: str) -> str:
    source, _, name = tool_id.rpartition("/")
    return f"{source.strip().replace('/', '-')}/{name}"


def _servers(folder: Path, tools: list[dict[str, Any]]) -> dict[str, Any]:
    folder.mkdir()
    servers = {}
    for number, source in enumerate(dict.fromkeys(tool["source"] for tool in tools)):
        own = [tool | {"inputSchema": tool["input_schema"]} for tool in tools if tool["source"] == source]
        (folder / f"{number}.json").write_text(json.dumps(own))
        script = Path(__file__).with_name("listing_server.py")
        servers[source] = {"command": sys.executable, "args": ["-SP", str(script), str(folder / f"{number}.json")]}
    return servers
