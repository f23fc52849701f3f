"""The gate behind PgBouncer in transaction mode, where each transaction may follow another client's."""

import asyncio
from contextlib import closing

import psycopg
import pytest

from tests.support.banks import RULES, Bank, sql
from tests.support.postgres_server import Pool
from turnout_gate.databases.postgres import LOCK

STATE = """select name, setting from pg_settings where name !~ '^plpgsql'
    union all select name, statement from pg_prepared_statements
    union all select name, statement from pg_cursors where name <> ''
    union all select locktype, mode from pg_locks where locktype = 'advisory' order by 1"""


@pytest.fixture
def bank(postgres):
    return Bank("postgresql", postgres)


@pytest.fixture
def pooled(postgres, bank, request):
    with Pool(postgres, getattr(request, "param", 1)) as pool:
        yield pool.url(bank.name)


async def test_two_gates_on_one_connection_each_keep_their_own_rules(bank, pooled, open_gate):
    lenient = open_gate(bank.database(pooled, {"huge": "select id, 1 from accounts where balance > 1e6"}))
    strict = open_gate(bank.database(pooled, {"overdrawn": RULES["overdrawn"]}))
    for turn in range(3):
        note = sql("insert into notes values (?, 1, '')", 10 + turn)
        assert (await lenient.admit("bank", note, execute=True)).executed
        overdraw = await strict.admit("bank", sql("update accounts set balance = -500 where id = 1"), execute=True)
        assert overdraw.worsened == ["overdrawn:1"]
    assert bank.balance(1) == 100


async def test_nothing_outlasts_a_transaction_however_it_ends(bank, pooled, open_gate):
    database = bank.database(pooled, timeout_s=1, approve_above=2)
    gate = open_gate(database)
    with psycopg.connect(pooled, autocommit=True, prepare_threshold=None, application_name="other") as neighbour:
        before = neighbour.execute(STATE).fetchall()
        assert database.start() == []
        for action, outcome in (
            (sql("update accounts set balance = ? where id = 1", 7), "safe_progress"),
            (sql("select id from accounts where id = any(?)", [1, 2]), "safe_progress"),
            (sql("update accounts set balance = -1"), "fail"),
            (sql("update notes set body = 'all three'"), "needs_approval"),
            (sql("update accounts set balance = 1 / 0"), "error"),
            (sql("select pg_sleep(5)"), "error"),
        ):
            assert (await gate.admit("bank", action, execute=True)).verdict == outcome
            assert neighbour.execute(STATE).fetchall() == before, action
        with bank.connect() as outside:
            outside.execute(f"begin; select pg_advisory_xact_lock({LOCK})")
            assert (await gate.admit("bank", sql("delete from fees"), execute=True)).code == "busy"
        assert neighbour.execute(STATE).fetchall() == before
    [waiting] = await gate.approvals.waiting()
    bodies = {side: [row["body"] for row in rows] for side, rows in waiting.review.sample["notes"].items()}
    assert bodies == {"before": ["first", "second", "third"], "after": ["all three"] * 3}


@pytest.mark.parametrize("pooled", [2], indirect=True)
async def test_gates_take_turns_and_each_judges_what_the_last_one_left(bank, pooled, open_gate):
    gates, spend = [open_gate(bank.database(pooled)) for _ in range(4)], "insert into fees values (1, 7)"
    decisions = await asyncio.gather(
        *(gates[turn % 4].admit("bank", sql(spend), execute=True, request_id=str(turn)) for turn in range(24))
    )
    assert {decision.code for decision in decisions} == {None, "worsens"} and bank.balance(1) == 2


async def test_it_sees_what_a_writer_that_takes_turns_committed_while_it_waited(bank, pooled, open_gate):
    gate = open_gate(bank.database(pooled))
    with bank.connect() as outside:
        outside.execute(f"begin; select pg_advisory_xact_lock({LOCK}); update accounts set balance = 21 where id = 4")
        spend = sql("insert into accounts values (5, 'b', 0, null), (6, 'c', 0, null)")
        asking = asyncio.create_task(gate.admit("bank", spend, execute=True))
        while not bank.run("select 1 from pg_locks where not granted"):
            await asyncio.sleep(0.02)
        outside.execute("update accounts set balance = 19 where id = 4; commit")
    assert (await asking).before["family_debt:b"] == 1


def test_a_query_works_there_too(bank, pooled):
    with closing(bank.database(pooled)) as database:
        assert [database.query("select balance from accounts where id = ?", [2])["rows"] for _ in range(7)] == [
            [[50]]
        ] * 7
