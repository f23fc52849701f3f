"""Rules over each changed row's `old` and `new`."""

from contextlib import closing

import pytest

from tests.support.banks import Bank, rows, transaction
from tests.support.shops import UNBALANCED, send
from turnout_gate import InvalidState


def rule(table, when, then="refuse"):
    return {"table": table, "when": when, "then": then}


RULES = {
    "paid_is_final": rule("invoices", "old.status = 'paid'"),
    "large": rule("lines", "old is null and new.amount > 20 -- a comment, with 100%", "ask"),
    "kept": rule("Lines", "new is null and old is not null and old.invoice in (select 2 from invoices)"),
    "anything": rule("invoices", "true", "allow"),
}


async def test_each_row_is_judged_by_its_net_change(open_shop, open_gate):
    gate = open_gate(database := open_shop().database(rules={}, changes=RULES))
    assert database.start() == [] and database.describe()["changes"]["kept"]["then"] == "refuse"
    status = "update invoices set status = '{}' where id = {}".format
    for statements, verdict, words in (
        ([status("void", 1)], "fail", "the rule paid_is_final refuses the update of invoices (id 1) by statement 1"),
        (["delete from invoices where id = 1"], "fail", "the delete from invoices (id 1)"),
        (["delete from invoices where id = 2"], "fail", "the rule kept refuses the delete from lines (id 3)"),
        (["update invoices set id = 9 where id = 3"], "pass", ""),
        ([status("paid", 1)], "pass", ""),
        ([status("void", 1), status("paid", 1)], "pass", ""),
        ([status("paid", 2), "update invoices set total = 5 where id = 2"], "pass", ""),
        (["insert into lines values (9, 3, 20)"], "pass", ""),
        (["insert into lines values (9, 3, 100.5)"], "needs_approval", "the rule large asks about the insert into"),
        (
            ["insert into lines values (9, 3, 1)", "update lines set amount = 21 where id = 9"],
            "needs_approval",
            "large",
        ),
        (["insert into lines values (9, 3, 21)", "delete from lines where id = 9"], "pass", ""),
        (["insert into lines values (9, 3, 21)", status("void", 1)], "fail", "by statement 2"),
    ):
        decision = await gate.admit("bank", transaction(*statements))
        assert decision.verdict == verdict and words in decision.reason, (statements, decision.reason)
        assert verdict != "fail" or (decision.code, decision.reward) == ("forbidden_change", -1)


async def test_a_change_that_also_breaks_a_rule_is_refused_for_both(open_shop, open_gate):
    gate = open_gate(open_shop().database(rules={"unbalanced": UNBALANCED}, changes=RULES))
    decision = await send(gate, "update invoices set total = 0 where id = 1")
    assert (decision.code, decision.worsened) == ("forbidden_change", ["unbalanced:1"])


async def test_an_approval_lifts_no_refusal(open_shop, open_gate):
    shop = open_shop()
    gate, raised = (
        open_gate(shop.database(changes=RULES, approve_above=0)),
        "update invoices set total = 1 where id = 2",
    )
    asked = await send(gate, raised)
    await gate.approvals.answer(asked.decision_id, True)
    shop.run("update invoices set status = 'paid'")
    assert (await send(gate, raised, approval=asked.decision_id)).code == "forbidden_change"


def test_a_wrong_one_is_named_at_the_start(bank):
    bank.run("create view people as select * from accounts")
    for wrong in (
        rule("acounts", "true"),
        rule("people", "true"),
        rule("all acounts", "true"),
        rule("turnout_ledger", "true"),
        rule("accounts", "old.balanse < 0"),
        rule("accounts", 'old."balanse" < 0'),
        rule("accounts", "balance < 0"),
        rule("accounts", "old.balance <"),
        rule("accounts", "true) or (true"),
        rule("accounts", "true; delete from notes"),
        rule("accounts", "old.balance < $1"),
        rule("accounts", " "),
        rule("accounts", "true", "deny"),
        {"table": "accounts", "when": "true"},
        *[rule("accounts", "old.family")] * (bank.engine == "postgresql"),
    ):
        with (
            pytest.raises(InvalidState, match="the rule mine, "),
            closing(bank.database(changes={"mine": wrong})) as db,
        ):
            print(wrong, db.start())


async def test_one_whose_table_or_column_is_renamed_admits_nothing(bank, open_gate):
    gate = open_gate(database := bank.database(changes={"mine": rule("shifts", "new.on_call = 0")}))
    database.start()
    bank.run("alter table shifts rename on_call to on_duty")
    assert (await send(gate, "update shifts set on_duty = 0 where doctor = 'p'")).code == "fault"
    bank.run("alter table shifts rename to rota")
    assert "no table shifts" in (await send(gate, "update rota set on_duty = 0 where doctor = 'p'")).reason


async def test_values_compare_as_their_columns_do_in_sqlite(tmp_path, open_gate):
    more = "create table t (state text collate nocase, n integer); insert into t values ('PAID', 5);"
    gate = open_gate(
        Bank("sqlite", tmp_path, more).database(changes={"r": rule("t", "old.state = 'paid' and old.n = '5'")})
    )
    assert (await send(gate, "delete from t")).code == "forbidden_change"


async def test_one_covers_partitions_and_child_tables(postgres, open_gate):
    more = """create table "Log" (k integer, v text) partition by list (k);
        create table one (v text, k integer); alter table "Log" attach partition one for values in (1);
        create table memos (extra text) inherits (notes);
        insert into "Log" values (1, 'keep'); insert into memos values (7, 1, 'keep', 'more');"""
    changes = {"log": rule("Log", "old.v = 'keep'"), "note": rule("public.notes", "old.body = 'keep'")}
    gate = open_gate(Bank("postgresql", postgres, more).database(changes=changes))
    for text in ('delete from "Log"', "delete from one", "delete from notes where id = 7", "delete from memos"):
        assert (await send(gate, text)).code == "forbidden_change", text


async def test_a_move_to_another_partition_is_an_update(postgres, open_gate):
    more = """create table "Bills.2" (id integer, state text, total numeric) partition by list (state);
        create table paid partition of "Bills.2" for values in ('paid');
        create table others partition of "Bills.2" default;
        insert into "Bills.2" values (1, 'paid', 5), (2, 'open', 5), (3, 'open', 5), (4, 'open', 5);"""
    bank = Bank("postgresql", postgres, more)
    changes = {"final": rule('public."Bills.2"', "old.state = 'paid' and new.state = 'void'")}
    gate = open_gate(bank.database(rules={"owed": "select id, 1 from others where total < 0"}, changes=changes))
    update = 'update "Bills.2" set {} where id {}'.format
    assert (await send(gate, update("state = 'void'", "= 1"))).code == "forbidden_change"
    assert "the rule owed reads" in (await send(gate, update("total = null", "= 2"))).reason
    paid = await send(gate, update("state = 'paid'", "> 2"))
    assert (paid.executed, paid.undoable, paid.effects) == (True, True, {"Bills.2": rows(updated=2)})
    bank.run("alter table paid disable trigger user")
    assert "can't judge the rule final" in (await send(gate, update("total = 1", "= 1"))).reason
