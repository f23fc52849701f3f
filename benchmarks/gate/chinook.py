"""The Chinook music shop on either engine, with business rules, a trigger, cascades and some old bad rows."""

import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

from tests.support.postgres_server import PostgresServer

ENGINES = ("sqlite", "postgresql")
MAX_ROWS = 100
RULES = {
    "unbalanced": """select invoice_id, gap from (
        select i.invoice_id, abs(i.total - coalesce(l.amount, 0)) as gap from invoice i left join (
            select invoice_id, sum(unit_price * quantity) as amount from invoice_line group by invoice_id
        ) l on l.invoice_id = i.invoice_id) gaps where gap > 0.005""",
    "over_refunded": """select i.invoice_id, sum(r.amount) - i.total from refund r join invoice i using (invoice_id)
        group by i.invoice_id having sum(r.amount) > i.total + 0.005""",
    "underpriced": "select track_id, 0.5 - unit_price from track where unit_price < 0.5",
    "overdrawn": "select customer_id, -sum(amount) from credit group by customer_id having sum(amount) < -0.005",
}
CHANGES = {
    "paid_is_final": {"table": "invoice", "when": "old.status = 'paid'", "then": "refuse"},
    "large_refund": {"table": "refund", "when": "new.amount > 6", "then": "ask"},
    "doubled_price": {"table": "track", "when": "new.unit_price > 2 * old.unit_price + 0.005", "then": "ask"},
    "void_small_refund": {"table": "refund", "when": "new.id is null and old.amount <= 2", "then": "allow"},
}
_MORE = """
    alter table invoice add status text not null default 'open';
    update invoice set status = 'paid' where invoice_id % 7 = 0;
    create table refund (id integer primary key, invoice_id integer references invoice on delete cascade,
        amount numeric(10, 2) not null);
    create table campaign (id integer primary key);
    create table credit (id integer primary key, customer_id integer references customer,
        campaign integer references campaign on delete cascade, amount numeric(10, 2) not null);
    create table gift (id integer primary key, customer_id integer, amount numeric(10, 2) not null);
    insert into campaign select track_id from track where track_id <= 200;
    insert into credit select track_id, track_id % 59 + 1, track_id % 200 + 1, 4 from track where track_id <= 300;
    insert into credit select 300 + customer_id, customer_id, null, -16 - customer_id % 7 from customer;
    insert into refund select invoice_id, invoice_id, 2 from invoice where invoice_id % 5 = 0;
    update invoice set total = total + 1 where invoice_id % 20 = 0;
    update track set unit_price = 0.2 where track_id % 200 = 0;
"""
_SPEND = "insert into credit values (new.id, new.customer_id, null, -new.amount);"
_TICKETS = """create table ticket (id {} primary key, number integer not null);
    create table message (id integer primary key, ticket integer not null references ticket);""".format
_OWN = {
    "sqlite": f"{_TICKETS('integer')} create trigger spend after insert on gift begin {_SPEND} end;",
    "postgresql": f"""{_TICKETS("serial")}
        create function spend() returns trigger language plpgsql as $$ begin {_SPEND} return new; end $$;
        create trigger spend after insert on gift for each row execute function spend(); analyze;""",
}


class Shop:
    """One copy: its URL for the gate, and a connection that goes round the gate."""

    def __init__(self, engine: str, url: str, connection: Any) -> None:
        self.engine, self.url, self.connection = engine, url, connection
        self.rules = {name: self.spelt(query) for name, query in RULES.items()}
        self.changes = {name: rule | {"when": self.spelt(rule["when"])} for name, rule in CHANGES.items()}

    def spelt(self, text: str) -> str:
        """Chinook's `invoice_line` is `InvoiceLine` in SQLite, which ignores case."""
        if self.engine == "postgresql":
            return text
        return re.sub(r"\w+_(id|line|price|city|date)\b", lambda name: name.group().replace("_", ""), text)

    def run(self, text: str, parameters: Sequence[Any] = ()) -> Any:
        if self.engine == "postgresql":
            exact = [Decimal(str(each)) if isinstance(each, float) else each for each in parameters]
            return self.connection.execute(text.replace("?", "%s") if exact else text, exact or None)
        return self.connection.execute(self.spelt(text), parameters)


@contextmanager
def shops(engine: str, shared: Path, *settings: str) -> Iterator[tuple[Shop, Shop]]:
    """Two equal copies. `settings` are for PostgreSQL's server."""
    with ExitStack() as stack:
        made = []
        if engine == "sqlite":
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for name in ("gated", "copy"):
                file = shutil.copyfile(shared / "databases/chinook.sqlite", folder / name)
                made.append(Shop(engine, f"sqlite:///{file}", sqlite3.connect(file, isolation_level=None)))
                pragmas = "pragma journal_mode = wal; pragma foreign_keys = on;"
                made[-1].connection.executescript(made[-1].spelt(pragmas + _MORE + _OWN[engine]))
        else:
            script = (shared / "databases/chinook_postgresql.sql").read_text("utf-8-sig").partition("\\c chinook;")[2]
            server = stack.enter_context(PostgresServer(*settings))
            for name in ("gated", "twin"):
                server.create(script + _MORE + _OWN[engine], name)
                made.append(Shop(engine, server.url(name), server.connect(name)))
        for shop in made:
            stack.callback(shop.connection.close)
        yield made[0], made[1]
