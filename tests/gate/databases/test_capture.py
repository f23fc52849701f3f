"""Each changed row is known, exactly, or the gate says that it isn't."""

import random
from collections import Counter
from contextlib import closing

import psycopg
import pytest

from tests.support.banks import Bank, rows, sql, transaction
from tests.support.postgres_server import PASSWORD, Pool
from tests.support.server import turnout
from tests.support.shops import send
from turnout_gate import InvalidAction, InvalidState

ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n)"
TANGLE = """
    create table tree (id integer primary key, up integer references tree on delete cascade on update cascade,
        n integer, name text unique);
    create table heap (n integer);
    insert into tree values (1, null, 0, 'a'), (2, 1, 0, 'b'), (3, 1, 0, 'c'), (4, 2, 0, 'd'), (5, null, 0, 'e');
    insert into heap values (1), (1), (2), (3);"""
BUMP = "update tree set n = n + 1 where id = new.id + 1; insert into heap values (new.n);"
TRIGGERS = {
    "sqlite": f"create trigger bump after update of name on tree begin {BUMP} end;",
    "postgresql": f"""create function bump() returns trigger language plpgsql as $$ begin
            begin delete from heap; raise exception 'undone'; exception when raise_exception then null; end;
            {BUMP} return new; end $$;
        create trigger bump after update of name on tree for each row execute function bump();""",
}
MOVES = [
    "update tree set name = name || '{n}' where id >= {n}",
    "update tree set id = id + 10 where id = {n}",
    "update tree set n = {n} where up = {m}",
    "delete from tree where id = {n}",
    "insert into tree values ({n}, null, {m}, 'n{m}') on conflict (id) do update set name = 'u{n}'",
    "update heap set n = n + 1 where n <= {n}",
    "delete from heap where n = {n}",
    "insert into heap values ({n})",
]
REPLACING = [
    "replace into tree values ({n}, null, 7, 'b')",
    "update or replace tree set name = 'e', id = {m} where id = {n}",
]


def test_the_net_rows_are_the_difference_between_two_readings(open_shop):
    shop = open_shop(**{engine: TANGLE + triggers for engine, triggers in TRIGGERS.items()})
    dice, moves, tried = random.Random(1), MOVES + REPLACING * 2 * (shop.engine == "sqlite"), 0

    def text(row):
        return tuple(str(value) for value in row)

    def contents(attempt):
        return Counter((name, text(row)) for name in ("tree", "heap") for row in attempt.ask(f"select * from {name}"))

    with closing(shop.database(rules={})) as database:
        for _ in range(60):
            texts = [move.format(n=dice.randint(1, 5), m=dice.randint(1, 5)) for move in dice.choices(moves, k=3)]
            with database.attempt(exclusive=False) as attempt:
                expected = contents(attempt)
                try:
                    change = attempt.apply(transaction(*texts))
                except InvalidAction:
                    continue
                tried += 1
                expected.subtract((row.table.name, text(row.before.values())) for row in change.rows if row.before)
                assert min(expected.values()) >= 0 and not change.unseen, texts
                expected.update((row.table.name, text(row.after.values())) for row in change.rows if row.after)
                assert +expected == contents(attempt), texts
    assert tried > 40


def changed(bank, text, *parameters):
    with closing(bank.database()) as database, database.attempt(exclusive=False) as attempt:
        return attempt.apply(sql(text, *parameters)).rows


def test_postgresqls_values_are_exact_whatever_the_sessions_settings(postgres):
    more = """create table odd (a integer, gone integer, b text, c text, d float8, e timestamptz, f bytea, g json,
            h integer[], i boolean, j integer generated always as (a + 1) stored, primary key (b, a));
        alter table odd drop gone;"""
    bank = Bank("postgresql", postgres, more)
    for setting in (
        "extra_float_digits = -3",
        "timezone = 'Asia/Tokyo'",
        "bytea_output = escape",
        "client_min_messages = error",
    ):
        bank.run(f"alter database bank set {setting}")
    hard = 'a "b", (c)\\\né'
    values = r"""1, $1, '', 0.1::float8 + 0.2, '2020-01-01 09:00', '\x00ff', '{"a":  null}', '{1,NULL}', null"""
    [row] = changed(bank, f"insert into odd values ({values})", hard)
    exact = [
        "1",
        hard,
        "",
        "0.30000000000000004",
        "2020-01-01 00:00:00+00",
        r"\x00ff",
        '{"a":  null}',
        "{1,NULL}",
        None,
        "2",
    ]
    assert list(row.after.values()) == exact
    shown = row.json()
    assert (shown["key"], shown["before"]) == ({"b": hard, "a": 1}, None)
    assert [shown["after"][name] for name in "dfghj"] == [0.1 + 0.2, r"\x00ff", {"a": None}, [1, None], 2]


