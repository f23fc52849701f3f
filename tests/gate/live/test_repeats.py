"""The same write twice with no request id; and reads, which keep no writer waiting."""

import asyncio
import threading

import pytest

from tests.support.banks import Bank, rows, sql
from tests.support.simulators import Clock
from turnout_bandit import open_store
from turnout_gate import Action
from turnout_gate.databases.connection import DatabaseConnection
from turnout_gate.databases.postgres import LOCK
from turnout_gate.databases.sqlite import Sqlite

DEBIT = sql("update accounts set balance = balance - ? where id = 1", 10)


async def test_the_same_write_within_a_minute_is_refused_and_names_the_first(bank, open_gate):
    clock = Clock()
    gate = open_gate(bank.database(), clock=clock)
    first = await gate.admit("bank", DEBIT, execute=True, owner="ann")
    clock.now += 59
    again = await gate.admit("bank", DEBIT, execute=True, owner="ann")
    assert (again.verdict, again.code, again.executed, again.reward) == ("error", "repeated", False, None)
    assert f"committed 59 s ago, as decision {first.decision_id}" in again.reason and bank.balance(1) == 90
    clock.now += 1
    assert (await gate.admit("bank", DEBIT, execute=True, owner="ann")).executed

    clock.now += 50
    assert (await gate.admit("bank", DEBIT, execute=True, owner="ann", request_id="meant")).executed
    clock.now += 50
    made_up = {"execute": True, "owner": "ann", "request_id": "made up", "unless_repeated": True}
    assert (await gate.admit("bank", DEBIT, **made_up)).code == "repeated" and bank.balance(1) == 70
    clock.now += 10
    assert [(await gate.admit("bank", DEBIT, **made_up)).replayed for _ in range(2)] == [False, True]


async def test_a_retry_that_leaves_out_what_was_empty_is_the_same_write(bank, open_gate):
    gate, text = open_gate(bank.database()), "update accounts set balance = balance - 1 where id = 1"
    spellings = [Action("sql", {"statement": text} | more) for more in ({}, {"parameters": []}, {"parameters": None})]
    assert [(await gate.admit("bank", each, execute=True)).code for each in spellings] == [None, "repeated", "repeated"]


async def test_nothing_else_counts_as_a_repeat(bank, open_gate):
    gate, late = open_gate(bank.database()), sql("delete from notes where id = 9")
    for action, options in (
        (DEBIT, {"dry_run": True}),
        (DEBIT, {}),
        (DEBIT, {"dry_run": True}),
        (DEBIT, {"owner": "another"}),
        (sql(DEBIT.arguments["statement"], 11), {}),
        *[(sql("select * from accounts"), {})] * 2,
        (late, {}),
        (sql("insert into notes values (9, 1, '')"), {}),
    ):
        assert (await gate.admit("bank", action, execute=True, **options)).admitted
    assert (await gate.admit("bank", late, execute=True)).effects == {"notes": rows(deleted=1)}
    refused = sql("update accounts set balance = -1")
    assert [(await gate.admit("bank", refused, execute=True)).code for _ in range(2)] == ["worsens"] * 2


async def test_of_equal_writes_at_once_on_replicas_that_share_no_store_one_is_committed(bank, open_gate):
    stores = [await open_store("sqlite:///:memory:") for _ in range(3)]
    gates = [open_gate(bank.database(), store) for store in stores]
    decisions = await asyncio.gather(*(gate.admit("bank", DEBIT, execute=True) for gate in gates * 2))
    assert sorted(decision.code or "" for decision in decisions) == [""] + ["repeated"] * 5 and bank.balance(1) == 90
    for store in stores:
        await store.close()


@pytest.mark.parametrize("execute", [False, True])
@pytest.mark.parametrize(
    "text", ["select * from accounts", "/* why */ with a as (select 1) select replace('a', 'b', 'c')"]
)
async def test_writers_go_on_while_a_read_is_under_way(bank, open_gate, monkeypatch, text, execute):
    if bank.engine == "sqlite":
        bank.run("pragma journal_mode = wal")
    reading, written, serve = threading.Event(), threading.Event(), DatabaseConnection.serve

    def slow_to_end(self, statement):
        ran = serve(self, statement)
        if statement.text == text:
            reading.set()
            written.wait(60)
        return ran

    monkeypatch.setattr(DatabaseConnection, "serve", slow_to_end)
    gate = open_gate(bank.database(timeout_s=10))
    read = asyncio.create_task(gate.admit("bank", sql(text), execute=execute, request_id="read"))
    try:
        assert await asyncio.to_thread(reading.wait, 60)
        bank.run(
            "delete from fees" if bank.engine == "sqlite" else f"set lock_timeout = 1; select pg_advisory_lock({LOCK})"
        )
        assert (await gate.admit("bank", DEBIT, execute=True)).executed and not read.done()
    finally:
        written.set()
    assert ((await read).admitted, (await read).executed) == (True, execute)


async def test_a_slow_read_of_a_file_outside_wal_mode_moves_to_a_copy(tmp_path, open_gate, monkeypatch):
    bank, (reading, written), serve = Bank("sqlite", tmp_path), (threading.Event(), threading.Event()), Sqlite._run

    def slow_on_the_copy(self, *given):
        if self._file != bank.file:
            reading.set()
            written.wait(60)
        return serve(self, *given)

    monkeypatch.setattr(Sqlite, "_run", slow_on_the_copy)
    counting = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 2e6) select count(*) from n"
    gate = open_gate(bank.database())
    read = asyncio.create_task(
        gate.admit("bank", sql(f"select ({counting}), sum(balance) from accounts"), execute=True)
    )
    try:
        assert await asyncio.to_thread(reading.wait, 60)
        bank.run("update accounts set balance = -1 where id = 2")
        assert (await gate.admit("bank", DEBIT, execute=True)).executed
    finally:
        written.set()
    assert (await read).result["rows"] == [[2_000_000, 160]]


async def test_a_select_that_writes_is_still_committed_once(postgres, open_gate):
    functions = """create sequence tickets;
        create function pay() returns void language sql as 'update accounts set balance = balance - 1 where id = 1';
        create function try_to_pay() returns bool language plpgsql
            as 'begin perform pay(); return true; exception when others then return false; end';
        create function claim() returns bool language plpgsql as 'begin
            if exists (select from cards) then return false; end if; insert into cards values (1); return true; end';"""
    bank = Bank("postgresql", postgres, functions)
    gate = open_gate(bank.database())
    for text in ("select pay()", "select try_to_pay()", "select claim()"):
        assert [(await gate.admit("bank", sql(text), execute=True)).code for _ in range(2)] == [None, "repeated"]
    assert bank.balance(1) == 98
    for text in ("select nextval('tickets')", "select id from accounts where id = 1 for share"):
        assert (await gate.admit("bank", sql(text), execute=True)).result["rows"] == [[1]]
