"""Write single rows exactly in PostgreSQL, where the gate's role can't switch a table's triggers off."""

from collections.abc import Iterable, Sequence
from typing import Any

from turnout_gate.databases.connection import TooSlow
from turnout_gate.databases.postgres_calls import CallGraph
from turnout_gate.databases.postgres_tables import row_text
from turnout_gate.databases.statement import POSTGRESQL, Statement
from turnout_gate.databases.undo.writer import RowWriter, Sql, composed, has_key, joined, stored_columns
from turnout_gate.protocol.errors import InvalidAction
from turnout_gate.protocol.rows import Row, RowChange, Table

_WANTED_ROW = "turnout.row"  # a setting
# A BEFORE trigger that stamps `updated_at`, or hashes a password, would alter the row that an undo writes. So a trigger
# of ours comes after it, as triggers fire in the order of their names, and gives the row its values again.
SETUP = f"""\
-- Where a table's own triggers alter a row before it is written, an undo gets the last word. No other writer does.
create or replace function turnout_restore() returns trigger language plpgsql set search_path = pg_catalog as $$
begin
    if pg_trigger_depth() = 1 and (select has_function_privilege(session_user, tgfoid, 'execute')
            from pg_trigger where tgrelid = tg_relid and tgname = tg_name) then
        new := record_in(current_setting('{_WANTED_ROW}')::cstring, pg_typeof(new), -1);
    end if;
    return new;
end $$;
revoke execute on function turnout_restore() from public;
grant execute on function turnout_restore() to {{role}};

do $setup$
declare
    one record;
begin
    for one in
        select distinct c.oid::regclass as name, event
        from pg_class c join pg_trigger own on tgrelid = c.oid
            join (values ('insert', 4), ('update', 16)) as events(event, flag) on tgtype & flag > 0
        where relkind = 'r' and tgtype & 3 = 3  -- for each row, and before
            and exists (select from pg_trigger where tgrelid = c.oid and tgname = 'turnout_capture')
            and not exists (select from pg_trigger where tgrelid = c.oid and tgname = '~turnout_restore_' || event)
            and has_table_privilege(c.oid, 'trigger')
    loop
        execute format($trigger$
            create trigger %I before %s on %s for each row
            when (current_setting('{_WANTED_ROW}', true) <> '') execute function turnout_restore()
        $trigger$, '~turnout_restore_' || one.event, one.event, one.name);
    end loop;
end $setup$;"""
_NOT_VALID = "select from pg_constraint where conrelid = %s::regclass and not convalidated"


class PostgresWriter(RowWriter):
    def begin(self) -> None:
        self.connection.ask(
            "set constraints all immediate"
        )  # so that a write which must wait for another fails at once

    def check_triggers(self, tables: Iterable[Table]) -> None:
        for table in tables:
            statement = Statement(f"delete from {table.sql}", (), POSTGRESQL)  # any write to it would do
            CallGraph(statement, self.connection.ask, self.connection.options.functions)

    def write(self, changes: Iterable[RowChange]) -> str | None:
        return self._all_or_none(statement for change in changes for statement in self._statements(change))

    def write_at_once(self, changes: Sequence[RowChange]) -> str | None:
        """Foreign keys are checked at the end of a statement, so the changes become the parts of one."""
        parts = (composed(f"part_{place} as ({{}})", self._statement(each)) for place, each in enumerate(changes))
        return self._all_or_none([composed("with {} select", joined(", ", parts))])

    def may_break_a_constraint(self, change: RowChange) -> bool:
        return change.before is not None and bool(self.connection.ask(_NOT_VALID, change.table.sql))

    def _all_or_none(self, statements: Iterable[Sql]) -> str | None:
        ask = self.connection.ask
        ask("savepoint turnout_undo")
        try:
            for statement in statements:
                self._run(statement)
        except TooSlow:
            raise
        except InvalidAction as error:
            ask("rollback to turnout_undo; release turnout_undo")
            return str(error)
        ask("release turnout_undo")
        return None

    def _statements(self, change: RowChange) -> list[Sql]:
        if change.after is None or not change.table.has_triggers:
            return [self._statement(change)]
        wanted = Sql(f"select set_config('{_WANTED_ROW}', %s, true)", [row_text(change.after, change.table.columns)])
        return [wanted, self._statement(change), Sql(f"set local {_WANTED_ROW} = ''")]

    def _statement(self, change: RowChange) -> Sql:
        table = self._name(change.table.sql)
        if change.before is None:
            names = stored_columns(change.table)
            columns = joined(", ", map(self._column, names))
            values = joined(", ", (self._value(change.row[name]) for name in names))
            return composed("insert into {} ({}) overriding system value values ({})", table, columns, values)
        where = self._one_row(change.table, change.before, change.before_at)
        if change.after is None:
            return composed("delete from {} where {}", table, where)
        return composed("update {} set {} where {}", table, self._assignments(change), where)

    def _name(self, sql: str) -> Sql:
        return Sql(sql.replace("%", "%%"))

    def _value(self, value: Any) -> Sql:
        return Sql("%s", [value])  # text with no type, which the server reads as its place requires

    def _equals(self, table: Table, row: Row) -> Sql:
        """Rows are compared as text, since json has no equality, and 1.0 equals 1.00."""

        def typed(name: str) -> Sql:
            return composed("cast({} as {})", self._value(row[name]), self._name(table.columns[name].type))

        names = [name for name in stored_columns(table) if not table.columns[name].hidden]
        columns, values = joined(", ", map(self._column, names)), joined(", ", map(typed, names))
        by_key = [composed("{} = {}", self._column(name), typed(name)) for name in table.key]
        return joined(" and ", [*by_key, composed("row({})::text = row({})::text", columns, values)])

    def _one_row(self, table: Table, row: Row, address: Any) -> Sql:
        equals = self._equals(table, row)
        if has_key(table, row):
            return equals
        # Partitions share addresses, so the values are compared outside too.
        search = composed("select ctid from {} where {}", self._name(table.sql), equals)
        at_address = Sql("ctid = %s::tid", [address])
        return composed("ctid = coalesce(({} and {} limit 1), ({} limit 1)) and {}", search, at_address, search, equals)
