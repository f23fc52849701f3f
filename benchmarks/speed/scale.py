"""A large catalog: what it costs to index, to route in, and to upload beside live routes."""

import asyncio
import time
from collections import Counter
from functools import partial
from itertools import count, islice

from rich.progress import Progress

from benchmarks.speed import servers, workload
from benchmarks.speed.bench import QUERY_SETS, TOOLS, Bench, ms, print_table
from benchmarks.speed.load import closed_loop, steady
from benchmarks.speed.servers import Service
from turnout.catalog.documents import document
from turnout.catalog.importers.formats import read_catalog
from turnout_encoders import EncoderConfig
from turnout_encoders.runtimes.embedder import load_embedders
from turnout_encoders.search import Engine
from turnout_encoders.search.nearest import MAX_K
from turnout_encoders.types import EncoderError, Filter, Hit, Query

RATE = 30  # routes a second during an upload
NEW_TOOLS = 2000


def indexed(bench: Bench) -> Engine:
    """The large catalog in this process. The first time, this encodes it for the servers too, which takes minutes."""
    config = EncoderConfig(device="cpu")
    engine = Engine(*load_embedders(config), config.cache)
    documents = [document(tool) for tool in read_catalog(bench.catalog(bench.large).read_bytes(), "tools")]
    with Progress(transient=True) as progress:
        task = progress.add_task(f"Indexing {bench.large:,} tools")
        engine.load("large", documents, lambda done, total: progress.update(task, completed=done, total=total))
    return engine


def hits(engine: Engine, index: str, query: Query) -> list[Hit]:
    [found] = engine.search([(index, query)])
    if isinstance(found, EncoderError):
        raise found
    return list(found.hits)


async def recall(bench: Bench) -> None:
    engine = indexed(bench)
    half = tuple(f"server{number}" for number in range(0, bench.large // TOOLS, 2))
    filters = {"none": Filter(), "every other source": Filter(half), "one source": Filter(("server1",))}
    texts, rows = [text for name in QUERY_SETS for text in bench.queries(name).take(75)], []
    for name, only in filters.items():
        found = 0
        for text in texts:
            # Past MAX_K the engine takes no candidates from FAISS or BM25, and scores every tool that is allowed.
            exact, served = (
                Counter(hit.relevance for hit in hits(engine, "large", Query(text, k, only))[:10])
                for k in (MAX_K + 1, 20)
            )
            found += (exact & served).total()  # by relevance rather than id, so that a tie counts
        rows.append([name, f"{found / (10 * len(texts)):.3f}"])
        bench.at_least(f"recall@10 at {bench.large:,} tools, filter: {name}", found / (10 * len(texts)), 0.98)
    print_table(f"Against exact search, {len(texts)} queries", ["filter", "recall@10"], rows)


async def scale(bench: Bench) -> None:
    with servers.turnout(bench.catalog()) as small:
        costs = []
        for size in (bench.large // 4, bench.large // 2, bench.large):
            with servers.turnout(bench.catalog()) as large:
                body, cpu_s, before_mb = _rest(bench, size), large.cpu_s(), large.resident_mb()
                seconds = large.put("more", body)
                costs.append((size, seconds, large.cpu_s() - cpu_s, large.peak_mb() - before_mb, large.resident_mb()))
                if size == bench.large:
                    await _latency(bench, small, large)
                    _filters(bench, large)
    header = ["tools", "s", "CPU s", "peak MB added", "resident MB after"]
    print_table(f"Growing from {TOOLS:,} tools by one upload, with its vectors cached", header, costs)
    for name, column in (("CPU time", 2), ("memory", 3)):
        first, last = (cost[column] / (cost[0] - TOOLS) for cost in (costs[0], costs[-1]))
        bench.at_most(f"indexing {name} a tool, at {bench.large:,} to that at a quarter", last / first, 1.25)


def _rest(bench: Bench, size: int) -> bytes:
    """The tools that a catalog of this size has beyond the real ones."""
    return bench.catalog(size).read_bytes().split(b"\n", TOOLS)[-1]


async def _latency(bench: Bench, small: Service, large: Service) -> None:
    rows = []
    for name in QUERY_SETS:
        unused = bench.queries(name)
        seconds: dict[Service, list[float]] = {small: [], large: []}
        for _ in range(10):
            texts = unused.take(30)
            for service in seconds:
                seconds[service] += await closed_loop([service.endpoint], texts, 1)
        rows.append([name, *(ms(each, percentile) for each in seconds.values() for percentile in (50, 99))])
        ratio = ms(seconds[large], 50) / ms(seconds[small], 50)
        bench.at_most(f"p50 at {bench.large:,} tools, to that at {TOOLS:,} ({name})", ratio, 1.5)
    header = [f"{percentile} ms at {size:,}" for size in (TOOLS, bench.large) for percentile in ("p50", "p99")]
    print_table("One client", ["queries", *header], rows)


def _filters(bench: Bench, service: Service) -> None:
    """A filtered route gives k tools whenever k match, and none that doesn't."""
    tools, right, texts = workload.catalog(bench.shared, bench.large), 0, bench.queries("metatool").take(60)
    for number, text in enumerate(texts):
        sample = tools[number * len(tools) // len(texts)]
        sources, tags = [sample["source"]] * (number % 3 != 0), sample["tags"] * (number % 3 != 1)
        matching = {
            tool["id"]
            for tool in tools
            if (not sources or tool["source"] in sources) and (not tags or set(tags) & set(tool["tags"]))
        } - {sample["id"]}
        body = {"query": text, "k": 10, "filters": {"sources": sources, "tags": tags, "exclude": [sample["id"]]}}
        found = {tool["id"] for tool in service.http.post("/route", json=body).raise_for_status().json()["tools"]}
        right += found <= matching and len(found) == min(10, len(matching))
    bench.at_least(f"share of filtered routes that are right at {bench.large:,} tools", right / len(texts), 1)


async def upload(bench: Bench) -> None:
    unseen = workload.catalog(bench.shared, TOOLS + NEW_TOOLS, seed=time.time_ns())[TOOLS:]
    real = workload.catalog(bench.shared, TOOLS)
    copies = (tool | {"id": f"copy{n}/{tool['id']}", "source": f"copy{n}"} for n in count() for tool in real)
    uploads = {
        f"{NEW_TOOLS:,} tools to encode": workload.as_lines(unseen),
        f"{bench.large - TOOLS:,} tools with cached vectors": workload.as_lines(islice(copies, bench.large - TOOLS)),
    }
    unused, rows = bench.queries("metatool"), []
    with servers.turnout(bench.catalog()) as service:
        routes = partial(steady, service.endpoint, lambda: unused.take(1)[0], RATE)
        for name, body in uploads.items():
            quiet = await routes(asyncio.sleep(6))
            busy = await routes(asyncio.to_thread(service.put, "more", body))
            rows.append([name, len(busy) / RATE, ms(quiet, 50), ms(busy, 50), ms(busy, 99), ms(busy, 100)])
            bench.at_most(f"p50 while uploading {name}, to that before", ms(busy, 50) / ms(quiet, 50), 2)
    header = ["upload", "s", "p50 ms before", "p50 ms during", "p99 ms during", "slowest ms"]
    print_table(f"{RATE} routes a second beside an upload", header, rows)
