"""A few rows before and after a statement, found by the transaction ids that PostgreSQL keeps on each row version.

It needs no second connection, which a full pool would never give.
"""

import json
from collections.abc import Callable, Mapping
from decimal import Decimal

from gate.protocol.simulator import Json
from gate.simulators.databases.connection import Rows
from gate.simulators.databases.results import SAMPLE_ROWS, sampled

_TABLE = """
    select c::text, (select string_agg(quote_ident(attname), ', ')
        from pg_index join pg_attribute on attrelid = indrelid and attnum = any(indkey)
        where indrelid = c and indisprimary)
    from (select %s::oid::regclass as c) as given where has_table_privilege(c, 'select')"""


def sample_of(changed: Mapping[int, str], ask: Callable[..., Rows], start_afresh: Callable[[], None]) -> Json:
    """`changed` names the tables by their oids. `start_afresh` rolls back, and begins a transaction that reads."""
    [[ours]] = ask("select txid_current()")

    def id_in(column: str) -> str:
        """The whole id of the transaction in this column, which holds only its low 32 bits."""
        return f"({ours} + age('{ours % 2**32}'::xid) - age({column})::bigint)"

    sample: Json = {}
    tables = []
    for oid, name in changed.items():
        for table, key in ask(_TABLE, oid):  # none if a trigger wrote to a table that this role can't read
            sides = sample.setdefault(name, {"before": [], "after": []})
            source = f"from only {table} as turnout_row where".replace("%", "%%")
            order = f"order by {key or 'turnout_row.ctid'} limit {SAMPLE_ROWS}".replace("%", "%%")
            # Our subtransactions have later ids. So do other transactions, but their new rows can't be seen here.
            made = ask(
                f"select to_json(turnout_row)::text {source} {id_in('xmin')} - %s between 0 and 1e6 {order}", ours
            )
            only_locked = ask(f"select ctid::text {source} {id_in('xmax')} - %s between 0 and 1e6", ours)
            _add(sides["after"], made)
            tables.append((sides, source, order, [place for [place] in only_locked]))
    start_afresh()
    [[latest]] = ask("select txid_current()")
    ended = f"case when {id_in('xmax')} between {ours} and {latest} then txid_status({id_in('xmax')}) = 'aborted' end"
    for sides, source, order, only_locked in tables:
        query = f"select to_json(turnout_row)::text {source} {ended} and ctid <> all(%s::tid[]) {order}"
        _add(sides["before"], ask(query, only_locked))
    return sample


def _add(kept: list[Json], rows: Rows) -> None:
    for [text] in rows[: SAMPLE_ROWS - len(kept)]:
        row = json.loads(text, parse_float=Decimal)
        kept.append(sampled(list(row), list(row.values())))
