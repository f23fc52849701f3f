"""Pairs of tools, each with whether the two do one job."""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from turnout.catalog.importers.formats import read_catalog
from turnout.catalog.tool import Tool

HERE = Path(__file__).parent


def rows(name):
    lines = (HERE / name).read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def written(name):
    """Every pair of the file's tools. They have no annotations, so only their words tell them apart."""
    tools = [(job, Tool(f"{source}/{tool}", tool, source, text)) for job, source, tool, text in rows(name)]
    return [(a, b, job_a == job_b) for (job_a, a), (job_b, b) in combinations(tools, 2)]


def labelled(shared, name):
    """The labelled pairs of a public set."""
    tools = {tool.id: _with_source(tool) for tool in read_catalog(_tools(shared, name).read_bytes(), name)}
    return [(tools[a], tools[b], label == "same") for of, label, a, b in rows("public.tsv") if of == name]


def within(*files):
    """Every pair within each source, less its annotations. An API is taken to have one tool for each job."""
    sources = defaultdict(list)
    for file in files:
        for tool in read_catalog(file.read_bytes(), file.stem):
            sources[tool.source].append(replace(tool, read_only=False, annotations=None))
    return [(a, b, False) for tools in sources.values() for a, b in combinations(tools, 2)]


def parts(shared):
    """The rules and the lists of words were chosen on `dev`, but for two small ones that the AWS pairs led to."""
    catalogs = ["swagger20_netlify.yml", "openapi30_qdrant.json", "swagger20_kubernetes.json"]
    apis = [*(shared / "catalogs" / name for name in catalogs), _tools(shared, "azure_mcp")]
    return {
        "dev": {
            "written": written("written_dev.tsv") + written("written_dev_2.tsv"),
            "LiveMCPBench": labelled(shared, "livemcpbench"),
            "within Netlify, Qdrant, Kubernetes, Azure": within(*apis),
        },
        "test": {
            "written": written("written_test.tsv"),
            "TRAJECT, SGD": labelled(shared, "traject") + labelled(shared, "sgd"),
            "within each AWS service": within(shared / "training" / "awscli" / "tools.jsonl"),
        },
    }


def _tools(shared, name):
    return shared / "data" / name / "tools.jsonl"


def _with_source(tool):
    """TRAJECT puts a tool's API before its name."""
    source, _, name = tool.name.partition(": ")
    return replace(tool, source=source, name=name) if name else tool
