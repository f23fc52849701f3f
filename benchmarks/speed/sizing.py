"""What a route and its feedback cost each kind of process: on one Redis, as the first release did, and on a cluster."""

import shutil
from collections import defaultdict
from contextlib import ExitStack

import numpy as np
import psutil

from benchmarks.speed import servers
from benchmarks.speed.agents import lessons, teach, use
from benchmarks.speed.bench import QUERY_SETS, Bench, print_table
from tests.support.redis_groups import Cluster, ask
from tests.support.redis_server import RedisServer

ROUNDS, ROUTES = 4, {16: 400, 1: 150}  # by the number of agents


async def sizing(bench: Bench) -> None:
    if not shutil.which("redis-server"):
        print("\nsizing is skipped: redis-server is not installed")
        return
    with ExitStack() as stack:
        old, new = (stack.enter_context(RedisServer(bench.scratch / name)) for name in ("old", "new"))
        cluster = stack.enter_context(Cluster(bench.scratch / "cluster"))
        for shard in cluster.primaries:
            ask(shard, "CONFIG", "SET", "appendonly", "yes")
        set_ups = {
            "0.1, one Redis": (servers.release(bench.scratch / "release", bench.catalog(), old.url), [old]),
            "one Redis": (servers.turnout(bench.catalog(), new.url), [new]),
            "three shards": (servers.turnout(bench.catalog(), cluster.url), cluster.primaries),
        }
        running = {name: (stack.enter_context(service), nodes) for name, (service, nodes) in set_ups.items()}
        queries = {name: bench.queries(name) for name in QUERY_SETS}
        taught = lessons(queries)
        for service, _ in running.values():
            await teach(service, taught)
        costs: dict[tuple[int, str], np.ndarray] = defaultdict(int)  # type: ignore[arg-type]
        for agents, routes in [*ROUTES.items()] * ROUNDS:
            texts = queries["metatool"].take(routes)
            for name, (service, nodes) in running.items():
                before = _counters(service, nodes)
                await use(service, texts, agents)
                costs[agents, name] += (_counters(service, nodes) - before) / (routes * ROUNDS)

    rows = [[*key, *cost[:3].tolist(), f"{cost[3:].sum():.3f}"] for key, cost in costs.items()]
    header = ["agents", "set-up", "API CPU ms", "encoder CPU ms", "Redis kB", "Redis CPU ms"]
    print_table("A route and its feedback, on metatool's queries", header, rows)
    for agents in ROUTES:
        ratio = costs[agents, "one Redis"][3] / costs[agents, "0.1, one Redis"][3]
        bench.at_most(f"Redis CPU, to the first release's ({agents} agents)", ratio, 0.667)
    shards = costs[max(ROUTES), "three shards"][3:]
    bench.at_most("the busiest of three shards, as a share of their CPU", shards.max() / shards.sum(), 0.45)


def _counters(service: servers.Service, nodes: list[RedisServer]) -> np.ndarray:
    """The API's and the encoder's CPU ms, Redis's kB, and then each node's CPU ms."""
    api = psutil.Process(service.process.pid)
    [encoder] = [child for child in api.children() if "turnout_encoders.process.own:_serve" in child.cmdline()]
    infos = [ask(node, "INFO") for node in nodes]
    ours = [1000 * sum(each.cpu_times()[:2]) for each in (api, encoder)]
    theirs = [1000 * (info["used_cpu_sys"] + info["used_cpu_user"]) for info in infos]
    return np.array([*ours, sum(info["used_memory"] for info in infos) / 1000, *theirs])
