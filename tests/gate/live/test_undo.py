"""An undo as a decision: judged, done once, kept for a time, and right whatever dies."""

import asyncio
import contextlib
import itertools
import random
from functools import partial

import pytest

from tests.support.banks import Bank, Wire, sql
from tests.support.simulators import Clock, Flaky
from tests.support.undo_shop import contents, random_write, shop
from turnout_bandit.stores.urls import store_at
from turnout_gate import Conflict, InvalidAction, NotFound, SimulatorFault
from turnout_gate.databases.sqlite import Sqlite
from turnout_gate.live.excerpts import brief

DAY_S = 86_400
TABLES = ("accounts", "notes")
DEPOSIT = "update accounts set balance = balance + 5 where id = 1"


async def commit(gate, statement, **options):
    decision = await gate.admit("bank", sql(statement), execute=True, **options)
    assert decision.executed, decision.reason
    return decision.decision_id


async def undo(gate, decision_id, **options):
    return await gate.undos.undo(await gate.undos.changes(decision_id), **options)


async def test_a_commits_rows_can_be_read_and_are_undone_once(bank, open_gate):
    gate, other = open_gate(bank.database()), open_gate(bank.database())
    first, decision_id = contents(bank, TABLES), await commit(gate, "delete from accounts where id = 2", owner="bot")
    changes = await other.undos.changes(decision_id)
    assert sorted(changes.rows, key=str) == [
        {
            "table": "accounts",
            "key": {"id": 2},
            "before": {"id": 2, "family": "a", "balance": 50, "update": "y"},
            "after": None,
        },
        {"table": "notes", "key": {"id": 3}, "before": {"id": 3, "account": 2, "body": "third"}, "after": None},
    ]
    assert (await gate.undos.undo(changes, dry_run=True)).admitted and contents(bank, TABLES) != first

    answers = await asyncio.gather(gate.undos.undo(changes, owner="bot"), other.undos.undo(changes, owner="lead"))
    assert sorted(answer.replayed for answer in answers) == [False, True]
    assert contents(bank, TABLES) == first
    bank.run("delete from accounts where id = 2")
    again = await undo(gate, decision_id, owner="admin")
    assert again.replayed and not bank.run("select 1 from accounts where id = 2")
    assert {answer.decision_id for answer in answers} == {again.decision_id}
    assert (await gate.undos.changes(decision_id)).undone_by == again.decision_id
    logged, _ = await gate.decisions()
    assert [entry.action.tool for entry in logged] == ["undo", "sql"]


async def test_one_that_brings_back_a_violation_waits_for_a_person(bank, open_gate):
    gate = open_gate(bank.database())
    decision_id = await commit(gate, "update accounts set balance = 0 where id = 3")
    held = await undo(gate, decision_id, by_agent=False)
    assert (held.verdict, held.worsened, bank.balance(3)) == ("needs_approval", ["overdrawn:3"], 0)
    assert (await gate.undos.changes(held.decision_id)).rows[0]["after"]["balance"] == -20
    assert (await undo(gate, decision_id)).decision_id == held.decision_id

    await gate.approvals.answer(held.decision_id, True)
    bank.run("update accounts set balance = 5 where id = 4")  # now the family would be in debt too
    again = await undo(gate, decision_id)
    assert again.verdict == "needs_approval" and "family_debt:b" in again.reason
    await gate.approvals.answer(again.decision_id, True)
    assert (await undo(gate, decision_id)).executed and bank.balance(3) == -20


@pytest.mark.parametrize("then", ["refuse", "ask"])
async def test_so_does_one_that_a_rule_about_changes_objects_to(bank, open_gate, then):
    final = {"table": "notes", "when": "old.body = 'final'", "then": then}
    gate = open_gate(bank.database(changes={"final_is_final": final}))
    decision_id = await commit(gate, "update notes set body = 'final' where id = 1")
    held = await undo(gate, decision_id, by_agent=False)
    assert held.verdict == "needs_approval" and "final_is_final" in held.reason
    await gate.approvals.answer(held.decision_id, then == "refuse", note="leave it")
    answered = await undo(gate, decision_id)
    assert (answered.executed, answered.code) == ((True, None) if then == "refuse" else (False, "not_approved"))


async def test_its_approval_holds_although_a_trigger_draws_a_new_key_in_each_try(postgres, open_gate):
    entries = """create table entries (id serial primary key, amount numeric);
        create rule kept as on delete to entries do instead nothing;
        create function booked() returns trigger language plpgsql as
            $$ begin insert into entries (amount) values (new.balance - old.balance); return null; end $$;
        create trigger booked after update on accounts for each row execute function booked();"""
    bank = Bank("postgresql", postgres, entries)
    gate = open_gate(bank.database(changes={"debit": {"table": "entries", "when": "new.amount < 0", "then": "ask"}}))
    decision_id = await commit(gate, DEPOSIT)
    await gate.approvals.answer((await undo(gate, decision_id)).decision_id, True)
    assert (await undo(gate, decision_id)).executed
    assert bank.run("select amount from entries order by id") == [(5,), (-5,)]


