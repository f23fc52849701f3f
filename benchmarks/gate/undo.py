"""Undo a long random run of commits in reverse, with the gate's process killed on the way, and time the keeping."""

import asyncio
import contextlib
import itertools
import multiprocessing
import os
import random
import statistics
import tempfile
import time
from argparse import Namespace
from collections import Counter
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from tests.support.banks import Bank
from tests.support.postgres_server import PostgresServer
from tests.support.undo_shop import contents, random_write, shop, transaction
from turnout_bandit import open_store
from turnout_gate import Action, Database, Decision, Gate
from turnout_gate.databases.postgres import Postgres
from turnout_gate.databases.sqlite import Sqlite

COMMITS = 100
TIMES = 100  # of each timed write
KILLED = 9  # a child's exit status
TIMED = {
    "one row": transaction(("update counters set n = n + 1 where id = 1",)),
    "three rows": transaction(*[("update counters set n = n + 1 where id = ?", row) for row in (1, 2, 3)]),
    "one row, with triggers": transaction(("update lines set units = units + 1 where id = 1",)),
}
_COUNTERS = (
    "create table counters (id integer primary key, n integer); insert into counters values (1, 0), (2, 0), (3, 0);"
)

Request = tuple[Action, str] | str  # a write and its request id, or the id of a decision to undo


def run(options: Namespace) -> dict[str, bool]:
    targets, timings = {}, []
    print("| engine | commits | kills: before the commit / after it | states that differ |\n| --- | --- | --- | --- |")
    for engine in ("sqlite", "postgresql"):
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            where = Path(folder) if engine == "sqlite" else stack.enter_context(PostgresServer())
            database, store = shop(engine, where, _COUNTERS), f"sqlite:///{folder}/store.db"
            counts = asyncio.run(_undo_a_run(database, store))
            print(f"| {engine} | {COMMITS} | {counts['before']} / {counts['after']} | {counts['wrong']} |", flush=True)
            targets[f"{engine}: each undo gives the rows from before its commit"] = not counts["wrong"]
            timings += asyncio.run(_time_keeping(database, store))
    print("\nMedian wall time of a commit through the gate, in turns.\n")
    print("| engine | write | ms with `undo_days = 0` | ms by default | ratio |\n| --- | --- | --- | --- | --- |")
    print(*timings, sep="\n")
    return targets


async def _undo_a_run(database: Bank, store: str) -> Counter[str]:
    chance, counts, commits = random.Random(26), Counter[str](), []
    children = multiprocessing.get_context("forkserver")
    children.set_forkserver_preload([__name__])

    async def after_a_kill(gate: Gate, request: Request, most_steps: int) -> Decision:
        """Send the request from a process that dies at a random step, and then again. No state may lie between."""
        before = contents(database)
        last_step = chance.choice([chance.randrange(most_steps), None])
        child = children.Process(target=_die_on_the_way, args=(database.url, store, request, last_step))
        child.start()
        child.join()
        left, decision = contents(database), await _send(gate, request)
        counts["wrong"] += left not in (before, contents(database))
        if child.exitcode == KILLED:
            counts["after" if decision.replayed else "before"] += 1
        return decision

    async with _gate(database.url, store) as gate:
        while len(commits) < COMMITS:
            before = contents(database)
            decision = await after_a_kill(gate, (random_write(chance), str(chance.random())), 50)
            if decision.executed and decision.effects:
                commits.append((decision.decision_id, before))
        for decision_id, before in reversed(commits):
            decision = await after_a_kill(gate, decision_id, 80)
            counts["wrong"] += not decision.executed or contents(database) != before
    return counts


def _die_on_the_way(url: str, store: str, request: Request, last_step: int | None) -> None:
    """Exit without any cleaning up after this many calls to the database or, with None, just after the commit."""
    steps = itertools.count()

    def dying(call: Callable[..., Any]) -> Callable[..., Any]:
        def counted(connection: Any, query: str, *values: Any) -> Any:
            answer = call(connection, query, *values)
            if next(steps) == last_step:
                os._exit(KILLED)
            return answer

        return counted

    def committing(call: Callable[..., Any]) -> Callable[..., Any]:
        def commit(*arguments: Any) -> None:
            call(*arguments)
            os._exit(KILLED)

        return commit

    for engine in (Sqlite, Postgres):
        engine.ask, engine.commit = dying(engine.ask), committing(engine.commit)  # type: ignore[method-assign]

    async def send() -> None:
        async with _gate(url, store) as gate:
            await _send(gate, request)

    asyncio.run(send())


async def _time_keeping(database: Bank, store: str) -> list[str]:
    lines = []
    async with _gate(database.url, store, undo_days=0) as without, _gate(database.url, store) as keeping:
        for title, action in TIMED.items():
            taken: dict[Gate, list[float]] = {without: [], keeping: []}
            for turn, gate in itertools.product(range(TIMES), taken):
                started = time.perf_counter()
                decision = await _send(gate, (action, f"{title} {turn} {gate is keeping}"))
                taken[gate].append((time.perf_counter() - started) * 1e3)
                assert decision.executed, decision.reason
            bare, kept = map(statistics.median, taken.values())
            lines.append(f"| {database.engine} | {title} | {bare:.1f} | {kept:.1f} | {kept / bare:.2f} |")
    return lines


@contextlib.asynccontextmanager
async def _gate(url: str, store_url: str, **options: Any) -> AsyncIterator[Gate]:
    store = await open_store(store_url)
    gate = Gate(store, in_place={"shop": Database(url, approve_above=None, timeout_s=15, **options)})
    try:
        yield gate
    finally:
        await gate.close()
        await store.close()


async def _send(gate: Gate, request: Request) -> Decision:
    if isinstance(request, str):
        return await gate.undos.undo(await gate.undos.changes(request))
    return await gate.admit("shop", request[0], execute=True, request_id=request[1])
