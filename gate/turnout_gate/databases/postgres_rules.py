"""Run rules on PostgreSQL, so that each sees every row as it is now."""

from collections.abc import Collection, Iterator, Sequence

from turnout_gate.databases.change_rules import HAS_NEW, HAS_OLD, condition
from turnout_gate.databases.connection import Rows
from turnout_gate.databases.options import Options
from turnout_gate.databases.postgres_calls import CallGraph
from turnout_gate.databases.postgres_counts import MATERIALIZED_READ
from turnout_gate.databases.postgres_session import Session
from turnout_gate.databases.postgres_tables import NAME, row_text
from turnout_gate.databases.statement import POSTGRESQL, Statement, tokens
from turnout_gate.protocol.errors import InvalidAction, SimulatorFault
from turnout_gate.protocol.rows import RowChange, Table

# With row security off, a policy that would hide rows from a rule is an error. The agent's statement still obeys it.
_SEE_ALL_ROWS, _OBEY_POLICIES = "set local row_security = off", "set local row_security to default"
_READS_STALE = "the materialized view {}, which a statement's changes don't reach; have it read the tables beneath"
_ROWS_WHERE = f"""
    select turnout_place from (
        select before::{{table}} as turnout_old, after::{{table}} as turnout_new, place - 1 as turnout_place,
            before is not null as {HAS_OLD}, after is not null as {HAS_NEW}
        from unnest(%s::text[], %s::text[]) with ordinality as given(before, after, place) offset 0) as turnout_changed,
        lateral (select (turnout_old).*) as old, lateral (select (turnout_new).*) as new
    where {{condition}} order by 1"""
# For each of the given names that leads to rows: the table's name in a decision, or null if it may lead to any, as a
# view, a parent or a function may. A row of nulls tells of an operator or a cast that may read tables.
_SOURCES = f"""
    select name, case when r.relkind in ('r', 'p') and not r.relispartition
        and (r.relkind = 'p' or not r.relhassubclass) then {NAME} end
    from unnest(%s::text[]) as name join pg_class r on r.relname = name::name where r.relkind not in ('i', 'I')
    union all
    select name, null from unnest(%s::text[]) as name join pg_proc p on proname = name::name where p.oid >= 16384
    union all
    select null, null from pg_proc where provolatile <> 'i'
        and prolang not in (select oid from pg_language where lanname in ('c', 'internal'))
        and oid = any(array(select oprcode::oid from pg_operator where oid >= 16384
            union all select castfunc from pg_cast where oid >= 16384))"""
_PARTITIONED = """
    select root.relname from pg_class part join pg_class root on root.oid = pg_partition_root(part.oid)
    where part.relname = any(%s::name[]) and part.relispartition"""


class Rules:
    def __init__(self, session: Session, options: Options) -> None:
        self._session, self._functions = session, options.functions
        self._names = {
            rule: {token.value for token in tokens(query, POSTGRESQL) if token.kind in ("word", "quoted")}
            for rule, query in options.rules.items()
        }
        self.reset()

    def reset(self) -> None:
        """Begin a new transaction."""
        self.read_by_statements: Rows = []  # materialized views: statements may read them, and a rule may not
        self._sources: Rows | None = None

    def check(self, query: str) -> None:
        ask = self._session.ask
        try:
            ask(f"select abs(amount) from (\n{query}\n) as broken(key, amount) limit 0")
        except InvalidAction:
            raise InvalidAction("its second column must be a number") from None
        # A function that hasn't run yet has locked nothing, so its text is searched too.
        named = "select relname from pg_class where relkind = 'm' and relname = any(%s::name[])"
        if stale := ask(MATERIALIZED_READ) or ask(named, list(self._calls(query).sources)):
            raise InvalidAction(f"it reads {_READS_STALE.format(stale[0][0])}")

    def measure(self, queries: Sequence[str]) -> Iterator[Rows]:
        """Yield each query's rows in turn. A query that fails raises when its turn comes."""
        session = self._session
        if self._sources is None:
            names = sorted(set().union(*self._names.values()))
            self._sources = session.look_up(_SOURCES, names, names)
        measured, failure = [], None
        try:
            for rows in session.each_result([_SEE_ALL_ROWS, *queries, _OBEY_POLICIES]):
                measured.append(rows)
        except InvalidAction as error:
            failure = error
        if not failure and self.may_read_views:
            [views] = session.script(session.planned(MATERIALIZED_READ))
            if stale := set(views) - set(self.read_by_statements):
                raise SimulatorFault(f"a rule reads {_READS_STALE.format(min(stale)[0])}")
        yield from measured
        if failure:
            raise failure

    @property
    def may_read_views(self) -> bool:
        """Whether a rule may read more than the plain tables that it names, and so a materialized view."""
        return bool(self._names) and (self._sources is None or any(table is None for _, table in self._sources))

    def may_read(self, rule: str, tables: Collection[str]) -> bool:
        assert self._sources is not None
        reached = (table for name, table in self._sources if name is None or name in self._names[rule])
        return any(table is None or table in tables for table in reached)

    def names_reached(self, query: str) -> set[str]:
        names = self._calls(query).names
        roots = self._session.look_up(_PARTITIONED, sorted(names))  # a partition's rows go by its table's name
        return {name.lower() for name in (*names, *(root for [root] in roots))}

    def rows_where(self, when: str, table: Table, rows: Sequence[RowChange]) -> list[RowChange]:
        parts = {"table": table.sql, "condition": condition(when, POSTGRESQL)}
        query = _ROWS_WHERE.format_map({name: text.replace("%", "%%") for name, text in parts.items()})
        before = [row_text(row.before, table.columns) for row in rows]
        after = [row_text(row.after, table.columns) for row in rows]
        self._session.queue(_SEE_ALL_ROWS)
        places = self._session.ask(query, before, after)
        self._session.queue(_OBEY_POLICIES)
        return [rows[place] for [place] in places]

    def _calls(self, query: str) -> CallGraph:
        return CallGraph(Statement(query, (), POSTGRESQL), self._session.look_up, self._functions)