async def test_so_does_an_agents_undo_of_an_approved_write_but_not_an_operators(bank, open_gate):
    gate, raising = open_gate(bank.database(approve_above=1)), "update accounts set balance = balance + 1"
    first, asked = contents(bank, TABLES), await gate.admit("bank", sql(raising), execute=True, owner="bot")
    with pytest.raises(Conflict, match="committed nothing"):
        await undo(gate, asked.decision_id)
    await gate.approvals.answer(asked.decision_id, True)
    decision_id = await commit(gate, raising, owner="bot", approval=asked.decision_id)
    assert "a person approved the write" in (await undo(gate, decision_id, owner="bot")).reason

    assert (await gate.undos.changes(asked.decision_id)).decision_id == decision_id
    # Overdrawn account 3 would be worse off again, which needs a person whoever asks.
    held = await undo(gate, asked.decision_id, by_agent=False)
    assert held.worsened == ["overdrawn:3"] and "a person approved the write" not in held.reason
    assert (
        await undo(open_gate(bank.database(rules={}, approve_above=1)), decision_id, owner="x", by_agent=False)
    ).executed
    assert contents(bank, TABLES) == first


async def test_an_operators_undo_is_the_writers_teams_and_no_agent_takes_it_back_alone(bank, open_gate):
    """With no tokens, an operator and the agents have one owner."""
    gate = open_gate(bank.database())
    undone = await undo(gate, await commit(gate, DEPOSIT, team="sales"), by_agent=False)
    assert (await gate.decision(undone.decision_id)).team == "sales"
    held = await undo(gate, undone.decision_id)
    assert held.verdict == "needs_approval" and "an operator has undone" in held.reason
    await gate.approvals.answer(held.decision_id, False)
    assert (await undo(gate, undone.decision_id)).code == "not_approved"
    second_thought = await undo(gate, undone.decision_id, by_agent=False)
    await gate.approvals.answer(second_thought.decision_id, True)
    assert (await undo(gate, undone.decision_id, by_agent=False)).executed and bank.balance(1) == 105


async def test_changes_outlast_the_store_and_are_kept_for_the_stated_time(bank, open_gate, monkeypatch):
    clock = Clock()
    monkeypatch.setattr("turnout_gate.databases.ledger.time.time", clock)
    gate = open_gate(bank.database(undo_days=2), clock=clock)
    decision_id, until = await commit(gate, DEPOSIT, owner="bot", team="sales"), clock() + 2 * DAY_S
    async with store_at("sqlite:///:memory:") as empty:
        forgetful = open_gate(bank.database(), empty, clock=clock)
        clock.now += 2 * DAY_S - 60
        changes = await forgetful.undos.changes(decision_id)
        assert (changes.owner, changes.team, changes.undo_until) == ("bot", "sales", pytest.approx(until, abs=1))
        clock.now += 120
        with pytest.raises(NotFound, match="no longer kept"):
            await forgetful.undos.changes(decision_id)
        await commit(forgetful, "update notes set body = '' where id = 1")
    assert len(bank.run("select 1 from turnout_ledger where id like 'gate:changes:%'")) == 1
    assert bank.run(f"select 1 from turnout_ledger where receipt like '%{decision_id}%'")  # its receipts stay


async def test_a_write_that_is_larger_than_any_result_is_read_and_undone(bank, open_gate):
    gate, long = open_gate(bank.database()), 300_000 * "é"
    bank.run(f"update notes set body = '{long}' where id = 1")
    decision_id = await commit(gate, "update notes set body = body || '!' where id = 1")
    [row] = (await gate.undos.changes(decision_id)).rows
    assert brief(row)["after"] == {"body": f"…{20 * 'é'}!"}
    assert (await undo(gate, decision_id)).executed and bank.run("select body from notes where id = 1") == [(long,)]


async def test_a_write_over_the_stated_size_says_so_and_none_is_kept_without_undo(bank, open_gate):
    gate = open_gate(bank.database(undo_mib=0.001))
    held = await gate.admit("bank", sql("update notes set body = ? where id = 1", 2000 * "x"), execute=True)
    assert (held.verdict, held.undoable) == ("needs_approval", False) and "undo_mib" in held.reason
    without = open_gate(bank.database(undo_days=0))
    decision_id = await commit(without, "update notes set body = 'y' where id = 1")
    assert not bank.run("select 1 from turnout_ledger where receipt like '%first%'")
    with pytest.raises(Conflict, match="weren't kept"):
        await undo(without, decision_id)


