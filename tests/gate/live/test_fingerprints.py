"""An approval covers the rows and values that the person saw, whatever keys and times a second try makes up."""

import time

from tests.support.banks import Bank, transaction
from tests.support.shops import LAST_INVOICE, send, shop_on
from turnout_gate.live.fingerprints import Fingerprinter
from turnout_gate.live.records import seen_key
from turnout_gate.protocol.in_place import Change
from turnout_gate.protocol.rows import Column, RowChange, Table

AUDIT = {
    "sqlite": """create table audit (id integer primary key, row_id integer, entry text, at real,
            token text default (hex(randomblob(8))));
        create trigger audit after insert on invoices begin insert into audit (row_id, entry, at)
            values (new.id, json_object('id', new.id, 'total', new.total, 'at', new.made), julianday()); end;""",
    "postgresql": """create table audit (id uuid primary key default gen_random_uuid(), row_id integer, entry jsonb,
            at bigint, xid bigint default txid_current());
        create function audit() returns trigger language plpgsql as $$ begin insert into audit (row_id, entry, at)
            values (new.id, to_jsonb(new), extract(epoch from now()) * 1000); return new; end $$;
        create trigger audit after insert on invoices for each row execute function audit();""",
}


async def after_approval(gate, action, meanwhile):
    asked = await send(gate, action)
    await gate.approvals.answer(asked.decision_id, True)
    meanwhile()
    return await send(gate, action, approval=asked.decision_id)


async def test_other_rows_or_values_are_asked_about_again(open_shop, open_gate):
    shop = open_shop()
    gate = open_gate(shop.database(approve_above=0))
    shop.run("update customers set seen = 1 where id in (1, 2)")
    bonus = "(select credit from customers where id = 9)"
    for text, meanwhile, words in (
        ("delete from customers where seen = 1", "update customers set seen = id / 20 where id < 22", "(id 20) is not"),
        (
            f"update accounts set balance = balance + {bonus} where id = 1",
            "update customers set credit = 1e6",
            "(id 1)",
        ),
        (f"insert into lines (invoice, amount) values (3, {bonus})", "update customers set credit = 5", "other values"),
        ("update customers set credit = 0 where id = 3", "update customers set credit = 900", "other values"),
        ("delete from invoices where id = 3", "update invoices set status = 'paid'", "other values"),
    ):
        again = await after_approval(gate, text, lambda meanwhile=meanwhile: shop.run(meanwhile))
        assert again.approval == "waiting" and words in again.reason, text
    await gate.approvals.answer(again.decision_id, True)
    assert (await send(gate, text, approval=again.decision_id)).executed
    unshown = "update customers set phone = 'new'"
    assert (
        await after_approval(gate, "update customers set credit = 1 where id = 4", lambda: shop.run(unshown))
    ).executed


async def test_new_keys_times_and_random_text_may_differ(open_shop, open_gate):
    shop = open_shop(**AUDIT)
    gate = open_gate(shop.database(approve_above=0))
    token = "hex(randomblob(8))" if shop.engine == "sqlite" else "gen_random_uuid()"
    sale = transaction(
        "insert into invoices (status, total) values ('open', 4)",  # as its first key is
        f"insert into lines (invoice, amount) values ({LAST_INVOICE[shop.engine]}, 4)",
        f"update invoices set made = current_timestamp, note = {token} where id = 2",
        "insert into notes select max(id) + 1, 1, 'sold' from notes",
    )

    def meanwhile():
        shop.run("insert into invoices (total) values (0)")
        shop.run("insert into notes values (50, 1, '')")
        time.sleep(1.01 if shop.engine == "sqlite" else 0)  # its times are in whole seconds

    done = await after_approval(gate, sale, meanwhile)
    assert done.executed, done.reason


