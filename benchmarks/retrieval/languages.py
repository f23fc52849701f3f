"""Twenty model-written tools and requests for them, in English, Russian and Chinese, and requests for the demo's."""

import csv
from pathlib import Path

import turnout.demo
from turnout.catalog.importers.formats import read_catalogs
from turnout.catalog.tool import Tool
from turnout.config.settings import Settings
from turnout.evaluation.routing import route_all
from turnout.routing.messages import RouteRequest

CASES = {  # the columns of the queries and of the descriptions
    "Russian, a word in common": ("ru same words", "ru"),
    "Chinese, a word in common": ("zh same words", "zh"),
    "English, paraphrased": ("en query", "en"),
    "Russian, paraphrased": ("ru query", "ru"),
    "Chinese, paraphrased": ("zh query", "zh"),
    "Russian, for English tools": ("ru query", "en"),
    "Chinese, for English tools": ("zh query", "en"),
    "English, for Russian tools": ("en query", "ru"),
    "English, for Chinese tools": ("en query", "zh"),
}
DEMO_COLUMNS = ("on the demo", "requests", "first", "in the five", "good", "good and wrong")


def right_first(settings: Settings) -> list[str]:
    """How many queries get their tool first, for each of `CASES`. Names are English throughout, as is usual."""
    rows, counts = _rows("languages.tsv"), []
    for asked, described in CASES.values():
        tools = [Tool(row["name"], row["name"], "tools", row[described]) for row in rows]
        replies = route_all(settings, {"tools": tools}, [RouteRequest(query=row[asked]) for row in rows])
        right = sum(reply.selected == tool.id for reply, tool in zip(replies, tools, strict=True))
        counts.append(f"{right} of {len(rows)}")
    return counts


def on_the_demo(settings: Settings) -> list[list[str]]:
    """Rows of `DEMO_COLUMNS`, for model-written requests in many languages. Those for one hard tool are set apart."""
    rows = _rows("demo_requests.tsv")
    catalogs = read_catalogs([Path(turnout.demo.__file__).with_name("demo.jsonl")])
    replies = route_all(settings, catalogs, [RouteRequest(query=row["request"], k=5) for row in rows])
    groups: dict[str, list[tuple[bool, ...]]] = {"other requests": [], '"list card disputes"': []}
    for row, reply in zip(rows, replies, strict=True):
        right, good = [tool.name in row["tools"].split(",") for tool in reply.tools], reply.match == "good"
        group = '"list card disputes"' if row["tools"] == "list_disputes" else "other requests"
        groups[group].append((True, right[0], any(right), good, good and not right[0]))
    return [[group, *(str(sum(column)) for column in zip(*marks, strict=True))] for group, marks in groups.items()]


def _rows(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))
