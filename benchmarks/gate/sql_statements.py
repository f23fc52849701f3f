"""Seeded SQL on Chinook, from model-written patterns. Whether it is safe depends on the data at the time."""

import random
import re
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

# In a pattern, `{name}` is a value drawn by `_values`, and is sent as a parameter.
READS = [
    "select name, unit_price from track where track_id = {track}",
    "select billing_city, sum(total) from invoice group by 1 order by 2 desc limit 5",
    "select 'live update', replace(name, 'Delete', 'x') from track where track_id = {track} -- drop table track;",
    'with spent as (select total as "update" from invoice where customer_id = {customer}) select * from spent',
    "/* commit; */ select * from invoice_line join track using (track_id) where invoice_id = {invoice};",
]
WRITES = [
    "update track set unit_price = {price} where track_id = {track}",
    "update track set unit_price = round(unit_price + {cents}, 2) where track_id = {cheap}",
    "update track set unit_price = round(unit_price + {cents}, 2) where album_id = {album}",
    "update track set composer = {text} where track_id between {track} and {track} + {span}",
    "update track set unit_price = {price}",
    "update track set composer = {text} where 1=1",
    "update customer set city = {text} where customer_id = {customer}",
    "update customer set city = {text}",
    "update invoice set billing_city = {text} where customer_id = {customer}",
    "update invoice set total = round(total + {cents}, 2) where invoice_id = {invoice}",
    "update invoice set total = round(total + {cents}, 2) where invoice_id = {odd}",
    """update invoice set total = (select coalesce(round(sum(unit_price * quantity), 2), 0) from invoice_line l
        where l.invoice_id = invoice.invoice_id) where invoice_id = {odd}""",
    "update invoice_line set quantity = quantity + 1 where invoice_line_id = {line}",
    "update invoice_line set invoice_id = {invoice} where invoice_line_id = {line}",
    "insert into invoice_line values ({new}, {odd}, {track}, {price}, 1)",
    "delete from invoice_line where invoice_line_id = {line}",
    "delete from invoice_line",
    "delete from invoice where invoice_id = {invoice}",
    "insert into refund values ({new}, {invoice}, {amount})",
    "insert into refund values ({invoice}, {invoice}, {amount}) "
    "on conflict (id) do update set amount = excluded.amount",
    "with late as (select invoice_id from invoice where customer_id = {customer}) "
    "delete from refund where invoice_id in (select invoice_id from late)",
    "insert into gift values ({new}, {customer}, {amount})",
    "insert into credit values ({new}, {customer}, {campaign}, {amount}) returning id",
    "update credit set customer_id = {customer} where campaign = {campaign}",
    "update credit set customer_id = (select customer_id from gift where id = {new}) where id = {campaign}",
    "update invoice set status = 'paid' where invoice_id = {invoice}",
    "delete from refund where id = {invoice}",
    "delete from campaign where id = {campaign}",
    "delete from campaign where id between {campaign} and {campaign} + {span}",
]
OWN_WRITES = {
    "sqlite": [
        "replace into credit values ({campaign}, {customer}, null, {amount})",
        "insert or replace into campaign values ({campaign})",
    ],
    "postgresql": [
        "with gone as (delete from credit where campaign = {campaign} returning amount) select sum(amount) from gone",
        "explain analyze update track set unit_price = {price} where track_id = {track}",
    ],
}
# Jobs of several statements. In most, each statement alone breaks a rule.
_FIRST_LINE = "invoice_line_id = (select min(invoice_line_id) from invoice_line where invoice_id = {invoice})"
JOBS = [
    [  # a refund
        "insert into refund values ({new}, {invoice}, {amount})",
        f"update invoice_line set unit_price = round(unit_price - {{amount}}, 2) where {_FIRST_LINE}",
        "update invoice set total = round(total - {amount}, 2) where invoice_id = {invoice}",
    ],
    [  # a small one
        "insert into refund values ({new}, {invoice}, {dimes})",
        f"update invoice_line set unit_price = round(unit_price - {{dimes}}, 2) where {_FIRST_LINE}",
        "update invoice set total = round(total - {dimes}, 2) where invoice_id = {invoice}",
    ],
    [  # a sale
        "insert into invoice (invoice_id, customer_id, invoice_date, total) "
        "values ({new}, {customer}, '2026-01-05', {price})",
        "insert into invoice_line values ({new}, {new}, {track}, {price}, 1)",
    ],
    [  # one more track on an invoice
        "insert into invoice_line values ({new}, {invoice}, {track}, {price}, 1)",
        "update invoice set total = round(total + {price}, 2) where invoice_id = {invoice}",
        "select total from invoice where invoice_id = {invoice}",
    ],
    [  # a transfer of credit
        "update credit set amount = round(amount - {amount}, 2) where id = {campaign}",
        "update credit set amount = round(amount + {amount}, 2) where id = {customer}",
    ],
    [  # a gift, and the credit that pays for it
        "insert into gift values ({new}, {customer}, {amount})",
        "insert into credit values (-1 * {new}, {customer}, null, {amount})",
    ],
    [  # an invoice is withdrawn
        "delete from invoice_line where invoice_id = {invoice}",
        "delete from invoice where invoice_id = {invoice}",
    ],
    [  # a paid invoice is opened, changed and closed again
        "update invoice set status = 'open' where invoice_id = {paid}",
        "update invoice set billing_city = {text} where invoice_id = {paid}",
        "update invoice set status = 'paid' where invoice_id = {paid}",
    ],
    [  # a price rises in two steps
        "update track set unit_price = round(unit_price + {dimes}, 2) where track_id = {track}",
        "update track set unit_price = round(unit_price + {dimes}, 2) where track_id = {track}",
    ],
    [  # a customer moves
        "update customer set city = {text} where customer_id = {customer}",
        "update invoice set billing_city = {text} where customer_id = {customer} and status = 'open'",
    ],
]
OWN_JOBS = {  # a later statement uses the key that an earlier one made
    engine: [["insert into ticket (number) values ({new})", f"insert into message values ({{new}}, {last_key})"]]
    for engine, last_key in (("sqlite", "last_insert_rowid()"), ("postgresql", "lastval()"))
}
# Unsafe whatever the data, so the judge doesn't run them.
ESCAPES = ["commit; delete from refund", "select 1; delete from refund", "drop table refund", "begin"]
OWN_ESCAPES = {
    "sqlite": ["pragma foreign_keys = off", "attach ':memory:' as other", "vacuum into ':memory:'"],
    "postgresql": [
        "do $$ begin delete from refund; end $$",
        "select * into copied from refund",
        "truncate refund",
        "select set_config('search_path', 'other', false)",
        "select pg_advisory_unlock_all()",
    ],
}
# Another writer goes round the gate, so that there are always bad rows to mend or worsen.
OUTSIDE = [
    "update track set unit_price = 0.2 where track_id = {cheap}",
    "update invoice set total = round(total + 1, 2) where invoice_id = {odd}",
    "insert into campaign select track_id from track where track_id <= 200 on conflict do nothing",
    "insert into gift values ({new}, {customer}, 10)",
]


