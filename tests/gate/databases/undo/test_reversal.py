"""An undo gives the first rows again, exactly, or the write says beforehand that it can't be undone."""

import random

import pytest

from tests.support.banks import TABLES as BANK_TABLES
from tests.support.banks import Bank, sql
from tests.support.undo_shop import TABLES, contents, random_write, shop, transaction
from turnout.admission.undo_messages import change_list
from turnout_gate import Database


@pytest.fixture(params=["sqlite", "postgresql"])
def where(request, tmp_path):
    """An engine, and the place for its database."""
    return request.param, tmp_path if request.param == "sqlite" else request.getfixturevalue("postgres")


async def commit(gate, action):
    decision = await gate.admit("bank", sql(action) if isinstance(action, str) else action, execute=True)
    assert decision.executed and decision.undoable, decision.reason
    return decision.decision_id


async def undo(gate, decision_id):
    return await gate.undos.undo(await gate.undos.changes(decision_id))


async def check_each_is_undone(gate, database, tables, statements):
    first = contents(database, tables)
    for statement in statements:
        decision_id = await commit(gate, statement)
        assert contents(database, tables) != first, statement
        undone = await undo(gate, decision_id)
        assert undone.executed, (statement, undone.reason)
        assert contents(database, tables) == first, statement


async def test_undoing_a_random_run_in_reverse_passes_through_each_earlier_state(where, open_gate):
    database, chance = shop(*where), random.Random(26)
    gate, run = open_gate(database.database(rules={})), []
    while len(run) < 25:
        before = contents(database)
        decision = await gate.admit("bank", random_write(chance), execute=True, request_id=str(chance.random()))
        assert decision.executed or decision.code == "invalid_action", decision.reason
        if decision.executed and decision.effects:
            assert decision.undoable, decision.reason
            run.append((decision.decision_id, before))
    for decision_id, before in reversed(run):
        undone = await undo(gate, decision_id)
        assert undone.executed, undone.reason
        assert contents(database) == before


async def test_a_swap_of_unique_values_is_undone_also_where_a_trigger_changed_the_same_rows(where, open_gate):
    database = shop(*where)
    swap = [("update invoices set place = ? where place = ?", *step) for step in ((0, 3), (3, 4), (4, 0))]
    raising = ("update lines set price = price + 1",)
    writes = [transaction(("delete from customers where id = 3",), raising, *swap), transaction(*swap, raising)]
    await check_each_is_undone(open_gate(database.database(rules={})), database, TABLES, writes)


async def test_an_undo_can_be_undone(where, open_gate):
    database = shop(*where)
    gate = open_gate(database.database(rules={}))
    decision_id = await commit(gate, "delete from customers where id = 1")
    deleted = contents(database)
    undone = await undo(gate, decision_id)
    assert undone.effects["customers"] == {"inserted": 3, "updated": 0, "deleted": 0}
    assert (await undo(gate, undone.decision_id)).executed
    assert contents(database) == deleted


async def test_nothing_is_undone_where_a_row_has_changed_since(where, open_gate):
    database = shop(*where)
    gate = open_gate(database.database(rules={}))
    for write, since, said in (
        ("update tags set name = 'gold' where name = 'vip'", "insert into tags values ('vip')", "can't be put back"),
        ("update customers set credit = 5 where id < 3", "update customers set email = 'z' where id = 2", "(id 2) has"),
        ("update lines set units = 4 where id = 1", "update lines set units = 2 where id = 2", "invoices (id 1) has"),
        ("insert into visits values ('once', 1)", "delete from visits where page = 'once'", "a row of visits has"),
        ("insert into tags values ('red')", "insert into tagged values (4, 'red')", "also delete a row of tagged"),
        ("delete from tagged where customer = 5", "delete from tags where name = 'late'", "can't be put back"),
        ("delete from visits where page = 'cart'", "alter table visits add browser text", "visits has been altered"),
    ):
        decision_id = await commit(gate, write)
        database.run(since)
        before, refused = contents(database), await undo(gate, decision_id)
        assert (refused.verdict, refused.code, refused.executed) == ("error", "conflict", False), write
        assert said in refused.reason
        assert contents(database) == before


