"""The data sets, each searched once."""

import gc
import pickle
from typing import NamedTuple

from turnout.catalog.importers.formats import read_catalog
from turnout.evaluation.queries import read_queries
from turnout.evaluation.replay.picks import self_query
from turnout.evaluation.replay.recording import Recording
from turnout.progress import progress
from turnout_encoders import EncoderConfig, open_local


class Set(NamedTuple):
    tools: list
    train: list
    test: list
    recording: Recording


class Sets:
    def __init__(self, shared, searches):
        self._shared, self._searches, self._sets = shared, searches, {}

    async def get(self, name):
        if name not in self._sets:
            folder = self._shared / "data" / name
            tools = read_catalog((folder / "tools.jsonl").read_bytes(), name)
            files = folder / "train.jsonl", folder / "test.jsonl"
            train, test = (read_queries(file, tools) if file.exists() else [] for file in files)
            self._sets[name] = Set(tools, train, test, await self._recording(name, tools, train + test))
            gc.freeze()
        return self._sets[name]

    async def _recording(self, name, tools, queries):
        kept = self._searches and self._searches / f"{name}.pickle"
        if kept and kept.exists():
            return pickle.loads(kept.read_bytes())
        texts = [query.text for query in queries]
        if name == "metatool":  # where the agent that looks first is tried
            texts += map(self_query, tools)
        with progress(f"Searching {name}") as advance:
            recording = await Recording.make(open_local(EncoderConfig()), tools, texts, advance)
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(pickle.dumps(recording))
        return recording