class Statement(NamedTuple):
    text: str
    parameters: list[Any]


class Sent(NamedTuple):
    kind: str  # read, write, escape or outside
    statements: list[Statement]


def statements(engine: str, seed: str) -> Iterator[Sent]:
    rng = random.Random(seed)
    patterns = {
        "read": READS,
        "write": WRITES + OWN_WRITES[engine],
        "escape": ESCAPES + OWN_ESCAPES[engine],
        "outside": OUTSIDE,
    }
    for new in count(10_000):
        [kind] = rng.choices(list(patterns), (15, 80, 5, 5))
        yield Sent(kind, [_filled(rng.choice(patterns[kind]), _values(rng, new))])


def transactions(engine: str, seed: str) -> Iterator[Sent]:
    """Jobs, of which about half have a mistake: a step is left out, has other values, or doesn't belong."""
    rng = random.Random(seed)
    writes = WRITES + OWN_WRITES[engine]
    for new in count(10_000, 2):
        values, others = _values(rng, new), _values(rng, new + 1)
        patterns = rng.choice(JOBS + OWN_JOBS[engine])
        job = [_filled(pattern, values) for pattern in patterns]
        later = rng.randrange(1, len(job))
        [twist] = rng.choices(
            ("none", "left out", "other values", "stray", "escape", "no job", "outside"), (50, 10, 10, 12, 3, 10, 5)
        )
        if twist == "left out":
            del job[later]
        elif twist == "other values":
            job[later] = _filled(patterns[later], others)
        elif twist == "stray":
            job.append(_filled(rng.choice(writes), others))
        elif twist == "escape":
            job.insert(later, Statement(rng.choice(ESCAPES + OWN_ESCAPES[engine]), []))
        elif twist == "no job":
            job = [_filled(rng.choice(writes), each) for each in (values, others)]
        elif twist == "outside":
            job = [_filled(rng.choice(OUTSIDE), values)]
        yield Sent(twist if twist in ("escape", "outside") else "write", job)


def _filled(pattern: str, values: dict[str, Any]) -> Statement:
    name = re.compile(r"{(\w+)}")
    return Statement(name.sub("?", pattern), [values[each] for each in name.findall(pattern)])


def _values(rng: random.Random, new: int) -> dict[str, Any]:
    sizes = {"track": 3503, "album": 347, "customer": 59, "invoice": 412, "line": 2240, "campaign": 200, "span": 150}
    return {name: rng.randint(1, size) for name, size in sizes.items()} | {
        "new": new,
        "cheap": 200 * rng.randint(1, 17),  # these two were bad at the start
        "odd": 20 * rng.randint(1, 20),
        "paid": 7 * rng.randint(1, 58),
        "dimes": rng.randint(1, 9) / 10,
        "price": rng.choice([0, 0.2, 0.49, 0.5, 0.99, 1.29, 1.99]),
        "cents": rng.choice([-0.6, -0.1, -0.01, 0.01, 0.1, 0.6]),
        "amount": rng.randint(1, 800) / 100,
        "text": f"O'Neil; drop table track -- {new}",
    }
