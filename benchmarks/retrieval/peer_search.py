"""Runs in the peers' own environment: a job as JSON on standard input, each query's ten tool ids on standard output."""

import asyncio
import json
import logging
import sys
from typing import Any

Job = dict[str, Any]
K = 10


async def fastmcp(job: Job) -> list[list[str]]:
    from fastmcp.server.transforms.search import BM25SearchTransform
    from fastmcp.tools import Tool

    logging.disable(logging.WARNING)  # about tools' names, which it accepts all the same
    tools = [Tool(name=t["name"], description=t["description"], parameters=t["input_schema"]) for t in job["tools"]]
    ids = {id(tool): given["id"] for tool, given in zip(tools, job["tools"], strict=True)}
    transform = BM25SearchTransform(max_results=K)
    # What its `search_tools` calls, without listing the whole catalog over MCP for each query.
    return [[ids[id(tool)] for tool in await transform._search(tools, query)] for query in job["queries"]]


async def ratel(job: Job) -> list[list[str]]:
    from ratel_ai import Tool, ToolRegistry

    method = "hybrid" if job["model"] else "bm25"
    registry = ToolRegistry({"local": job["model"], "pooling": "mean"} if job["model"] else None, method=method)
    await registry.register([Tool(**tool) for tool in job["tools"]])
    return [[hit.tool_id for hit in await registry.search_async(query, K, method=method)] for query in job["queries"]]


async def ratel_skills(job: Job) -> list[list[str]]:
    from ratel_ai import Skill, SkillRegistry

    method = "hybrid" if job["model"] else "bm25"
    registry = SkillRegistry({"local": job["model"], "pooling": "mean"} if job["model"] else None, method=method)
    await registry.register([Skill(tool["id"], tool["name"], tool["description"]) for tool in job["tools"]])
    return [[hit.skill_id for hit in await registry.search_async(query, K, method=method)] for query in job["queries"]]


if __name__ == "__main__":
    search = {"fastmcp": fastmcp, "ratel": ratel, "ratel_skills": ratel_skills}[sys.argv[1]]
    json.dump(asyncio.run(search(json.load(sys.stdin))), sys.stdout)
