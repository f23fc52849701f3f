"""Count the rows that a statement changed in PostgreSQL, from the transaction's statistics."""

from collections.abc import Sequence
from typing import Any

from turnout_gate.protocol.errors import InvalidAction, SimulatorFault
from turnout_gate.protocol.rows import OPERATIONS

_LOCKED = "c.oid = any(array(select relation from pg_locks where pid = pg_backend_pid() and {lock}))"
_TUPLES = [f"pg_stat_get_xact_tuples_{operation}(c.oid)" for operation in OPERATIONS]
# Each row: a table's oid, its kind, its name and its counts. pg_locks is slow, so CASE reads it only if needed.
# A row with the oid 0 says that the server keeps no counts.
_COUNTS = f"""
    select c.oid, case when {{uncounted}} then 'uncounted' when c.relkind = 'f' then 'foreign'
            when c.relnamespace = 'pg_catalog'::regnamespace then 'catalog' end,
        (select case when pg_table_is_visible(r.oid) then '' else r.relnamespace::regnamespace || '.' end || r.relname
            from pg_class r where r.oid = coalesce(pg_partition_root(c.oid), c.oid)),
        {", ".join(_TUPLES)}
    from pg_class c
    where case when c.relkind = 'f' or {{uncounted}} then {_LOCKED.format(lock="mode = 'RowExclusiveLock'")}
        when c.relkind in ('r', 'm') then {" + ".join(_TUPLES)} > 0 end
    union all select 0, null, '', 0, 0, 0 where not current_setting('track_counts')::bool"""
_NOT_HEAP = "c.relkind = 'r' and c.relam <> 2"  # only the heap, whose oid is 2, is known to count every change
_DISTRIBUTED = "c.oid in (select logicalrelid::oid from pg_dist_partition)"  # Citus counts on its workers

MATERIALIZED_READ = (
    f"select c.oid::regclass::text from pg_class c where case when relkind = 'm' then {_LOCKED.format(lock='true')} end"
)


def counts_query(has_citus: bool) -> str:
    return _COUNTS.format(uncounted=f"({_NOT_HEAP} or {_DISTRIBUTED})" if has_citus else _NOT_HEAP)


def changes_between(
    before: Sequence[tuple[Any, ...]], after: Sequence[tuple[Any, ...]], reported: int
) -> list[tuple[int, str, str, int]]:
    """Subtract two readings of the counts. List a table's oid, its name, an operation, and how many rows it took.

    The counts start from those of earlier transactions, so they are read before and after. `reported` is how many rows
    the statement itself says that it changed. A change that can't be counted raises.
    """
    earlier = {oid: counts for oid, _, _, *counts in before}
    changes = []
    for oid, kind, name, *counts in after:
        if oid == 0:
            raise SimulatorFault("PostgreSQL's track_counts is off, so changed rows can't be counted")
        if kind == "foreign":
            raise InvalidAction(f"{name} is on another server, where its changes can't be counted or undone")
        if kind == "uncounted":
            raise InvalidAction(f"PostgreSQL's statistics don't count the rows of {name}, so no limit could apply")
        added = [now - then for now, then in zip(counts, earlier.get(oid, (0, 0, 0)), strict=True)]
        if any(added) and kind == "catalog":  # as DDL and TRUNCATE do
            raise InvalidAction("it would create, alter or truncate something, and the gate only changes rows")
        changes += [(oid, name, how, rows) for how, rows in zip(OPERATIONS, added, strict=True) if rows]
    if reported > (counted := sum(rows for *_, rows in changes)):
        raise InvalidAction(
            f"it reports {reported:,} changed rows, and PostgreSQL's statistics count {counted:,}, "
            "so no limit could apply"
        )
    return changes
