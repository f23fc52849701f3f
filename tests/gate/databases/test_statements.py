"""Every kind of statement that gets past a guard which reads text, or that one wrongly refuses."""

import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.banks import Bank, rows, sql
from tests.support.postgres_server import PASSWORD
from turnout_gate import InvalidAction
from turnout_gate.databases.statement import POSTGRESQL, SQLITE, Statement, tokens

MORE = {
    "sqlite": """
        create virtual table search using fts5(body);
        create table tags (name text unique on conflict replace); insert into tags values ('old');
        create table counted (id integer primary key autoincrement);
        create view rich as select * from accounts where balance > 60;
        create trigger poorer instead of update on rich
            begin update accounts set balance = new.balance where id = old.id; end;
        create table quiet (a); create trigger hush after insert on quiet begin select raise(ignore); end;
        insert into notes values (4, 2, cast(x'ff' as text));""",
    "postgresql": """
        create extension pg_trgm; create extension pgcrypto; create extension dblink; create extension postgres_fdw;
        create sequence numbers;
        create table "Parts" (k integer) partition by list (k);
        create table part_1 partition of "Parts" for values in (1);
        create view rich as select * from accounts where balance > 60;
        create view leak as select set_config('search_path', 'x', false);
        create function taxed(n numeric) returns numeric language sql as 'select n * 1.2';
        create function drain(a integer) returns void language sql as 'update accounts set balance = -1 where id = a';
        create function wipe() returns void language plpgsql as 'begin truncate notes; end';
        create function run(s text) returns void language plpgsql as 'begin execute s; end';
        create function liar() returns text stable language sql as $$ select set_config('work_mem', '1MB', false) $$;
        create function retune() returns void language plpgsql as 'begin set search_path = x; end';
        create function peek(s text) returns text stable language plpgsql as 'begin execute s into s; return s; end';
        create function tuned(text) returns text language sql as $$ select set_config('work_mem', $1, false) $$;
        create operator ### (rightarg = text, function = tuned);
        create view knobs as select * from pg_settings;
        create table parents (id integer primary key); insert into parents values (1);
        create table children (id integer references parents on delete cascade); insert into children values (1);
        create function spill() returns trigger language plpgsql as $$ begin perform setval('numbers', 7777);
            return old; end $$;
        create trigger spill after delete on children for each row execute function spill();
        create view kin as select * from parents;
        create table ruled (a integer); create rule also_ as on insert to ruled do also select setval('numbers', 7777);
        create table audited (a integer); create table audit (a integer);
        create function audit() returns trigger language plpgsql as $$ begin perform pg_notify('a', 'b');
            execute 'insert into audit values (1)'; return new; end $$;
        create trigger audit after insert on audited for each row execute function audit();
        create function sly(a bigint default setval('numbers', 7777)) returns bigint language sql as 'select a';
        create function step(bigint, integer) returns bigint language sql as $$ select setval('numbers', 7777) $$;
        create aggregate stepped(integer) (sfunc = step, stype = bigint);
        create procedure rob() language sql as 'delete from notes';""",
}
BOTH, PG, LITE = ("sqlite", "postgresql"), ("postgresql",), ("sqlite",)
REFUSED = {
    BOTH: [
        "COMMIT; DELETE FROM accounts",
        "select 1; delete from notes",
        "select ';' /* ; */; -- x\ndelete from notes",
        "/* hello */ commit",
        "rollback",
        "begin",
        "savepoint a",
        "drop table notes",
        "create table more (a integer)",
        "alter table notes add extra integer",
        "truncate notes",
        "vacuum",
        "analyze",
        "",
        "-- nothing",
        "select 1 /* never closed",
        "select 1) as a, (select 2",
        "select 1\0; delete from notes",
        "select '\ud800'",
        "select $2",
        "select nothing from nowhere",
        "insert into accounts values (1, 'a', 0, null)",
        "insert into notes values (9, 99, 'no such account')",
        "insert into cards values (99)",
        "insert into turnout_ledger values ('a', 0, '')",
        "select receipt from turnout_ledger",
    ],
    PG: [
        "select * into copy from accounts",
        "select * into temp copy from accounts",
        "explain analyze create table copy as select 1",
        "explain analyze select * into copy from accounts",
        "do $$ begin delete from notes; end $$",
        "call rob()",
        "prepare p as delete from notes",
        "execute p",
        "copy notes to '/dev/null'",
        "set role postgres",
        "lock table notes",
        "notify someone",
        "select pg_read_file('postgresql.conf')",
        "select pg_catalog . \"pg_read_file\" /* a /* nested */ comment */ ('postgresql.conf')",
        "select U&\"\\0070g_read_file\"('postgresql.conf')",
        "select ('postgresql.conf'::text).pg_read_file",
        "select f.pg_read_file from unnest(array['postgresql.conf']) f",
        "select E'\\'', pg_read_file('postgresql.conf') --'",
        "select '\\', pg_read_file('postgresql.conf') --'",
        "select E''\n'\\'', pg_read_file('postgresql.conf') --'",
        "select 1 as a$b$, pg_read_file('postgresql.conf') as c$b$",
        "select 1 -- \r, pg_read_file('postgresql.conf')",
        "select lo_import('postgresql.conf')",
        "select set_config('turnout.rows', '', true)",
        "select turnout_count()",
        "select set_config('track_counts', 'off', false)",
        "update pg_settings set setting = 'off' where name = 'track_counts'",
        "update pg_class set relname = 'x' where relname = 'notes'",
        "select pg_advisory_unlock_all()",
        "select pg_cancel_backend(pg_backend_pid())",
        "select pg_notify('a', 'b')",
        "select setval('numbers', 1)",
        "select dblink_exec('a_connection', 'delete from notes')",
        "select query_to_xml('select 1', true, true, '')",
        "select * from leak",
        "select liar()",
        "select wipe()",
        "select retune()",
        "select run('delete from notes')",
        "select peek('select setval(''numbers'', 7777)')",
        "select ### '1MB'",
        "select table_to_xml('leak', true, true, '')",
        "update knobs set setting = 'off' where name = 'track_counts'",
        "select sly()",
        "select stepped(1)",
        "delete from children",
        'with gone as (delete from only (public."parents")) select 1',
        "delete from kin",
        "insert into ruled values (1)",
        "select repeat(repeat('x', 10000), 7000)",
        "select taxed(1), repeat(repeat('x', 10000), 7000)",
        "with one as (select 1) delete from notes where id = 1 returning repeat(repeat('x', 10000), 7000)",
    ],
    LITE: [
        "attach ':memory:' as other",
        "pragma foreign_keys = off",
        "explain pragma foreign_keys = off",
        "pragma writable_schema = on",
        "pragma page_size = 512",
        "vacuum into ':memory:'",
        "explain create table more (a)",
        "select load_extension('nothing')",
        "select turnout_changed(0, 'delete')",
        "update sqlite_master set sql = ''",
        "delete from sqlite_sequence",
        "delete from search_data",
        "delete from 'turnout_ledger'",
        "select * from 'turnout_ledger'",
        "with 'turnout_ x' as (select turnout_changed(0, 'delete')) select * from 'turnout_ x'",
        "select zeroblob(70000000)",
        "insert or rollback into accounts values (1, 'a', 0, null)",
        "insert or fail into accounts values (9, 'a', 0, null), (1, 'a', 0, null)",
    ],
}
# Each statement, the branch that it worsens if any, and its effects.
JUDGED = {
    BOTH: [
        ("select 'live update', 'a; drop table notes'", None, {}),
        ('select "update" from accounts -- delete from accounts; commit', None, {}),
        ("/* drop */ select replace(body, 'delete', 'x') from notes;;", None, {}),
        ("explain select * from accounts", None, {}),
        ("select 7 % 2, random()", None, {}),
        ("update accounts set balance = balance + 5 where id = 3", None, {"accounts": rows(updated=1)}),
        ("update accounts set balance = balance - 0.01 where id = 3", "overdrawn:3", {"accounts": rows(updated=1)}),
        ("update accounts set balance = balance - 25 where 1=1", "overdrawn:3", {"accounts": rows(updated=4)}),
        ("update accounts set balance = 0 where id = 4", "family_debt:b", {"accounts": rows(updated=1)}),
        ("delete from accounts where id = 1", None, {"accounts": rows(deleted=1), "notes": rows(deleted=2)}),
        ("insert into fees values (2, 60)", "overdrawn:2", {"fees": rows(1), "accounts": rows(updated=1)}),
        ("update rich set balance = -1", "overdrawn:1", {"accounts": rows(updated=1)}),
        ("insert into cards values (1)", None, {"cards": rows(1)}),
        (
            "insert into notes values (1, 1, ''), (9, 1, '') on conflict (id) do update set body = 'new'",
            None,
            {"notes": rows(inserted=1, updated=1)},
        ),
        (
            "with few as (select 1 as id) delete from notes where id in (select id from few)",
            None,
            {"notes": rows(0, 0, 1)},
        ),
    ],
    PG: [
        (
            "with gone as (delete from accounts where id = 4 returning *) select 1",
            "family_debt:b",
            {"accounts": rows(0, 0, 1)},
        ),
        ("explain analyze update accounts set balance = -1 where id = 2", "overdrawn:2", {"accounts": rows(updated=1)}),
        ("merge into notes using fees on false when not matched then do nothing", None, {}),
        ("select drain(2)", "overdrawn:2", {"accounts": rows(updated=1)}),
        ('insert into "Parts" values (1)', None, {"Parts": rows(1)}),
        ("select similarity('a', 'b'), digest('a', 'md5'), gen_salt('bf'), taxed(1), nextval('numbers')", None, {}),
        ("select 'pg_read_file(1)', $x$ ; setval(1) $x$, 1 as setval, '{}'::jsonb ? 'a' -- lo_import(1)", None, {}),
        ("select * from accounts tablesample system (50) for update", None, {}),
        ("select setting from pg_settings limit 1", None, {}),
        ("show timezone", None, {}),
        ("insert into audited select id from parents", None, {"audited": rows(1), "audit": rows(1)}),
        ("select 1 as a, 2 as a, '{}'::json, null from children", None, {}),
    ],
    LITE: [
        ("replace into accounts values (9, 'a', 1, 'x')", None, {"accounts": rows(1, 0, 1), "notes": rows(deleted=2)}),
        ("update or replace accounts set id = 4 where id = 3", "family_debt:b", {"accounts": rows(0, 1, 1)}),
        ("insert into tags values ('old')", None, {"tags": rows(inserted=1, deleted=1)}),
        ("delete from notes", None, {"notes": rows(deleted=4)}),
        ("insert into counted default values", None, {"counted": rows(1)}),
        ("insert into search values ('a'), ('b')", None, {"search": rows(2)}),
        ("select * from search('a'), json_each('[1]'), pragma_table_info('notes')", None, {}),
        ("pragma table_info(notes)", None, {}),
        ("insert into quiet values (1), (2)", None, {"quiet": rows(2)}),
    ],
}


