"""Know each row that the gate's transaction changes in PostgreSQL.

A trigger on each table, which fires only while a setting of the gate's is on, sends each row to the client as a
notice. So nothing is stored, and nothing is left for an agent to read. The server's own statistics count the same
changes, and whatever they count that no notice told of is unseen: nothing can switch the capture off unnoticed.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from psycopg.errors import Diagnostic

from turnout_gate.databases.connection import Rows
from turnout_gate.databases.ledger import LEDGER
from turnout_gate.databases.postgres_counts import changes_between
from turnout_gate.databases.postgres_tables import StoredTable
from turnout_gate.databases.recording import MOST_RECORDED_BYTES, NO_TRIGGER, TOO_LARGE, TRIGGERS_OFF, Recording
from turnout_gate.protocol.errors import Overtaken
from turnout_gate.protocol.rows import Row, RowChange

TRIGGER = "turnout_capture"
ROWS_LEFT, STEPS = "turnout.rows", "turnout.steps"  # settings, which a rollback to a savepoint takes back too
A_ROW, TOO_MANY = "TU001", "TU002"  # SQLSTATEs
NO_LIMIT = 2**62

# AFTER triggers fire once the statement has written all its rows, but their WHEN is evaluated at each row. So the limit
# is kept there. Every writer needs the right to call a function of a WHEN, though only the gate gets as far as it.
# Only a role that was granted the trigger's function gets rows, which may hold columns that it can't read.
FUNCTIONS = f"""\
create or replace function turnout_count() returns boolean language plpgsql as $$
begin
    if set_config('{ROWS_LEFT}', (current_setting('{ROWS_LEFT}')::bigint - 1)::text, true)::bigint < 0 then
        raise exception 'too many rows for the gate' using errcode = '{TOO_MANY}';
    end if;
    return true;
end $$;
grant execute on function turnout_count() to public;

create or replace function {TRIGGER}() returns trigger language plpgsql
    set search_path = pg_catalog set timezone = 'UTC' set datestyle = 'ISO' set intervalstyle = 'postgres'
    set extra_float_digits = 3 set bytea_output = 'hex' as $$
declare
    old_row text := old::text;
    new_row text := new::text;
    step text := set_config('{STEPS}', (current_setting('{STEPS}')::bigint + 1)::text, true);
begin
    if not (select has_function_privilege(session_user, tgfoid, 'execute')
            from pg_trigger where tgrelid = tg_relid and tgname = tg_name) then
        return null;
    end if;
    if coalesce(octet_length(old_row), 0)::bigint + coalesce(octet_length(new_row), 0) > {MOST_RECORDED_BYTES} then
        old_row := null;
        new_row := null;
    end if;
    raise info using errcode = '{A_ROW}', detail = coalesce(old_row, ''), hint = coalesce(new_row, ''),
        message = concat_ws(' ', step, tg_relid, tg_op, pg_trigger_depth(),
            case when tg_op = 'INSERT' then '-' else old.ctid::text end,
            case when tg_op = 'DELETE' then '-' else new.ctid::text end);
    return null;
