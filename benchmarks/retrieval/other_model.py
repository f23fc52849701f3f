"""A model whose cosines are on another scale than ours, beside each of the two scores that are fused."""

from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.retrieval.runs import Run, read_set, run_set
from turnout.catalog.documents import document
from turnout.config.settings import Settings
from turnout_encoders.runtimes.embedder import load_embedders
from turnout_encoders.search.indexed_tool import prepare
from turnout_encoders.search.lexical import LexicalIndex
from turnout_encoders.search.terms import terms
from turnout_encoders.search.vector_cache import VectorCache

E5 = "intfloat/e5-small-v2@ffb93f3bd4047442299a41ebb6fa998a38507c52"


def run_with_baselines(settings: Settings, folder: Path) -> tuple[dict[str, Run], dict[str, float]]:
    """Route the set with e5. Also return the hit@1 of its own cosines alone, taken in two ways, and of BM25 alone."""
    settings = settings.model_copy(update={"model": E5})
    config = settings.encoder_config()
    query_cache, tool_cache = (VectorCache(embedder, config.cache) for embedder in load_embedders(config))
    tools, queries = read_set(folder)
    prepared = prepare([document(tool) for tool in tools], tool_cache, tool_cache.encode)
    asked = query_cache.encode([query.text for query in queries])
    lexical = LexicalIndex([tool.terms for tool in prepared])
    scores = {
        "its cosines, to our tool vectors": asked @ np.array([tool.vector for tool in prepared]).T,
        "its cosines, to one text a tool": asked @ tool_cache.encode([f"{t.name}: {t.description}" for t in tools]).T,
        "BM25": np.array([lexical.scores(terms(query.text)) for query in queries]),
    }
    baselines = {
        name: fmean(tools[row].id in query.tools for row, query in zip(each.argmax(axis=1), queries, strict=True))
        for name, each in scores.items()
    }
    return run_set(settings, folder), baselines
