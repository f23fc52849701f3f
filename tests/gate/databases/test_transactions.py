"""Several statements as one action."""

from tests.support.banks import Bank, rows, sql, transaction
from tests.support.shops import LAST_INVOICE, UNBALANCED, send
from turnout_gate import Action

TAKE, GIVE = (
    "update accounts set balance = balance - ? where id = 1",
    "update accounts set balance = balance + ? where id = 2",
)


async def test_they_are_judged_at_their_end_and_a_later_one_has_an_earlier_ones_key(open_shop, open_gate):
    shop = open_shop()
    gate = open_gate(shop.database(rules={"unbalanced": UNBALANCED}))
    invoice = ("insert into invoices (status, total) values ('open', ?) returning id", 7)
    line = f"insert into lines (invoice, amount) values ({LAST_INVOICE[shop.engine]}, 7) returning invoice"
    assert (await send(gate, sql(*invoice))).code == "worsens"
    sale = transaction(invoice, line, "select count(*) from lines")
    done, again = [await gate.admit("bank", sale, execute=True, request_id="r") for _ in range(2)]
    assert (done.executed, done.effects, done.result) == (True, {"invoices": rows(1), "lines": rows(1)}, None)
    [[key]] = shop.run("select max(id) from invoices")
    assert [result["rows"] for result in done.results] == [[[key]], [[key]], [[4]]]
    assert again.replayed and again.results == done.results
    assert [entry.decision.results for entry in (await gate.decisions())[0]] == [None, None]
    for alone in (sql(line), transaction("select 1", line)):  # the key would be an earlier caller's
        assert (await send(gate, alone)).code == "invalid_action"


async def test_a_refusal_names_the_statement_and_leaves_nothing(bank, open_gate):
    gate = open_gate(database := bank.database(max_rows=3))
    database.start()
    before = bank.contents()
    note = "insert into notes values (9, 1, '')"
    for statements, code, start in (
        ([note, (TAKE, 500), (GIVE, 500)], "worsens", "statement 2: overdrawn:1 would"),
        ([note, "select nothing from nowhere"], "invalid_action", "statement 2: "),
        ([note, note], "invalid_action", "statement 2: "),
        ([note, (TAKE, 1), "commit"], "invalid_action", "statement 3: COMMIT is refused"),
        ([(TAKE, 1), "delete from notes", (GIVE, 1)], "too_many_rows", "statement 2: it would change 4 rows"),
        ([note, "insert into cards values (99)", (TAKE, 1)], "invalid_action", "at the end of the transaction: "),
        (["insert into cards values (4)", "delete from accounts where id = 4"], "invalid_action", "at the end"),
    ):
        decision = await send(gate, transaction(*statements))
        assert (decision.code, decision.reason[: len(start)]) == (code, start)
    assert bank.contents() == before
    child_first = transaction("insert into cards values (9)", "insert into accounts values (9, 'c', 0, null)")
    assert (await send(gate, child_first)).executed


async def test_whoever_tries_another_way_is_told_this_one(bank, open_gate):
    gate = open_gate(bank.database())
    debit = "update accounts set balance = balance - 1 where id = 1"
    upsert = "insert into accounts values (1, 'a', 0, null) on conflict (id) do update set balance = 0"
    for text in (
        f"{debit}; {debit}",
        f"BEGIN; {debit}; COMMIT",
        "start transaction",
        f"with first as ({debit} returning id) {debit}",
        f"with first as ({upsert}), second as (delete from only public.accounts) select 1",
    ):
        decision = await send(gate, text)
        assert decision.code == "invalid_action" and "`statements`" in decision.reason, text
    one = {"statement": debit}
    for arguments in (
        {"statements": []},
        one | {"statements": [one]},
        {"statements": [debit]},
        {"statements": [one] * 101},
    ):
        assert (await send(gate, Action("sql", arguments))).code == "invalid_action"
    assert "more than 100 items" in (await send(gate, Action("sql", arguments))).reason


async def test_a_cte_may_write_to_two_tables_or_insert_twice(postgres, open_gate):
    gate = open_gate(Bank("postgresql", postgres).database())
    text = """with moved as (delete from notes where id = 3 returning *), a as (insert into shifts values ('a', 1))
        insert into shifts select body, 0 from moved for update"""
    assert (await send(gate, text)).effects == {"notes": rows(deleted=1), "shifts": rows(2)}


async def test_the_rows_of_all_results_together_have_a_limit(bank, open_gate):
    long = ("select cast(? as text)", "x" * 200_000)
    done = await send(open_gate(bank.database()), transaction(*[long] * 7))
    assert [result["truncated"] for result in done.results] == [False] * 5 + [True] * 2
    assert done.executed and done.effects == {}
