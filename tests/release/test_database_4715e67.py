"""A database as 4715e67 left it, with no setup run: its ledger is still read, and its waiting approval still holds.

That commit's gate wrote the rows in `ledger-4715e67.json`. Never write them again.
"""

import json
import shutil
import sqlite3
import time
from contextlib import ExitStack, closing

import pytest

from tests.release.upgrade import HERE, answers
from tests.support.postgres_server import PostgresServer
from turnout_bandit import open_store
from turnout_gate import Action, Database, Gate

LEDGER = json.loads((HERE / "ledger-4715e67.json").read_bytes())
ACCOUNTS = (
    "create table accounts (id integer primary key, balance integer)",
    "insert into accounts values (1, 90), (2, 50)",
)
OWN_LEDGER = "grant all on accounts to agent; alter table turnout_ledger owner to agent"
STATISTICS = "select attname from pg_stats where tablename = 'turnout_ledger'"


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
async def test_its_receipts_and_its_waiting_approval_hold(engine, tmp_path, monkeypatch):
    said, now = answers("4715e67"), time.time
    ahead_s = now() - said["at"]
    monkeypatch.setattr(time, "time", lambda: now() - ahead_s)  # or the approval would have expired
    with ExitStack() as stack:
        if engine == "sqlite":
            url, marks = f"sqlite:///{tmp_path}/bank.db", "?, ?, ?"
            owner = stack.enter_context(closing(sqlite3.connect(tmp_path / "bank.db", isolation_level=None)))
        else:
            server = stack.enter_context(PostgresServer("fsync=off"))
            url, marks, owner = server.url("postgres"), "%s, %s, %s", stack.enter_context(server.connect())
        for statement in (*ACCOUNTS, LEDGER["create"], *[OWN_LEDGER] * (engine == "postgresql")):
            owner.execute(statement)
        owner.cursor().executemany(f"insert into turnout_ledger values ({marks})", LEDGER["rows"])

        store = await open_store(f"sqlite:///{shutil.copy(HERE / 'store-4715e67.db', tmp_path)}")
        gate = Gate(store, in_place={"bank": Database(url, timeout_s=15)}, clock=time.time)
        debit = Action("sql", {"statement": LEDGER["statement"]})
        retried = await gate.admit("bank", debit, execute=True, request_id="debit-1", owner="bot")
        asked = await gate.approvals.answer(said["requests"]["bonus"]["decision_id"], True)
        approved = await gate.admit(
            "bank", asked.action, execute=True, owner=asked.owner, approval=asked.decision.decision_id
        )
        await gate.close()
        await store.close()

        assert (retried.replayed, retried.decision_id) == (True, LEDGER["decision_id"])
        assert retried.result["rows"] == [[90]] and approved.executed, approved.reason
        assert owner.execute("select balance from accounts order by id").fetchall() == [(100,), (60,)]
        if engine == "postgresql":  # where an agent could read the old rows that the ledger now holds
            owner.execute("analyze turnout_ledger")
            assert owner.execute(STATISTICS).fetchall() == [("committed_at",)]
