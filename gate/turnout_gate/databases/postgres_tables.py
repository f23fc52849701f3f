"""Read what the capture needs to know of PostgreSQL's tables, and read and write their rows as text."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from turnout_gate.databases.connection import Rows
from turnout_gate.databases.ledger import LEDGER
from turnout_gate.protocol.rows import Column, Row, Table

# The name of the table `r` in a decision.
NAME = "case when pg_table_is_visible(r.oid) then '' else r.relnamespace::regnamespace || '.' end || r.relname"
# Finds tables by their names in a decision, or else as SQL would.
NAMED = f"""
    select r.oid, {NAME}, r.relkind in ('r', 'p') and not r.relispartition and r.relname <> '{LEDGER}'
    from unnest(%s::text[]) with ordinality as given(name, place) left join pg_class r on r.oid = coalesce(
        (select r.oid from pg_class r where r.relname in (name::name, substring(name from '[^.]*$')::name)
            and {NAME} = name),
        to_regclass(name))
    order by place"""
# A function that gives each row, or each transaction, a new value other than the time.
_IS_FRESH = """(provolatile = 'v' and proname not in ('clock_timestamp', 'timeofday')
    or proname in ('txid_current', 'pg_current_xact_id', 'pg_backend_pid', 'inet_client_port'))"""
# A partition is described as its table, apart from the order of its own columns.
_TABLES = f"""
    select c.oid, {NAME}, r.oid::regclass::text, row_security_active(r.oid),
        exists (select from pg_trigger where tgrelid in (c.oid, r.oid) and not tgisinternal and tgenabled <> 'D'
            and tgname !~ '^turnout_'),
        array(select attname::text from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped
            order by attnum),
        (select json_agg(json_build_array(
                attname, format_type(atttypid, atttypmod), coalesce(nullif(typbasetype, 0), atttypid)::bigint,
                attgenerated <> '', attidentity, typcategory = 'N', not has_column_privilege(r.oid, attnum, 'select'),
                exists (select from pg_attrdef, regexp_matches(adbin::text, ':funcid ([0-9]+)', 'g') as called,
                        pg_proc p
                    where (adrelid, adnum) = (attrelid, attnum) and p.oid = called[1]::oid and {_IS_FRESH}),
                array_position((select conkey from pg_constraint where conrelid = r.oid and contype = 'p'), attnum),
                array[attnum] <@ any(select conkey from pg_constraint where conrelid = r.oid and contype = 'f')
            ) order by attnum)
            from pg_attribute join pg_type t on t.oid = atttypid
            where attrelid = r.oid and attnum > 0 and not attisdropped),
        array(with recursive above(id) as (
                select inhparent from pg_inherits where inhrelid = r.oid
                union select inhparent from pg_inherits join above on inhrelid = id)
            select (select {NAME} from pg_class r where r.oid = id) from above)
    from pg_class c join pg_class r on r.oid = coalesce(pg_partition_root(c.oid), c.oid)
    where c.oid = any(%s::oid[])"""
_FIELD = re.compile(r'[(,](?:"((?:[^"]++|"")*+)"|([^,)]*+))')
_DOUBLED = re.compile(r'(["\\])\1')


class StoredTable(NamedTuple):
    """A table, or one of its partitions."""

    table: Table
    order: list[str]  # of the columns, in its rows

    def row(self, text: str) -> Row | None:
        """Read a row from its text, as in `(1,"a b",)`. Return None if the table has other columns by now."""
        fields = [_field(found) for found in _FIELD.finditer(text)] if self.order else []
        if len(fields) != len(self.order):
            return None
        values = dict(zip(self.order, fields, strict=True))
        return {name: values[name] for name in self.table.columns}


def read_tables(
    oids: Collection[int], ask: Callable[..., Rows], reader: Callable[[int], Callable[[str], Any]]
) -> dict[int, StoredTable]:
    """Describe these tables. `reader` gives, for a type's oid, what turns its text into JSON."""
    tables = {}
    for oid, name, sql, row_security, has_triggers, order, described, ancestors in ask(_TABLES, list(oids)):
        columns, key = {}, {}
        for column, type_, base, generated, identity, numeric, hidden, fresh, place, references in described or ():
            columns[column] = Column(
                column,
                type_,
                reader(base),
                generated=generated,
                always_identity=identity == "a",
                fresh=bool(identity) or fresh,
                references=references,
                hidden=hidden,
                numeric=numeric,
            )
            if place:
                key[place] = column
        in_order = tuple(key[place] for place in sorted(key))
        table = Table(name, sql, columns, in_order, has_triggers, row_security, tuple(ancestors))
        tables[oid] = StoredTable(table, order)
    return tables


def row_text(row: Row | None, columns: Iterable[str]) -> str | None:
    """Write a row as PostgreSQL reads one."""
    if row is None:
        return None
    return "(" + ",".join("" if row[name] is None else quoted_field(row[name]) for name in columns) + ")"


def _field(found: re.Match[str]) -> str | None:
    quoted, bare = found.groups()
    return (bare or None) if quoted is None else _DOUBLED.sub(r"\1", quoted)


def quoted_field(value: str) -> str:
    """Quote a value for its place in the text of a row or an array."""
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
