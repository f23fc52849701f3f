"""Twenty model-written tools and a paraphrased request for each, in English, Russian and Chinese."""

import csv
from pathlib import Path

from benchmarks.retrieval.routing import route_all
from service.catalog.tool import Tool
from service.settings import Settings

MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PAIRS = (("en", "en"), ("ru", "ru"), ("zh", "zh"), ("ru", "en"), ("zh", "en"))  # (the queries', the descriptions')


async def right_first(settings: Settings) -> list[str]:
    """How many queries get their tool first, for each of `PAIRS`. Names are English throughout, as is usual."""
    with Path(__file__).with_name("languages.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    counts = []
    for asked, described in PAIRS:
        tools = [Tool(row["name"], row["name"], "tools", row[described]) for row in rows]
        replies = await route_all(settings, tools, [row[f"{asked} query"] for row in rows])
        right = sum(routed[0]["id"] == tool.id for routed, tool in zip(replies, tools, strict=True))
        counts.append(f"{right} of {len(rows)}")
    return counts