async def test_what_is_made_up_frees_no_other_value(postgres, open_gate):
    more = """create sequence versions;
        create table payees (iban text, version bigint, fee numeric default 0::numeric(5));
        create table blocked (iban text primary key, token uuid);
        create table claims (id serial primary key);
        create table payouts (serial bigint, fee numeric);
        create function pay_out() returns trigger language plpgsql
            as 'begin insert into payouts select nextval(''versions''), fee from payees; return new; end';
        create trigger pay_out after insert on claims for each row execute function pay_out();
        insert into payees values ('DE89370400440532013000', 0);
        create table payments (id uuid primary key, iban text, token text, number integer,
            fee numeric default 0::numeric(5));
        create function count_up() returns trigger language plpgsql
            as 'begin new.version := nextval(''versions''); return new; end';
        create trigger version before update on payees for each row execute function count_up();"""
    bank = Bank("postgresql", postgres, more)
    gate = open_gate(bank.database(approve_above=0))
    pay = "insert into payments select gen_random_uuid(), iban, left(md5(random()::text), 4), 1, fee from payees"
    for text, meanwhile, is_covered in (
        (pay, "select", True),
        (pay, "update payees set iban = 'DE89370400440532013999'", False),
        (pay, "update payees set fee = 1000", False),
        ("insert into payments (id, number) values (gen_random_uuid(), 1e9 * random())", "select", False),
        ("update payments set number = nextval('versions')", "select", True),
        ("update payments set\nfee = nextval('versions')", "select", False),
        ("insert into payments (id, number) values (gen_random_uuid(), nextval('versions'))", "select", True),
        ("update payees set fee = 1, iban = 'conversion'", "select", True),
        ("insert into blocked select iban, gen_random_uuid() from payees", "update payees set iban = 'DE1'", False),
        ("insert into blocked select max(iban) from payees", "update payees set iban = 'FR1'", False),
        ("insert into claims default values", "select", True),
        ("insert into claims default values", "update payees set fee = 1000000", False),
    ):
        again = await after_approval(gate, text, lambda meanwhile=meanwhile: bank.run(meanwhile))
        assert again.executed == is_covered, (text, meanwhile, again.reason)


async def test_new_keys_are_followed_if_two_tables_get_the_same_or_no_foreign_key_says_so(postgres, open_gate):
    shop = shop_on("postgresql", postgres, "select setval('invoices_id_seq', 4);")
    line = f"({LAST_INVOICE['postgresql']}, 4)"  # invoice 5 with lines 4 and 5, and then invoice 6 with lines 6 and 7
    sale = transaction(
        "insert into invoices (total) values (8)", f"insert into lines (invoice, amount) values {line}, {line}"
    )
    noted = "with new as (insert into invoices default values returning id) update customers set seen = new.id from new"
    gate = open_gate(shop.database(approve_above=0))
    for action in (sale, noted):
        done = await after_approval(gate, action, lambda: None)
        assert done.executed, done.reason


def test_a_time_may_move_only_as_the_clock_has():
    table = Table("t", "t", {"due": Column("due", "text", str)}, ())
    start = 1_800_000_000  # 2027-01-15 08:00:00

    def insert(due, at):
        return Fingerprinter(Change({}, rows=[RowChange(table, None, {"due": due})]), at)

    for first, an_hour_later, other in (
        ("2027-02-14 08:00:00.25+00", "2027-02-14 09:00:01+00", "2027-02-14 08:30:00+00"),
        (start, start + 3600, start + 86_400),
        (start * 1000, (start + 3601) * 1000, 5),
        ("2027-01-15 08:00", "2027-01-15 09:00", "2027-01-16 09:00"),
        ("RF-20270115080000", "RF-20270115090001", "RF-20270115083000"),
        ("at 08:00:00", "at 09:00:00", "on 09:00:00"),
        (1000, 1000, 4600),
    ):
        seen = insert(first, start).seen()
        covered = [insert(due, start + 3600).beyond(seen) is None for due in (first, an_hour_later, other)]
        assert covered == [True, True, False], first


async def test_an_approval_from_before_rows_were_kept_covers_its_counts(tmp_path, open_gate):
    bank = Bank("sqlite", tmp_path)
    gate = open_gate(bank.database(approve_above=0))
    asked = await send(gate, "delete from notes where account = 1")
    await open_gate.store.swap({}, {seen_key(asked.decision_id): None})
    await gate.approvals.answer(asked.decision_id, True)
    assert (await send(gate, "delete from notes where account = 1", approval=asked.decision_id)).executed
