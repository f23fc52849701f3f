"""What the speed costs in accuracy, and what happens past capacity."""

import asyncio

import numpy as np

from benchmarks.speed import servers, workload
from benchmarks.speed.bench import QUERY_SETS, Bench, ms, print_table
from benchmarks.speed.load import Connection
from turnout.catalog.documents import document
from turnout.catalog.importers.formats import read_catalog
from turnout_encoders import EncoderConfig
from turnout_encoders.runtimes.embedder import load_embedders
from turnout_encoders.search import Engine
from turnout_encoders.types import Found, Mask, Query, Rows, Vectors

BURST = 800  # connections, which stays under the usual limit of 1,024 open files


class _Exact:
    def __init__(self, vectors: Vectors) -> None:
        self._vectors = vectors

    def search(self, queries: Vectors, k: int, allowed: Mask | None = None) -> Rows:
        return np.argsort(-queries @ self._vectors.T)[:, :k]


async def accuracy(bench: Bench) -> None:
    """No cache is used: it knows a vector by its model, and not by the precision that made it."""
    plain = Engine(*load_embedders(EncoderConfig(device="cpu", quantize=False)), None, _Exact)
    tuned = Engine(*load_embedders(EncoderConfig(device="cpu")), None)
    rows = []
    for name in QUERY_SETS:
        folder = bench.shared / "data" / name
        documents = [document(tool) for tool in read_catalog((folder / "tools.jsonl").read_bytes(), name)]
        cases, scores = workload.rows(folder / "test.jsonl"), []
        for engine in (plain, tuned):
            engine.load(name, documents)
            answers = engine.search([(name, Query(case["query"])) for case in cases])
            firsts = [found.hits[0].id if isinstance(found, Found) else None for found in answers]
            scores.append(sum(first in case["tools"] for first, case in zip(firsts, cases, strict=True)) / len(cases))
        rows.append([name, len(cases), *(f"{score:.4f}" for score in scores)])
        bench.at_most(f"points of hit@1 lost to tuning ({name})", 100 * (scores[0] - scores[1]), 0.5)
    print_table("hit@1 of retrieval", ["set", "queries", "fp32, exact search", "as served"], rows)


async def overload(bench: Bench) -> None:
    with servers.turnout(bench.catalog()) as service:
        connections = [await Connection(service.endpoint).open() for _ in range(BURST)]
        texts = bench.queries("sealtools").take(BURST)
        replies = await asyncio.gather(*map(Connection.post, connections, ({"query": text} for text in texts)))
        for connection in connections:
            connection.close()
    rows = []
    for status in sorted({reply.status for reply in replies}):
        seconds = [reply.seconds for reply in replies if reply.status == status]
        rows.append([status, len(seconds), ms(seconds, 50), ms(seconds, 100)])
    print_table(f"{BURST} routes sent at one instant", ["status", "replies", "p50 ms", "slowest ms"], rows)
    excess = [reply.status == 503 and b"retry-after:" in reply.head for reply in replies if reply.status != 200]
    bench.at_least("share of the excess refused with 503 and Retry-After", sum(excess) / max(len(excess), 1), 1)