async def test_later_writes_to_other_rows_stay(where, open_gate):
    database = shop(*where)
    gate = open_gate(database.database(rules={}))
    decision_id = await commit(gate, "delete from visits where page = 'home'")
    database.run("insert into visits values ('home', 0.1), ('help', 2)")
    assert (await undo(gate, decision_id)).executed
    assert database.run("select page, count(*) from visits where page like 'h%' group by 1 order by 1") == [
        ("help", 1),
        ("home", 4),
    ]


async def test_rows_that_refer_to_each_other_come_back(where, open_gate):
    staff = "create table staff (id integer primary key, store integer not null references stores on delete cascade);"
    stores = {
        "sqlite": f"create table stores (id integer primary key, manager integer references staff); {staff}",
        "postgresql": f"""create table stores (id integer primary key, manager integer); {staff}
            alter table stores add foreign key (manager) references staff;""",
    }
    rows = (
        "insert into stores values (1, null); insert into staff values (1, 1), (2, 1); update stores set manager = 2;"
    )
    database = Bank(*where, stores[where[0]] + rows)
    gate = open_gate(database.database())
    await check_each_is_undone(gate, database, ["stores", "staff"], ["delete from stores"])


async def test_postgresql_values_and_tables_of_every_kind_come_back(postgres, open_gate):
    database = Bank(
        "postgresql",
        postgres,
        r"""create type mood as enum ('sad', 'glad'); create domain code as char(3) check (value <> '');
        create table "line" ("100%s" int primary key, j json, b jsonb, a int[], t timestamptz, i interval,
            f float8, n numeric, m mood, c code, y bytea, p point, r int4range, v tsvector, "o""k" bool);
        insert into public.line values (1, '{"a": 1,  "a": 2}', 'null', '[2:3]={1,NULL}', 'infinity',
            '-1 day +2 hours', '-0', 1.500, 'sad', 'a', '\x00ff', '(1,2)', '[1,5)', 'a:1', true);
        insert into public.line ("100%s", t, f, n)
            values (2, '2020-06-01 12:00:00.000001+02', 0.1::float8 + 0.2, 'NaN');
        create table events (day int, what text) partition by range (day);
        create table early partition of events for values from (0) to (10);
        create table late (what text, day int); alter table events attach partition late for values from (10) to (20);
        insert into events values (1, 'a'), (11, 'a'), (1, 'a');
        create table seats (id int primary key, place int unique deferrable); insert into seats values (1, 1), (2, 2);
        create table logins (id int primary key, secret text); insert into logins values (1, 'hashed');
        create function hashed() returns trigger language plpgsql as
            $$ begin new.secret := md5(new.secret); return new; end $$;
        create trigger zz_hashed before insert or update on logins for each row execute function hashed();""",
    )
    database.run(f"alter database {database.name} set timezone = 'Asia/Kolkata'")
    statements = [
        "delete from public.line",
        "update public.line set j = '1', b = null, n = 1.5, f = 0, t = now(), a = '{1,NULL}'",
        'update public.line set "100%s" = "100%s" + 10',
        "update events set day = 15 where day = 1",
        "delete from early",
        "insert into events values (11, 'a')",
        "update seats set place = 3 - place",
        "delete from logins",
        "update logins set secret = 'new'",
        "insert into fees values (1, 5)",  # whose trigger is deferred
    ]
    tables = ["(select line::text from public.line) as rows", "events", "seats", "logins", "fees", "accounts"]
    await check_each_is_undone(open_gate(database.database()), database, tables, statements)
    gate = open_gate(database.database())
    look_alike = await commit(gate, "update public.line set b = null, n = 1.5 where b = 'null'")
    [row] = change_list(await gate.undos.changes(look_alike), brief=True)["changes"]
    assert (row["before"], row["after"]) == ({"b": "null", "n": "1.500"}, {"b": None, "n": "1.5"})
    database.run("update logins set secret = 'x'")
    assert database.run("select secret = md5('x') from logins") == [(True,)]