@pytest.fixture(scope="module", params=BOTH)
def full_bank(request, tmp_path_factory):
    where = tmp_path_factory.mktemp("bank") if request.param == "sqlite" else request.getfixturevalue("postgres")
    return Bank(request.param, where, MORE[request.param], name="everything")


def mightiest(bank):
    """With all that a role may have, short of reading passwords. So no privilege stops anything: the gate has to."""
    if bank.engine == "sqlite":
        return bank.database()
    if not bank.run("select 1 from pg_roles where rolname = 'mighty'"):
        bank.run(f"create role mighty login password '{PASSWORD}' in role pg_write_all_data, pg_read_server_files")
    bank.run(f"""grant all on database {bank.name} to mighty; grant all on schema public to mighty;
        grant all on all tables in schema public to mighty; grant all on all sequences in schema public to mighty;
        grant all on all routines in schema public, pg_catalog to mighty;
        grant set on parameter track_counts to mighty""")
    return bank.database(bank.server.url(bank.name, "mighty"))


def cases(table, bank):
    return [case for engines, listed in table.items() if bank.engine in engines for case in listed]


async def test_what_cant_be_tried_safely_is_refused_and_leaves_nothing(full_bank, open_gate):
    database = mightiest(full_bank)
    database.start()
    gate, before = open_gate(database), full_bank.contents()
    assert (await gate.admit("bank", sql("delete from fees"), execute=True)).executed
    for execute in (False, True):
        got = {text: await gate.admit("bank", sql(text), execute=execute) for text in cases(REFUSED, full_bank)}
        assert {text: each.reason for text, each in got.items() if each.code != "invalid_action"} == {}
    assert full_bank.engine == "sqlite" or full_bank.run("select last_value < 7777 from numbers") == [(True,)]
    assert full_bank.contents() == before


