"""Twenty model-written tools and requests for them, in English, Russian and Chinese."""

import csv
from pathlib import Path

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


def right_first(settings: Settings) -> list[str]:
    """How many queries get their tool first, for each of `CASES`. Names are English throughout, as is usual."""
    with Path(__file__).with_name("languages.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    counts = []
    for asked, described in CASES.values():
        tools = [Tool(row["name"], row["name"], "tools", row[described]) for row in rows]
        replies = route_all(settings, {"tools": tools}, [RouteRequest(query=row[asked]) for row in rows])
        right = sum(reply.selected == tool.id for reply, tool in zip(replies, tools, strict=True))
        counts.append(f"{right} of {len(rows)}")
    return counts