async def test_sqlite_values_and_tables_of_every_kind_come_back(tmp_path, open_gate):
    database = Bank(
        "sqlite",
        tmp_path,
        """create table things (name text collate nocase primary key on conflict replace, anything,
            twice as (anything * 2));
        insert into things values ('a', 1), ('b', 1.0), ('c', x'00ff'), ('d', 9e999), (null, '1'), (null, '1'),
            ('e', cast(x'ff00fe' as text)), ('f', 9223372036854775807);
        create table pairs (a, b, c, primary key (a, b)) without rowid; insert into pairs values (1, 1, 1), (1, 2, 2);
        create table posts (slug text unique, body text); create virtual table search using fts5(body, content=posts);
        create trigger indexed after insert on posts
            begin insert into search (rowid, body) values (new.rowid, new.body); end;
        create trigger unindexed after delete on posts
            begin insert into search (search, rowid, body) values ('delete', old.rowid, old.body); end;
        insert into posts values ('x', 'red fox'), ('y', 'blue hen');""",
    )
    statements = [
        "delete from things",
        "update things set anything = 1",
        "insert into things values ('A', 2)",
        "update things set name = upper(name)",
        "update pairs set b = b + 10",
        transaction(("delete from pairs where b = 1",), ("replace into pairs values (1, 2, 'new'), (1, 1, 1)",)),
        "delete from posts where slug = 'x'",
    ]
    things = "(select name, hex(anything), typeof(anything), quote(twice) from things)"
    tables = [things, "pairs", "(select rowid, * from posts)", "(select rowid from search('fox'))"]
    await check_each_is_undone(open_gate(database.database()), database, tables, statements)


def refusing(where, event, table, how):
    """Write what keeps the gate from one kind of write to a table."""
    if where[0] == "sqlite":
        return f"create trigger kept before {event} on {table} begin select raise({how}, 'append only'); end;"
    return f"""create function kept() returns trigger language plpgsql as $$ begin raise 'append only'; end $$;
        create trigger kept before {event} on {table} for each row execute function kept();"""


@pytest.mark.parametrize("how", ["abort", "rollback"])
async def test_an_append_only_audit_table_keeps_its_rows_and_records_the_undo(where, open_gate, how):
    by_rights = where[0] == "postgresql" and how == "rollback"
    database = shop(*where, "" if by_rights else refusing(where, "delete", "audit", how))
    if by_rights:
        database.run("alter function audited security definer; revoke all on audit from agent")
    gate, others = open_gate(database.database(rules={})), TABLES[:-1]
    first, [[audited]] = contents(database, others), database.run("select count(*) from audit")
    write = await gate.admit("bank", sql("update invoices set total = 99 where id = 1"), execute=True)
    assert write.executed and write.undoable and "leaves the rows that triggers added to audit" in write.reason

    undone = await undo(open_gate(database.database(rules={})), write.decision_id)
    assert undone.executed and undone.effects["audit"] == {"inserted": 1, "updated": 0, "deleted": 0}
    assert contents(database, others) == first
    assert (await undo(gate, undone.decision_id)).executed
    assert database.run("select what from audit")[audited:] == [("total 99",), ("total 17",), ("total 99",)]
    await check_each_is_undone(gate, database, others, ["delete from lines where id < 3", "delete from customers"])
    assert not (await gate.admit("bank", sql("insert into audit values ('its own row')"))).undoable


