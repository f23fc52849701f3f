"""Catalogs and queries for the speed benchmark, made from the public sets."""

import json
import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def as_lines(tools: Iterable[Row]) -> bytes:
    return "\n".join(map(json.dumps, tools)).encode()


def queries(shared: Path, name: str) -> list[str]:
    """Every distinct query of a set, in a fixed random order."""
    files = [shared / "data" / name / f"{split}.jsonl" for split in ("train", "test", "test_unseen")]
    texts = sorted({row["query"].strip() for file in files if file.exists() for row in rows(file)})
    random.Random(0).shuffle(texts)
    return texts


def catalog(shared: Path, size: int, seed: int = 0) -> list[Row]:
    """sealtools' 4,076 tools, then as many more as it takes: each does one real tool's job and another's.

    So the descriptions differ, and the model really encodes each. A smaller catalog is the start of a larger one.
    """
    real = rows(shared / "data" / "sealtools" / "tools.jsonl")
    chance = random.Random(seed)
    tools = [tool | {"source": "server0"} for tool in real[:size]]
    for number in range(len(real), size):
        tool, second = real[number % len(real)], chance.choice(real)["description"]
        source = f"server{number // len(real)}"
        description = f"{tool['description'].rstrip('.')}, and {second[:1].lower()}{second[1:]}"
        tools.append(tool | {"id": f"{source}/{tool['id']}", "source": source, "description": description})
    return tools