async def test_the_oldest_rows_go_once_all_writes_fill_the_stated_size(bank, open_gate):
    replicas = [open_gate(bank.database(undo_total_mib=0.1)) for _ in range(2)]
    bank.run(f"update notes set body = '{10_000 * 'x'}'")  # so a write keeps 40 KB: old and new, twice
    made = [await commit(replicas[n % 2], f"update notes set body = body || {n} where id = 1") for n in range(6)]
    assert len(bank.run("select 1 from turnout_ledger where id like 'gate:changes:%' or id like 'gate:kept:%'")) == 6
    assert [bool((await replicas[0].undos.changes(each)).rows) for each in made] == 3 * [False] + 3 * [True]
    with pytest.raises(Conflict, match="no longer"):
        await undo(replicas[0], made[0])
    assert (await undo(replicas[0], made[-1])).executed


async def test_old_rows_are_only_in_the_ledger_where_no_statement_reaches_them(bank, open_gate):
    database = bank.database()
    gate = open_gate(database)
    bank.run("update notes set body = 'hunter2'")
    for note in (1, 2, 3):
        await commit(gate, f"delete from notes where id = {note}")
    assert bank.run("select 1 from turnout_ledger where receipt like '%hunter2%'")
    stored = [value for _, value in await open_gate.store.get(await open_gate.store.keys(""))]
    assert "hunter2" not in str([stored, await open_gate.store.entries("gate:decisions")])

    bank.run("analyze turnout_ledger")
    bank.run("create view peek as select * from turnout_ledger")
    if bank.engine == "sqlite":
        tries = ["select * from 'turnout_ledger'", "delete from 'turnout_ledger'"]
    else:
        bank.run("grant all on peek to agent")
        tries = [
            "select pg_stats::text from pg_stats where tablename ~ 'ledger'",
            "select query from pg_stat_activity",
            "delete from peek",
        ]
    for statement in ("select * from turnout_ledger", "select * from peek", *tries):
        decision = await gate.admit("bank", sql(statement), execute=True)
        assert "hunter2" not in str(decision) and not decision.effects, statement
        with contextlib.suppress(InvalidAction):
            assert "hunter2" not in str(database.query(statement)), statement


class _Killer:
    """Ends a gate's work just after its nth call to the database. Its store is then gone too."""

    def __init__(self, database, monkeypatch):
        self.wire = Wire(database.server.port) if database.engine == "postgresql" else None
        self.url = self.wire and f"{database.server.url(database.name, port=self.wire.port)}?sslmode=disable"
        self.plan(None)
        ask = Sqlite.ask

        def dying(connection, query, *values):
            if self.has_killed:
                connection.close()
                raise SimulatorFault("killed")
            if next(self._calls) != self._at:
                return ask(connection, query, *values)
            with contextlib.suppress(InvalidAction):
                ask(connection, query, *values)
            self.has_killed = True
            return dying(connection, query)

        monkeypatch.setattr(Sqlite, "ask", dying)

    def plan(self, at):
        self._at, self._calls, self.has_killed = at, itertools.count(), False
        if self.wire:
            self.wire.plan(at, "after", stay_down=True, then=lambda: setattr(self, "has_killed", True))


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
async def test_a_run_is_undone_with_a_kill_at_each_step(engine, request, tmp_path, open_gate, monkeypatch):
    """benchmarks/gate/undo.py does this to a long run, with real processes."""
    database = shop(engine, tmp_path if engine == "sqlite" else request.getfixturevalue("postgres"))
    killer, store, chance = _Killer(database, monkeypatch), Flaky(open_gate.store), random.Random(3)
    store.fails = lambda operation: killer.has_killed
    gate, kills = open_gate(database.database(killer.url, rules={}), store), 0

    async def despite_kills(ask, stride):
        """Kill it at one call after another, until a try gets through. Each leaves the first rows or the last."""
        nonlocal kills
        states = [contents(database)]
        for step in itertools.count(chance.randrange(stride), stride):
            killer.plan(step)
            with contextlib.suppress(ConnectionError):
                decision = await ask()
            states.append(contents(database))
            if not killer.has_killed:
                break
            kills += 1
        killer.plan(None)
        assert all(state in (states[0], states[-1]) for state in states)
        return decision, states[0], states[-1]

    run = []
    for action in (random_write(random.Random(5)), sql("delete from tags where name = 'late'")):
        write = partial(gate.admit, "bank", action, execute=True, request_id=f"write {len(run)}")
        decision, before, after = await despite_kills(write, stride=13)
        assert decision.executed and after != before
        run.append((await gate.undos.changes(decision.decision_id), before))
    for stride, (changes, before) in zip((1, 13), reversed(run), strict=True):
        decision, _, after = await despite_kills(partial(gate.undos.undo, changes), stride)
        assert decision.executed and after == before
        assert (await gate.decision(decision.decision_id)).action.tool == "undo"
    assert kills > 20
    if killer.wire:
        killer.wire.close()