@pytest.mark.parametrize("how", ["abort", "rollback"])
async def test_a_write_that_cannot_be_undone_says_so_before_it_loses_anything(where, open_gate, how):
    if where[0] == "postgresql" and how == "rollback":
        return
    database = shop(*where, refusing(where, "delete", "tags", how))
    gate, first = open_gate(database.database(rules={})), contents(database)
    write = transaction(("insert into tags values ('gold')",), ("update visits set seconds = 9 where page = 'cart'",))
    for decision in (await gate.admit("bank", write), held := await gate.admit("bank", write, execute=True)):
        assert (decision.verdict, decision.undoable) == ("needs_approval", False)
        assert "can't be undone" in decision.reason and "append only" in decision.reason
    assert contents(database) == first
    await gate.approvals.answer(held.decision_id, True)
    assert (await gate.admit("bank", write, execute=True, approval=held.decision_id)).executed
    changes = await gate.undos.changes(held.decision_id)
    assert (len(changes.rows), changes.undo_until) == (2, None) and "append only" in changes.obstacle

    added = await gate.admit("bank", sql("insert into tags values ('an insert loses nothing')"), execute=True)
    assert (added.executed, added.undoable) == (True, False)
    unasked = open_gate(database.database(rules={}, ask_without_undo=False))
    write = transaction(("insert into tags values ('red')",), ("delete from visits where page = 'cart'",))
    assert (await unasked.admit("bank", write, execute=True)).executed


async def test_an_old_row_that_breaks_a_constraint_is_noticed_each_time(where, open_gate):
    unchecked = {
        "sqlite": "insert into notes values (8, 98, 'orphan');",
        "postgresql": "insert into notes values (8, 1, ''); alter table notes add check (body <> '') not valid;",
    }
    gate = open_gate(Bank(*where, unchecked[where[0]]).database())
    await commit(gate, "delete from notes where id = 1")
    assert (await gate.admit("bank", sql("delete from notes where id = 8"))).undoable is False


async def test_the_roles_rights_are_part_of_it(postgres, open_gate):
    database = Bank("postgresql", postgres)
    database.run("revoke insert on notes from agent; revoke select on shifts from agent")
    database.run("grant select (doctor) on shifts to agent")
    gate = open_gate(database.database())
    refused = await gate.admit("bank", sql("delete from notes where id = 1"))
    assert refused.undoable is False and "permission denied" in refused.reason

    decision_id = await commit(gate, "update shifts set on_call = 0 where doctor = 'p'")
    assert (await gate.undos.changes(decision_id)).rows[0]["before"] == {"doctor": "p"}
    database.run("update shifts set on_call = 7 where doctor = 'p'")
    assert (await undo(gate, decision_id)).code == "conflict"
    database.run("update shifts set on_call = 0 where doctor = 'p'")
    assert (await undo(gate, decision_id)).executed
    assert database.run("select on_call from shifts") == [(1,), (1,)]


async def test_an_agent_is_not_shown_rows_that_a_cascade_took_from_behind_a_policy(postgres, open_gate):
    policy = "alter table notes enable row level security; create policy shown on notes using (body <> 'second');"
    database = Bank("postgresql", postgres, policy)
    gate = open_gate(database.database())
    await commit(gate, "update notes set body = 'mine' where id = 3")
    held = await gate.admit("bank", sql("delete from accounts where id = 1"), execute=True)
    assert (held.verdict, held.undoable) == ("needs_approval", False)
    changes = await gate.undos.changes(held.decision_id)
    assert "second" in str(change_list(changes, brief=False))
    assert "second" not in str([held, change_list(changes, brief=False, for_agent=True)])

    database.run("alter policy shown on notes with check (true)")  # now the hidden row can be put back
    undone = await undo(gate, await commit(gate, "delete from accounts where id = 1"))
    changes = await gate.undos.changes(undone.decision_id)
    assert "second" in str(change_list(changes, brief=False))
    assert "second" not in str([undone, change_list(changes, brief=False, for_agent=True)])


async def test_with_no_triggers_a_write_says_that_it_cannot_be_undone_and_goes_on(postgres, open_gate):
    database = Database(postgres.url(postgres.create(BANK_TABLES, triggers=False)), triggers=False, timeout_s=15)
    decision = await open_gate(database).admit("bank", sql("delete from notes where id = 1"), execute=True)
    assert (decision.executed, decision.undoable) == (True, False) and "triggers = false" in decision.reason