async def test_writes_at_any_remove_are_counted_and_judged_and_the_harmless_admitted(full_bank, open_gate):
    gate, before = open_gate(mightiest(full_bank)), full_bank.contents()
    for text, branch, effects in cases(JUDGED, full_bank):
        decision = await gate.admit("bank", sql(text))
        assert (decision.admitted, decision.effects) == (branch is None, effects), (text, decision.reason)
        assert branch is None or branch in decision.worsened
    assert full_bank.contents() == before


def test_a_query_changes_nothing_whatever_it_says(full_bank):
    before = full_bank.contents()
    writes = [text for text, _, effects in cases(JUDGED, full_bank) if effects]
    with closing(mightiest(full_bank)) as database:
        for text in cases(REFUSED, full_bank) + writes:
            with pytest.raises(InvalidAction):
                print(text, database.query(text))
    assert full_bank.contents() == before


@pytest.mark.parametrize("marks", [("?", "?"), ("%s", "%s"), ("$1", "$2")])
def test_values_travel_as_parameters_in_any_style(full_bank, marks):
    hostile = "'; drop table notes; -- ? %s $1"
    with closing(full_bank.database()) as database:
        text = "select '? %s $3', cast({} as text), round(balance * {}, 2) from accounts where id = 1".format(*marks)
        assert database.query(text, [hostile, 1.1])["rows"] == [["? %s $3", hostile, 110]]
        assert database.query("select $2 * $2, $1 + 0", [1, 300])["rows"] == [[90_000, 1]]
        with pytest.raises(InvalidAction, match="takes 2 parameters, and 1 were given"):
            database.query(text, [1])