def test_sqlites_values_are_exact_in_a_table_of_any_shape(tmp_path):
    wide = ", ".join(f"c{place} default {place}" for place in range(200))
    bank = Bank("sqlite", tmp_path, f"create table odd (rowid, b, c, d, e, {wide});")
    [row] = changed(bank, "insert into odd (rowid, b, c, d, e) values (1.0, x'', '', cast(x'ff00' as text), '1')")
    assert [repr(value) for value in row.after.values()] == [
        "1.0",
        "b''",
        "''",
        r"'\udcff\x00'",
        "'1'",
        *map(str, range(200)),
    ]


def test_the_rows_that_replace_deletes_are_found_by_any_unique_index(tmp_path):
    more = """create table users (name text collate nocase primary key, mail text, seat integer, live integer)
            without rowid;
        create unique index by_mail on users (lower(mail) desc);
        create unique index by_seat on users (seat) where live;
        insert into users values ('a', 'A@x', 1, 1), ('b', 'b@x', 2, 1), ('c', 'c@x', 2, 0), ('d', 'd@x', 4, 1);"""
    bank = Bank("sqlite", tmp_path, more)
    for text, deleted in (
        ("replace into users values ('D', 'a@X', 2, 1)", "abd"),
        ("replace into users values ('e', 'e@x', 2, 0)", ""),
        ("insert or ignore into users values ('a', 'b@x', 4, 1)", ""),
    ):
        assert "".join(sorted(row.before["name"] for row in changed(bank, text) if row.after is None)) == deleted


async def test_a_statement_far_over_the_limit_is_stopped_near_it(bank, open_gate):
    endless = f"{ENDLESS} insert into notes select i + 10, 1, '' from n"
    if bank.engine == "sqlite":  # which would first collect the rows of a SELECT
        endless = f"{ENDLESS} insert into notes select i + 10, 1, '' from (select i from n limit 100000)"
    for options in ({}, {"triggers": False}):
        gate = open_gate(bank.database(max_rows=10, **options))
        for text in (endless, f"{endless} returning id, id"):
            decision = await gate.admit("bank", sql(text))
            assert (decision.code, decision.effects) == ("too_many_rows", None) and "stopped" in decision.reason
    if bank.engine == "postgresql":
        assert bank.run("select pg_relation_size('notes') <= 3 * 8192") == [(True,)]


async def test_without_its_trigger_an_update_or_a_delete_waits_until_setup_is_run(postgres, open_gate, tmp_path):
    bank = Bank("postgresql", postgres)
    bank.run("create table later (a integer); grant all on later to agent; alter table notes disable trigger user")
    gate = open_gate(database := bank.database(name="shop"))
    [warning] = database.start()
    assert "later, notes" in warning and "turnout database setup shop" in warning
    assert (await send(gate, "insert into later values (1)")).effects == {"later": rows(1)}
    texts = ("update later set a = 2", "delete from accounts where id = 2")
    for text in texts:
        asked = await send(gate, text)
        assert asked.approval == "waiting" and "`turnout database setup shop --config FILE`" in asked.reason
    await gate.approvals.answer(asked.decision_id, True)
    assert (await send(gate, text, approval=asked.decision_id)).executed
    judged = open_gate(bank.database(changes={"r": {"table": "later", "when": "new.a > 5", "then": "refuse"}}))
    assert (await send(judged, "insert into later values (9)")).approval == "waiting"

    (tmp_path / "turnout.toml").write_text(f'[databases.shop]\nurl = "{bank.url}"\n', encoding="utf-8")
    script = turnout("database", "setup", "shop", "--config", tmp_path / "turnout.toml").stdout
    bank.run("create table secret (a integer)")
    for _ in range(2):
        bank.run(script)
    assert PASSWORD not in script and bank.run("select has_table_privilege('agent', 'secret', 'select')") == [(False,)]
    assert database.start() == []
    for text in (texts[0], "delete from notes where id = 1"):
        assert (await send(gate, text)).executed


