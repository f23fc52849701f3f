"""The tools of the two agents, as Anthropic's API defines a tool."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from turnout.catalog.definitions import pinned_definition
from turnout.catalog.importers.formats import read_catalog

Definition = dict[str, Any]

_PLATFORM = ("openapi30_qdrant.json", "openapi31_museum.yaml", "swagger20_netlify.yml", "openai_goex_functions.json")
_WORKLOADS = re.compile(r"/(api|apis/apps)/v1/(?!watch/)")  # of Kubernetes's paths. Those under watch/ are deprecated.
_FILLER = {"mcp", "server", "office"}  # in a server's name


def read_tools(shared: Path, agent: str) -> list[Definition]:
    """Read the tools of "platform", which has REST APIs, or of "assistant", which has MCP servers."""
    catalogs = shared / "catalogs"
    if agent == "platform":
        files = [_kubernetes(catalogs), *((catalogs / name).read_bytes() for name in _PLATFORM)]
    else:
        files = [_livemcpbench(shared), (catalogs / "mcp_kubernetes_tools.json").read_bytes()]
    return [
        {"name": tool.name, "description": tool.description, "input_schema": pinned_definition(tool)["inputSchema"]}
        for file in files
        for tool in read_catalog(file, agent)
    ]


def _kubernetes(catalogs: Path) -> bytes:
    """Its core and apps groups, with each body a plain object. Spelt out, they are 5 MB, which no model can read."""
    api = json.loads((catalogs / "swagger20_kubernetes.json").read_bytes())
    api["paths"] = {path: item for path, item in api["paths"].items() if _WORKLOADS.match(path)}
    api["definitions"] = {name: {"type": "object"} for name in api["definitions"]}
    return json.dumps(api).encode()


def _livemcpbench(shared: Path) -> bytes:
    """Its tools as one catalog. A name that several servers use gets a word of its server's name in front."""
    tools = [json.loads(line) for line in (shared / "data/livemcpbench/tools.jsonl").read_bytes().splitlines()]
    uses = Counter(tool["name"] for tool in tools)
    listed = []
    for tool in tools:
        server = next((word for word in re.findall(r"\w+", tool["source"].lower()) if word not in _FILLER), "")
        name = f"{server}_{tool['name']}" if uses[tool["name"]] > 1 else tool["name"]
        listed.append({"name": name, "description": tool["description"], "inputSchema": tool["input_schema"]})
    return json.dumps(listed).encode()
