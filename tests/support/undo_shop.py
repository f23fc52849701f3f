"""A shop with all that makes an undo hard, on either engine, and random writes to it."""

from tests.support.banks import Bank
from turnout_gate import Action

_TABLES = """
    create table customers (id {identity}, email text unique, credit numeric not null default 0, photo {blob},
        boss integer references customers on delete cascade, changed text);
    create table tags (name text primary key);
    create table tagged (customer integer references customers on delete cascade,
        tag text references tags on update cascade on delete cascade, primary key (customer, tag));
    create table invoices (id {identity}, customer integer references customers on delete set null,
        total integer not null default 0 check (total >= 0), place integer unique);
    create table lines (id {identity}, invoice integer not null references invoices on delete cascade,
        price integer not null, units integer not null, amount integer generated always as (price * units) stored);
    create table visits (page text, seconds {real});
    create table audit (what text);
"""
_ADD = "update invoices set total = total + new.price * new.units where id = new.invoice;"
_TAKE = "update invoices set total = total - old.price * old.units where id = old.invoice;"
_TRIGGERS = {
    "sqlite": f"""
        create trigger added after insert on lines begin {_ADD} end;
        create trigger taken after delete on lines begin {_TAKE} end;
        create trigger moved after update on lines begin {_ADD} {_TAKE} end;
        create trigger audited after update on invoices begin insert into audit values ('total ' || new.total); end;
        create trigger stamped after update on customers
            begin update customers set changed = hex(randomblob(4)) where id = new.id; end;""",
    "postgresql": f"""
        create function summed() returns trigger language plpgsql as $$ begin
            if tg_op <> 'DELETE' then {_ADD} end if; if tg_op <> 'INSERT' then {_TAKE} end if; return null; end $$;
        create trigger summed after insert or update or delete on lines for each row execute function summed();
        create function audited() returns trigger language plpgsql as
            $$ begin insert into audit values ('total ' || new.total); return null; end $$;
        create trigger audited after update on invoices for each row execute function audited();
        create function stamped() returns trigger language plpgsql as
            $$ begin new.changed := clock_timestamp(); return new; end $$;
        create trigger stamped before insert or update on customers for each row execute function stamped();""",
}
_TYPES = {
    "sqlite": {"identity": "integer primary key autoincrement", "blob": "blob", "real": "real"},
    "postgresql": {"identity": "integer generated always as identity primary key", "blob": "bytea", "real": "float8"},
}
_ROWS = """
    insert into customers (email, boss)
        values ('a@x', null), ('b@x', 1), ('c@x', 2), (null, null), ('null', 4), ('', 4);
    insert into tags values ('new'), ('vip'), ('late');
    insert into tagged values (1, 'new'), (1, 'vip'), (2, 'vip'), (5, 'late');
    insert into invoices (customer, place) values (1, 1), (1, 2), (3, 3), (5, 4), (6, 5);
    insert into lines (invoice, price, units) values (1, 5, 2), (1, 7, 1), (2, 3, 3), (3, 1, 9), (4, 2, 2), (5, 8, 1);
    insert into visits values ('home', 0.1), ('home', 0.1), ('home', 0.1), ('cart', null), (null, null);
"""
TABLES = ("customers", "tags", "tagged", "invoices", "lines", "visits", "audit")
_TEXTS = (None, "null", "", 'a "b", (c)\\', "ünï 🙂", "two\nlines", "100%s")


def shop(engine, where, more=""):
    return Bank(engine, where, _TABLES.format(**_TYPES[engine]) + _TRIGGERS[engine] + _ROWS + more)


def contents(database, tables=TABLES):
    with database.connect() as outside:
        return {table: sorted(map(repr, outside.execute(f"select * from {table}").fetchall())) for table in tables}


def transaction(*statements):
    listed = [{"statement": each[0], "parameters": list(each[1:])} for each in statements]
    return Action("sql", listed[0] if len(listed) == 1 else {"statements": listed})


def random_write(chance):
    """One to three statements. Some break a constraint, and some change nothing."""
    return transaction(*(each for _ in range(chance.choice((1, 1, 2, 3))) for each in _statements(chance)))


def _statements(chance):
    def any_of(table):
        return f"(select id from {table} order by (id * {chance.randint(1, 96)}) % 97, id limit 1)"

    text, number = chance.choice(_TEXTS), chance.randint(1, 9)
    tag, other_tag = (chance.choice(("new", "vip", "late", "gold")) for _ in range(2))
    one, other = chance.sample(range(1, 6), 2)
    return chance.choice(
        [
            [(f"insert into customers (email, boss) values (?, {any_of('customers')})", text)],
            [(f"update customers set email = ? where id = {any_of('customers')}", text)],
            [("update customers set credit = credit + ? where id % 2 = ?", number / 10, number % 2)],
            [(f"update customers set boss = {any_of('customers')} where id = {any_of('customers')}",)],
            [(f"delete from customers where id = {any_of('customers')}",)],
            [("insert into tags values (?)", tag)],
            [("update tags set name = ? where name = ?", tag, other_tag)],
            [("delete from tags where name = ?", tag)],
            [(f"insert into tagged values ({any_of('customers')}, ?)", tag)],
            [
                (f"insert into invoices (customer) values ({any_of('customers')})",),
                ("insert into lines (invoice, price, units) select max(id), ?, 2 from invoices", number),
            ],
            [(f"insert into lines (invoice, price, units) values ({any_of('invoices')}, ?, 1)", number)],
            [(f"update lines set units = ?, invoice = {any_of('invoices')} where id = {any_of('lines')}", number)],
            [("update lines set price = price + 1 where id % 3 = ?", number % 3)],
            [(f"delete from lines where id = {any_of('lines')}",)],
            [(f"delete from invoices where id = {any_of('invoices')}",)],
            [("update invoices set place = ? where place = ?", *step) for step in ((0, one), (one, other), (other, 0))],
            [("insert into visits values (?, 0.1), ('home', ?)", text, number / 10)],
            [("update visits set seconds = ? where page = 'home'", number / 7)],
            [("delete from visits where seconds < ? or page is null", number / 10)],
        ]
    )
