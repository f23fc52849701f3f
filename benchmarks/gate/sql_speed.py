"""The time that the gate adds to a committed write, on Chinook and as a table grows; and to the application's own."""

import asyncio
import random
import statistics
import tempfile
import time
from argparse import Namespace
from collections.abc import Mapping

from benchmarks.gate.chinook import ENGINES, Shop, shops
from turnout_bandit import open_store
from turnout_gate import Action, Database, Gate, SimulatorFault

TARGET_MS, TARGET_SLOWDOWN = 10, 1.05
SIZES = (10_000, 100_000, 1_000_000)
WARM_UP = 5
OVERDRAWN = {"overdrawn": "select id, -balance from account where balance < 0"}
_ACCOUNTS = """with recursive n(i) as (select {} union all select i + 1 from n where i < {})
    insert into account select i, case when i <= 20 then -5 else 100 end from n"""
_OWN_WRITES = {  # each with how often it is made
    "update one row": ("update {} set milliseconds = milliseconds + 1 where track_id = ?", 2000),
    "insert one row": ("insert into {} values (10000 + ?, 'New', 1, 1, 1, null, 1, 1, 1)", 2000),
    "delete one row": ("delete from {} where track_id = 10000 + ?", 2000),
    "update 1,000 rows": ("update {} set milliseconds = ? where track_id <= 1000", 200),
}


def run(options: Namespace) -> dict[str, bool]:
    targets = {}
    print(
        "Wall time of an update of one row, committed. The gate's includes its ledger, and its log in a SQLite file.\n"
    )
    print("| engine | database | ms alone | ms added: median | 95th percentile |\n| --- | --- | --- | --- | --- |")
    for engine in ENGINES:
        with shops(engine, options.shared) as (shop, _):
            update = "update track set milliseconds = milliseconds + 1 where track_id = ?"
            added = asyncio.run(_row("Chinook, four rules", shop, shop.rules, update, rows=3503, times=300))
            targets[f"{engine}: at most {TARGET_MS} ms added on Chinook"] = added <= TARGET_MS
            shop.run("create table account (id integer primary key, balance integer not null)")
            if engine == "postgresql":
                shop.run(f"grant select, update on account to agent; {Database(shop.url).setup_sql()}")
            update = "update account set balance = balance + 0 where id = ?"
            for last, size in zip((0, *SIZES), SIZES, strict=False):
                shop.run(_ACCOUNTS.format(last + 1, size))
                shop.run("vacuum analyze account" if engine == "postgresql" else "pragma wal_checkpoint(truncate)")
                asyncio.run(_row(f"{size:,} rows, one rule", shop, OVERDRAWN, update, rows=size, times=30))
                shop.run("create index overdrawn on account (id) where balance < 0")
                asyncio.run(_row(f"{size:,} rows, with an index", shop, OVERDRAWN, update, rows=size, times=100))
                shop.run("drop index overdrawn")
    with shops("postgresql", options.shared) as (shop, _):
        slowdown = _applications_writes(shop)
    targets[f"the application's own writes take at most {TARGET_SLOWDOWN} times as long"] = slowdown <= TARGET_SLOWDOWN
    return targets


def _applications_writes(shop: Shop) -> float:
    """Print a table of the same writes to two equal tables, one with the gate's trigger. Return the highest ratio."""
    shop.run("create table watched (like track including all); create table plain (like track including all)")
    shop.run(Database(shop.url).setup_sql())
    shop.run("drop trigger turnout_capture on plain; insert into watched table track; insert into plain table track")
    print("\nOn PostgreSQL, a writer that bypasses the gate. SQLite's file has no trigger of the gate's.\n")
    print("| committed write | median ms without the trigger | with it, as a ratio |\n| --- | --- | --- |")
    rng, ratios = random.Random(0), []
    for title, (text, times) in _OWN_WRITES.items():
        took: dict[str, list[float]] = {"plain": [], "watched": []}
        shop.run("vacuum analyze plain, watched")
        for turn in range(1, times + 1):
            for table in rng.sample(list(took), 2):
                started = time.perf_counter()
                shop.run(text.format(table), [turn])
                took[table].append((time.perf_counter() - started) * 1e3)
        plain, watched = (statistics.median(each) for each in took.values())
        ratios.append(watched / plain)
        print(f"| {title} | {plain:.2f} | {ratios[-1]:.3f} |", flush=True)
    return max(ratios)


async def _row(title: str, shop: Shop, rules: Mapping[str, str], update: str, *, rows: int, times: int) -> float:
    """Prints a row of the table, and returns the median of the milliseconds added."""
    rng, alone, added = random.Random(title), [], []
    with tempfile.TemporaryDirectory() as folder:
        store = await open_store(f"sqlite:///{folder}/store.db")
        gate = Gate(store, in_place={"shop": Database(shop.url, rules)})
        try:
            for turn in range(WARM_UP + times):  # in turns, so drift is shared
                action = Action("sql", {"statement": shop.spelt(update), "parameters": [rng.randint(1, rows)]})
                started = time.perf_counter()
                shop.run(update, [rng.randint(1, rows)])
                between = time.perf_counter()
                decision = await gate.admit("shop", action, execute=True, request_id=f"{title} {turn}")
                if not decision.executed:
                    raise SimulatorFault(decision.reason)
                alone.append((between - started) * 1e3)
                added.append((time.perf_counter() - between) * 1e3 - alone[-1])
        finally:
            await gate.close()
            await store.close()
    median, high = statistics.median(added[WARM_UP:]), statistics.quantiles(added[WARM_UP:], n=20)[-1]
    print(f"| {shop.engine} | {title} | {statistics.median(alone):.2f} | {median:.1f} | {high:.1f} |", flush=True)
    return median
