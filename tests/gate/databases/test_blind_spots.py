"""Set-ups in which the gate couldn't see what it must, or an agent could see what it mustn't."""

import asyncio
import os
from contextlib import closing

import pytest

from tests.support.banks import Bank, rows, sql
from tests.support.machine import free_port
from tests.support.postgres_server import PASSWORD
from turnout_bandit import open_store
from turnout_gate import Database, GateError, InvalidState

OVERDRAW = sql("update accounts set balance = -500 where id = 1")
HIDE = """alter table accounts enable row level security;
    create policy solvent on accounts using (balance >= 0) with check (true);"""
STALE = "create materialized view debts as select id, balance from accounts;"
WAYS_TO_READ = {
    "directly": "",
    "by a view": "create view way as select * from {source}",
    "by a function": """create function way() returns table (id integer, balance numeric) language plpgsql stable
        as 'begin return query select each.id, each.balance from {source} as each; end'""",
}


def refusal_of_start(database):
    with closing(database), pytest.raises(InvalidState) as raised:
        database.start()
    return str(raised.value)


@pytest.mark.parametrize(
    ("hiding", "source", "way"),
    [(HIDE, "accounts", "directly"), (HIDE, "accounts", "by a function"), *((STALE, "debts", w) for w in WAYS_TO_READ)],
)
async def test_a_rule_that_cant_see_the_rows_stops_the_start(postgres, open_gate, hiding, source, way):
    bank = Bank("postgresql", postgres, hiding + WAYS_TO_READ[way].format(source=source))
    read = {"directly": source, "by a view": "way", "by a function": "way()"}[way]
    rules = {"overdrawn": f"select id, -balance from {read} where balance < 0"}
    assert source in refusal_of_start(bank.database(rules=rules))
    unstarted = await open_gate(bank.database(rules=rules)).admit("bank", OVERDRAW, execute=True)
    assert unstarted.code == "fault" and source in unstarted.reason and bank.balance(1) == 100


def test_a_function_that_has_no_row_to_run_on_yet_is_searched_too(postgres):
    owed = """create function owed(integer) returns numeric language plpgsql
        as 'begin return (select 1 from public.debts); end'"""
    bank = Bank("postgresql", postgres, STALE + owed)
    assert "view debts" in refusal_of_start(bank.database(rules={"owing": "select account, owed(account) from fees"}))


async def test_a_policy_that_comes_after_the_start_admits_nothing(postgres, open_gate):
    bank = Bank("postgresql", postgres)
    gate = open_gate(database := bank.database())
    assert database.start() == []
    bank.run(HIDE)
    assert "BYPASSRLS" in (await gate.admit("bank", OVERDRAW, execute=True)).reason and bank.balance(1) == 100


async def test_statements_still_obey_policies_and_may_read_materialized_views(postgres, open_gate):
    bank = Bank("postgresql", postgres, HIDE + STALE + "create view everyone as select * from accounts")
    database = bank.database(rules={"overdrawn": "select id, -balance from everyone where balance < 0"})
    gate = open_gate(database)
    assert database.start() == []
    assert (await gate.admit("bank", sql("insert into accounts values (9, 'z', -1)"))).worsened == ["overdrawn:9"]
    done = await gate.admit(
        "bank", sql("update accounts set family = 'c' where id in (select id from debts)"), execute=True
    )
    assert (done.executed, done.effects) == (True, {"accounts": rows(updated=3)})


@pytest.mark.parametrize("now", ["'now'::timestamptz", "timestamptz 'now'", "now()"])
async def test_a_rules_present_is_the_present(postgres, open_gate, now):
    bank = Bank("postgresql", postgres, "create table bills (id integer, due timestamptz)")
    gate = open_gate(bank.database(rules={"late": f"select id, 1 from bills where due < {now}"}))
    assert (await gate.admit("bank", sql("delete from fees"), execute=True)).verdict == "pass"
    [[moment]] = bank.run("select now()::text")
    assert (await gate.admit("bank", sql("insert into bills values (1, ?)", moment))).worsened == ["late:1"]


async def test_a_quoted_column_that_is_renamed_doesnt_silence_its_rule(tmp_path, open_gate):
    bank = Bank("sqlite", tmp_path)
    gate = open_gate(database := bank.database(rules={"idle": 'select doctor, 1 from shifts where "on_call" = 0'}))
    assert database.start() == []
    bank.run("alter table shifts rename on_call to on_duty")
    assert (await gate.admit("bank", sql("update shifts set on_duty = 0"), execute=True)).code == "fault"


