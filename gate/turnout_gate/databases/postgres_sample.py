"""Sample a few rows before and after a statement, by the transaction ids (xmin, xmax) on each version of a row.

The old rows are read while the statement still locks them, and with no second connection, which a full pool would never
give. A cursor that was declared before the statement still sees them. Which tables to read isn't known by then, so each
of its rows runs whatever query a setting holds when it is fetched.
"""

import json
import re
from collections.abc import Callable, Mapping
from decimal import Decimal

from turnout_gate.databases.connection import Rows
from turnout_gate.databases.results import SAMPLE_ROWS, sampled
from turnout_gate.protocol.simulator import Json

MOST_TABLES = 100
MAY_LOOK_BACK = "has_function_privilege('query_to_xml(text, bool, bool, text)', 'execute')"
LOOK_BACK = f"""declare turnout_before no scroll cursor for
    select query_to_xml(current_setting('turnout.before', true), false, true, '')::text
    from generate_series(1, {MOST_TABLES})"""
_TABLE = """
    select c::text, (select string_agg(quote_ident(attname), ', ')
        from pg_index join pg_attribute on attrelid = indrelid and attnum = any(indkey)
        where indrelid = c and indisprimary)
    from (select %s::oid::regclass as c) as given where has_table_privilege(c, 'select')"""


def sample_of(changed: Mapping[int, str], ask: Callable[..., Rows], *, looks_back: bool) -> Json:
    """Sample the `changed` tables, named by oid. `looks_back` says whether LOOK_BACK ran before the statement."""
    [[xid]] = ask("select (txid_current() % 4294967296)::text")
    ours = f"age({{}})::bigint - age('{xid}'::xid) between -1000000 and 0"  # our subtransactions have later ids
    sample: Json = {}
    for oid, name in list(changed.items())[:MOST_TABLES]:
        for table, key in ask(_TABLE, oid):  # none if a trigger wrote to a table that this role can't read
            sides = sample.setdefault(name, {"before": [], "after": []})
            source, order = f"from only {table} as turnout_row", f"order by {key or 'turnout_row.ctid'}"
            new = f"select to_json(turnout_row)::text {source} where {ours.format('xmin')} {order} limit {SAMPLE_ROWS}"
            _add(sides["after"], [text for [text] in ask(new)])
            if looks_back:
                _add(sides["before"], _old_rows(ask, source, f"{ours.format('xmax')} {order}"))
    return sample


def _old_rows(ask: Callable[..., Rows], source: str, condition: str) -> list[str]:
    """Read, as JSON, the rows that can be seen before the statement and not after it."""
    in_hex = "encode(convert_to(to_json(turnout_row)::text, 'utf8'), 'hex')"  # so that XML has nothing to escape
    query = f"select ctid::text || {in_hex} as old {source} where {condition} limit {100 * SAMPLE_ROWS}"
    ask("select set_config('turnout.before', %s, true)", query)
    [[xml]] = ask("fetch turnout_before")
    rows = dict(re.findall(r"<old>(\(\d+,\d+\))(\w+)</old>", xml))
    # A row has an xmax too if it is only locked, or if another transaction changes it.
    visible = ask(f"select ctid::text {source.replace('%', '%%')} where ctid = any(%s::tid[])", list(rows))
    return [bytes.fromhex(row).decode() for ctid, row in rows.items() if (ctid,) not in visible]


def _add(kept: list[Json], texts: list[str]) -> None:
    for text in texts[: SAMPLE_ROWS - len(kept)]:
        row = json.loads(text, parse_float=Decimal)
        kept.append(sampled(list(row), list(row.values())))
