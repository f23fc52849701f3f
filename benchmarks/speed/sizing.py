"""What a route and its feedback cost each kind of process, on Redis: the inputs of the sizing guide."""

import asyncio
import json
import shutil
import subprocess

import numpy as np
import psutil
import redis

from benchmarks.speed import servers
from benchmarks.speed.bench import Bench, print_table
from benchmarks.speed.load import Connection, Endpoint

CLIENTS = 16
ROUTES = 800


async def sizing(bench: Bench) -> None:
    if not shutil.which("redis-server"):
        print("\nsizing is skipped: redis-server is not installed")
        return
    port = servers.free_port()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--dir", str(bench.scratch), "--appendonly", "yes"]
    with subprocess.Popen(["redis-server", *options], stdout=subprocess.DEVNULL) as process:
        try:
            with redis.Redis("127.0.0.1", port) as store:
                store.ping()  # the client retries until the server is up
                with servers.turnout(bench.catalog(), f"redis://127.0.0.1:{port}/0") as service:
                    await _measure(bench, service, store, psutil.Process(process.pid))
        finally:
            process.kill()


async def _measure(bench: Bench, service: servers.Service, store: redis.Redis, store_process: psutil.Process) -> None:
    api = psutil.Process(service.process.pid)
    [encoder] = [child for child in api.children() if "encoders.process.child" in child.cmdline()]

    def counters() -> np.ndarray:
        cpu_ms = [1000 * sum(each.cpu_times()[:2]) for each in (api, encoder, store_process)]
        return np.array([*cpu_ms, store.info("memory")["used_memory"] / 1000])

    async def send(path: str, bodies: list[dict[str, str]]) -> tuple[list[dict[str, str]], list[float]]:
        async def client() -> None:
            connection = await Connection(Endpoint(service.port, path)).open()
            replies.extend([await connection.post(body) for body in waiting])
            connection.close()

        before, waiting, replies = counters(), iter(bodies), []
        await asyncio.gather(*(client() for _ in range(CLIENTS)))
        if any(reply.status != 200 for reply in replies):
            raise RuntimeError(f"{path} failed")
        return [json.loads(reply.body) for reply in replies], ((counters() - before) / len(bodies)).tolist()

    routes, route_cost = await send("/route", [{"query": text} for text in bench.queries("metatool").take(ROUTES)])
    reports = [{"route_id": route["route_id"], "tool": route["selected"], "outcome": "success"} for route in routes]
    _, feedback_cost = await send("/feedback", reports)
    header = ["request", "API CPU ms", "encoder CPU ms", "Redis CPU ms", "Redis kB"]
    print_table(
        f"On Redis, {CLIENTS} clients, metatool", header, [["route", *route_cost], ["feedback", *feedback_cost]]
    )
