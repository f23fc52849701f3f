"""Memory of each process over a long run of routes, feedback and admissions."""

import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from statistics import linear_regression

import psutil
from redis import Redis

from benchmarks.faults.load import Load
from deploy.local.process import Process

AGENTS = 8
SAMPLES = 20
WARM_UP = 0.2  # the share of the run in which bounded caches fill
ADMISSION_SHARE = 0.1  # of an agent's turns
FLAT = 0.02  # the growth allowed after the warm-up, as a share of the process's memory
ROUTE_TTL_S = 20  # so that routes expire within the run
REDIS = "redis (data)"


@dataclass(frozen=True)
class Growth:
    requests: list[int]
    unserved: int
    mebibytes: dict[str, list[float]]

    def after_warm_up(self, name: str) -> list[float]:
        return self.mebibytes[name][round(WARM_UP * SAMPLES) :]

    def rise(self, name: str) -> float:
        """In MiB, along the line that fits the samples after the warm-up."""
        sizes = self.after_warm_up(name)
        requests = self.requests[-len(sizes) :]
        return linear_regression(requests, sizes).slope * (requests[-1] - requests[0])

    def targets(self) -> dict[str, bool]:
        own = [name for name in self.mebibytes if name != REDIS]
        flat = all(self.rise(name) <= FLAT * self.after_warm_up(name)[0] for name in own)
        return {f"Memory is flat over {self.requests[-1]:,} requests": flat and self.unserved < self.requests[-1] / 100}


def run(load: Load, requests: int, announce: Callable[[str], None] = lambda progress: None) -> Growth:
    processes = [*load.stack.replicas, load.stack.encoder]
    counts: list[int] = []
    sizes: dict[str, list[float]] = {name: [] for name in (*(process.name for process in processes), REDIS)}

    def work(rng: random.Random, until: float) -> None:
        with closing(load.agent()) as agent:
            while len(load.calls) < until:
                if rng.random() < ADMISSION_SHARE:
                    load.ask_and_act(agent, rng)
                else:
                    load.route_and_report(agent, rng)

    generators = [random.Random(seed) for seed in range(AGENTS)]
    with ThreadPoolExecutor(AGENTS) as pool, Redis.from_url(load.stack.store) as redis:
        for sample in range(SAMPLES + 1):
            list(pool.map(work, generators, [requests * sample / SAMPLES] * AGENTS))
            counts.append(len(load.calls))
            for process in processes:
                sizes[process.name].append(_resident(process) / 2**20)
            sizes[REDIS].append(redis.info("memory")["used_memory"] / 2**20)
            announce(f"{counts[-1]:>7,} requests; MiB: " + ", ".join(f"{k} {v[-1]:.1f}" for k, v in sizes.items()))
    return Growth(counts, sum(not call.served for call in load.calls), sizes)


def _resident(process: Process) -> int:
    """With its children: the simulators' workers."""
    assert process.child
    parent = psutil.Process(process.child.pid)
    return sum(member.memory_info().rss for member in (parent, *parent.children(recursive=True)))