end $$;
revoke execute on function {TRIGGER}() from public;"""
WHEN = f"current_setting('{ROWS_LEFT}', true) <> '' and turnout_count()"
WITHOUT_TRIGGER = f"""
    select c.oid::regclass::text from pg_class c join pg_namespace n on n.oid = relnamespace
    where relkind in ('r', 'p') and nspname !~ '^(pg_|information_schema$)' and relname <> '{LEDGER}'
        and (has_any_column_privilege(c.oid, 'update') or has_table_privilege(c.oid, 'delete'))
        and not exists (select from pg_trigger
            where tgrelid = c.oid and tgname = '{TRIGGER}' and tgenabled in ('O', 'A'))
        and not exists (select from pg_depend where objid = c.oid and deptype = 'e')
    order by 1"""
_OPERATIONS = {"INSERT": "inserted", "UPDATE": "updated", "DELETE": "deleted"}


class _Notice(NamedTuple):
    oid: int
    operation: str
    by_trigger: bool
    before_at: str | None
    after_at: str | None
    before: str | None  # both are None if they are too large
    after: str | None


class Capture:
    """Gives the commands that start and read the capture, and makes a recording of what they and the notices say."""

    def __init__(self, is_on: bool, tables: Callable[[Collection[int]], dict[int, StoredTable]]) -> None:
        self._is_on, self._tables = is_on, tables
        self._counts: Rows = []
        self._notices: list[_Notice] = []
        self._heard: Counter[tuple[int, str]] = Counter()  # also those that a trigger rolled back, as statistics do
        self._bytes = 0

    def start_commands(self, rows_left: int | None) -> list[str]:
        self._bytes = 0
        left = NO_LIMIT if rows_left is None else rows_left
        return [f"set local {ROWS_LEFT} = {left}", f"set local {STEPS} = 0"] if self._is_on else []

    def start_from(self, counts: Rows) -> None:
        """Take the statistics as they are now, and forget all that came before."""
        self._counts, self._notices, self._heard = counts, [], Counter()

    def read_commands(self) -> list[str]:
        """Give a query for the number of steps that still stand, and then begin a new count."""
        return [f"select current_setting('{STEPS}', true)", f"set local {STEPS} = 0"]

    def hear(self, notice: Diagnostic) -> None:
        if notice.sqlstate != A_ROW:
            return
        step, oid, event, depth, *addresses = (notice.message_primary or "").split()
        before_at, after_at = (None if address == "-" else address for address in addresses)
        before, after = notice.message_detail or None, notice.message_hint or None
        self._bytes += len(before or "") + len(after or "")
        if self._bytes > MOST_RECORDED_BYTES:
            before = after = None
        heard = _Notice(int(oid), _OPERATIONS[event], int(depth) > 1, before_at, after_at, before, after)
        self._heard[heard.oid, heard.operation] += 1
        self._notices[int(step) - 1 :] = [heard]  # a number that comes again replaces steps that were rolled back

    def take(self, counts: Rows, steps: str | None, reported: int, *, only_updates: bool) -> Recording:
        """Make a recording of all since the last. `reported` is how many rows the statement says that it changed.

        `only_updates` says that its own text neither inserts nor deletes.
        """
        recording = Recording()
        for oid, name, operation, rows in changes_between(self._counts, counts, reported):
            recording.count(name, operation, rows)
            if rows > self._heard[oid, operation]:
                recording.unseen[name] = NO_TRIGGER if self._is_on else TRIGGERS_OFF
        notices = self._notices[: int(steps)] if steps and steps.isdigit() else self._notices
        tables = self._tables({notice.oid for notice in notices})
        for notice in notices:
            if notice.oid not in tables:
                raise Overtaken("a table was made while the statement ran")
            stored = tables[notice.oid]
            if notice.before is None and notice.after is None:
                recording.unseen[stored.table.name] = TOO_LARGE
                continue
            before, after = _row(stored, notice.before), _row(stored, notice.after)
            step = RowChange(stored.table, before, after, notice.before_at, notice.after_at, 0, notice.by_trigger)
            recording.steps.append(step)
        if only_updates and not recording.unseen:
            _join_moved_rows(recording, [notice.oid for notice in notices])
        self.start_from(counts)
        return recording


def _join_moved_rows(recording: Recording, partitions: Sequence[int]) -> None:
    """Make one update of a row's move to another partition, which PostgreSQL reports as a delete and then an insert.

    Otherwise a rule that compares `old` with `new` would miss it. `partitions` has the oid of each step's.
    """
    steps = dict(enumerate(recording.steps))
    for first, second in pairwise([at for at, step in steps.items() if not step.by_trigger]):
        gone, come = recording.steps[first], recording.steps[second]
        is_move = gone.table.name == come.table.name and partitions[first] != partitions[second]
        if is_move and gone.after is None and come.before is None:
            steps[first] = replace(gone, after=come.after, after_at=come.after_at)
            del steps[second]
            for operation, rows in (("deleted", -1), ("inserted", -1), ("updated", 1)):
                recording.count(gone.table.name, operation, rows)
    recording.steps = list(steps.values())


def _row(stored: StoredTable, text: str | None) -> Row | None:
    if text is None:
        return None
    if (row := stored.row(text)) is None:
        raise Overtaken(f"{stored.table.name} was altered while the statement ran")
    return row