async def test_an_operator_who_will_have_no_triggers_keeps_the_counts(postgres, open_gate):
    bank = Bank("postgresql", postgres)
    bank.run("drop function turnout_capture, turnout_count cascade")
    gate = open_gate(database := bank.database(triggers=False, approve_above=3))
    assert database.start() == [] and "trigger turnout" not in database.setup_sql()
    done = await send(gate, "update notes set body = '' where id < 3")
    assert (done.executed, done.effects, done.result["columns"]) == (True, {"notes": rows(updated=2)}, [])
    assert "4 rows of notes" in (await send(gate, "delete from notes where id < 3")).reason
    assert "every row of shifts" in (await send(gate, "delete from shifts")).reason
    assert (await send(gate, "delete from accounts where id = 3")).approval == "waiting"
    with pytest.raises(InvalidState, match="needs the gate's triggers"):
        bank.database(triggers=False, changes={"r": {"table": "notes", "when": "true", "then": "ask"}})


async def test_a_capture_that_is_switched_off_midway_is_noticed(postgres, open_gate):
    more = """create function quietly() returns void language sql set turnout.rows = ''
        as 'delete from notes where id = 1'"""
    gate = open_gate(Bank("postgresql", postgres, more).database())
    assert "can't see which rows of notes" in (await send(gate, "select quietly()")).reason


async def test_each_change_to_the_schema_is_seen_by_the_next_write(postgres, open_gate):
    """The catalogs' answers are kept between transactions."""
    more = """create sequence numbers; create view bodies as select 1 as id where false;
        create function tidy() returns integer language sql as 'select 1'"""
    bank = Bank("postgresql", postgres, more)
    with closing(bank.database(rules={"mine": "select id, 1 from bodies"})) as database:

        def write():
            with database.attempt(exclusive=False) as attempt:
                attempt.violations()
                [row] = attempt.apply(sql("delete from notes where id = 1 and tidy() = 1")).rows
                return row.json(), attempt.violations()

        assert write() == write()
        bank.run("alter table notes rename body to words")
        assert write()[0]["before"] == {"id": 1, "account": 1, "words": "first"}
        bank.run("alter table notes drop constraint notes_pkey")
        assert write()[0]["key"] is None
        bank.run("revoke select on notes from agent; grant select (id) on notes to agent")
        assert write()[0]["before"] == {"id": 1}
        bank.run("create or replace view bodies as select 1 as id where not exists (select from notes where id = 1)")
        assert write()[1] == {"mine:1": 1}
        bank.run("create or replace function tidy() returns integer language sql as $$ select setval('numbers', 1) $$")
        with pytest.raises(InvalidAction, match="setval"):
            write()


async def test_no_statement_reaches_the_ledger(bank, open_gate):
    bank.run("create view receipts as select * from turnout_ledger")
    if bank.engine == "postgresql":
        bank.run("grant all on receipts to agent")
    gate = open_gate(bank.database())
    assert (await send(gate, "delete from notes where id = 1")).executed
    for text in ("select * from receipts", "update notes set body = (select max(receipt) from receipts)"):
        assert "the gate's own table" in (await send(gate, text)).reason


async def test_other_writers_hear_nothing_and_a_role_sees_only_its_columns(postgres, open_gate):
    bank = Bank("postgresql", postgres)
    bank.run(f"""drop role if exists clerk; create role clerk login password '{PASSWORD}';
        grant update on notes to clerk;
        revoke select on notes from agent; grant select (id, account) on notes to agent""")
    heard = []
    with psycopg.connect(postgres.url(bank.name, "clerk")) as clerk:
        clerk.add_notice_handler(heard.append)
        clerk.execute("update notes set account = 1")
        clerk.execute("set turnout.rows = 100; set turnout.steps = 0; update notes set account = 2")
    assert heard == []
    with Pool(postgres) as pool, closing(bank.database(pool.url(bank.name))) as database:
        with database.attempt(exclusive=True) as attempt:
            [row] = attempt.apply(sql("delete from notes where id = 1")).rows
        assert row.json()["before"] == {"id": 1, "account": 2}
