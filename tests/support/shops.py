"""More tables for the bank: customers, and invoices with keys and times that the database makes up."""

import secrets

from tests.support.banks import Bank, sql
from turnout_gate import Action

_TABLES = """
    create table customers (id integer primary key, phone text, credit {number}, seen integer default 0);
    with recursive n(i) as (select 1 union all select i + 1 from n where i < 60)
        insert into customers (id, phone, credit) select i, 'phone ' || i, 10 from n;
    create table invoices (id {key}, status text, total {number}, note text, made {time} default current_timestamp);
    create table lines (id {key}, invoice integer references invoices on delete cascade, amount {number});
    insert into invoices (status, total) values ('paid', 30), ('open', 10), ('open', 0);
    insert into lines (invoice, amount) values (1, 10), (1, 20), (2, 10);
"""
_TYPES = {
    "sqlite": {"key": "integer primary key", "number": "numeric", "time": "text"},
    "postgresql": {"key": "serial primary key", "number": "numeric", "time": "timestamptz"},
}
LAST_INVOICE = {"sqlite": "last_insert_rowid()", "postgresql": "currval(pg_get_serial_sequence('invoices', 'id'))"}
UNBALANCED = """select id, abs(total - paid) from (select id, total,
    (select coalesce(sum(amount), 0) from lines where invoice = invoices.id) as paid from invoices) as sums
    where total <> paid"""


def shop_on(engine, where, more=""):
    return Bank(engine, where, _TABLES.format(**_TYPES[engine]) + more)


async def send(gate, action, **options):
    """Execute an action, or a statement's text, as a new request."""
    action = action if isinstance(action, Action) else sql(action)
    return await gate.admit("bank", action, execute=True, request_id=secrets.token_hex(8), **options)