UNCOUNTED = """
    create view far as select * from generate_series(1, 3) as id;
    create function elsewhere() returns trigger language plpgsql as 'begin return old; end';
    create trigger elsewhere instead of delete on far for each row execute function elsewhere();
    create view known as select doctor from shifts;
    create function enlist() returns trigger language plpgsql
        as 'begin insert into shifts values (new.doctor, 1) on conflict do nothing; return new; end';
    create trigger enlist instead of insert on known for each row execute function enlist();
    create access method other type table handler heap_tableam_handler;
    create table stored_otherwise (id integer) using other;
    create table spread (id integer); insert into spread values (1);
    create table pg_dist_partition as select 'spread'::regclass as logicalrelid;"""


async def test_rows_that_postgresql_doesnt_count_are_not_committed(postgres, open_gate):
    """`pg_dist_partition` is where Citus lists its tables."""
    bank = Bank("postgresql", postgres, UNCOUNTED, name="uncounted")
    gate = open_gate(bank.database())
    for text in (
        "delete from far",
        "delete from far returning id",
        "insert into stored_otherwise values (1)",
        "with gone as (delete from spread returning id) select count(*) from gone",
    ):
        assert "no limit could apply" in (await gate.admit("bank", sql(text), execute=True)).reason, text
    upsert = await gate.admit("bank", sql("insert into known values ('p'), ('new')"), execute=True)
    assert (upsert.executed, upsert.effects) == (True, {"shifts": rows(inserted=1)})
    assert (
        await gate.admit("bank", sql("delete from notes where id in (select id from spread)"), execute=True)
    ).executed


async def test_rows_that_sqlite_doesnt_count_are_not_committed(tmp_path, open_gate):
    search = """create virtual table search using fts5(body); insert into search values ('a'), ('b');
        create view found as select rowid as id from search;
        create trigger forget instead of delete on found begin delete from search where rowid = old.id; end;
        create trigger learn after insert on notes begin insert into search values (new.body); end;"""
    gate = open_gate(Bank("sqlite", tmp_path, search).database())
    assert "can't be counted" in (await gate.admit("bank", sql("delete from found"), execute=True)).reason
    assert (await gate.admit("bank", sql("insert into notes values (9, 1, 'c')"), execute=True)).executed


async def test_a_superuser_is_refused_with_sql_that_makes_a_role_that_works(postgres, open_gate):
    bank = Bank("postgresql", postgres, name="lesser")
    bank.run("drop table turnout_ledger")
    url = postgres.url(bank.name, "postgres")
    hashes = sql("select rolpassword from pg_authid")
    assert (await open_gate(bank.database(url)).admit("bank", hashes, execute=True)).code == "fault"
    with closing(bank.database(url)) as database, pytest.raises(GateError, match="superuser"):
        database.query("select 1")
    assert "superuser" in refusal_of_start(bank.database(f"{url}?options=-crole%3Dagent"))

    assert "turnout database setup NAME" in refusal_of_start(bank.database(url))
    gate = open_gate(lesser := bank.database(postgres.url(bank.name, "turnout")))
    assert PASSWORD not in lesser.setup_sql()
    bank.run(lesser.setup_sql())
    assert lesser.start() == []
    assert (await gate.admit("bank", sql("insert into fees values (1, 1)"), execute=True)).executed
    assert (await gate.admit("bank", hashes, execute=True)).code == "invalid_action"
    bank.run("grant pg_read_all_data to turnout")
    assert "pg_authid" in refusal_of_start(bank.database(postgres.url(bank.name, "turnout")))


async def test_a_store_of_turnouts_is_no_database_under_any_name(tmp_path, open_gate):
    await (await open_store(f"sqlite:///{tmp_path}/store.db")).close()
    os.link(tmp_path / "store.db", tmp_path / "shop.db")
    url = f"sqlite:///{tmp_path}/shop.db"
    assert "Turnout's own store" in refusal_of_start(Database(url))
    assert (await open_gate(Database(url)).admit("bank", sql("select * from records"), execute=True)).code == "fault"


async def test_an_error_is_the_same_whatever_the_password_and_names_nobody(postgres):
    for port in (free_port(), postgres.port):
        said = set()
        for password in ("server", "agent", "failed", "127.0.0.1", "postgres", "e"):
            with closing(Database(f"postgresql://agent:{password}@127.0.0.1:{port}/postgres")) as database:
                with pytest.raises(GateError) as raised:
                    await asyncio.to_thread(database.query, "select 1")
                said.add(str(raised.value))
        [message] = said
        assert not any(word in message for word in ("server", "agent", "127.0.0.1", "postgres", "*"))
        assert ("password authentication failed" if port == postgres.port else "Connection refused") in message
    with pytest.raises(InvalidState, match=r"^its url can't be read"):  # the host is missing, so it stands as the port
        Database(f"postgresql://agent:{PASSWORD}/postgres")