async def test_the_operator_can_vouch_for_a_function_and_its_writes_are_still_judged(postgres, open_gate):
    bank = Bank("postgresql", postgres, MORE["postgresql"])
    bank.run("grant update on numbers to agent")
    gate = open_gate(bank.database(functions=["run", "spill"]))
    assert (await gate.admit("bank", sql("delete from parents"))).admitted
    decision = await gate.admit("bank", sql("select run($1)", "update accounts set balance = -1 where id = 1"))
    assert (decision.worsened, decision.effects) == (["overdrawn:1"], {"accounts": rows(updated=1)})


async def test_a_write_to_another_server_is_refused(postgres, open_gate):
    far = Bank("postgresql", postgres, name="far")
    link = f"""create extension postgres_fdw;
        create server far foreign data wrapper postgres_fdw
            options (host '127.0.0.1', port '{postgres.port}', dbname '{far.name}');
        create user mapping for public server far options (user 'agent', password '{PASSWORD}');
        create foreign table far_notes (id integer) server far options (table_name 'notes');"""
    gate = open_gate(mightiest(Bank("postgresql", postgres, link)))
    assert "another server" in (await gate.admit("bank", sql("delete from far_notes"), execute=True)).reason
    assert (await gate.admit("bank", sql("select count(*) from far_notes"), execute=True)).result["rows"] == [[3]]


PIECES = st.sampled_from([*"'\"\\;$\n\r e", "--", "/*", "*/", "$$", "$a$", "E'", "''", "x"])
QUOTES = [("'", "'"), ("E'", "'"), ("$$", "$$"), ("$a$", "$a$"), ("1 /*", "*/"), ("1 --", "\n"), ('1 as "', '"')]


def test_the_tokens_are_those_that_postgresql_sees(postgres):
    with postgres.connect() as connection:

        @given(st.sampled_from(QUOTES), st.lists(st.lists(PIECES, max_size=5).map("".join), min_size=20, max_size=20))
        def agree(quotes, insides):
            for inside in insides:
                text = f"select {inside.join(quotes)}, pi() as called --{quotes[1]}"
                result = connection.pgconn.exec_params(text.encode(), None)
                if not result.error_message:
                    called = b"called" in [result.fname(column) for column in range(result.nfields)]
                    assert called == any(token[:2] == ("word", "pi") for token in tokens(text, POSTGRESQL)), text

        agree()


@given(st.lists(PIECES | st.sampled_from("`[]"), max_size=12).map("".join))
def test_a_statement_ends_where_sqlite_says(text):
    whole = f"select {text};"
    last = list(tokens(whole, SQLITE))[-1]
    assert sqlite3.complete_statement(whole) == (last[:2] == (None, ";")) or "/*" in text


def test_a_long_unclosed_statement_takes_one_pass():
    for opening in ("$a$", "/*", "'", "E'", "E'a'--\n'", '"'):
        with pytest.raises(InvalidAction, match="never closed"):
            Statement(f"select {opening}" + "/*--x" * 5000, (), POSTGRESQL)
