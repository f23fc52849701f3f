"""Refuse, before it runs, a statement with effects that a rollback wouldn't undo.

A statement reaches a function by naming it, or an operator or a view that does, or by writing to a table whose trigger
does. The catalog says which functions are volatile, and gives the text of views and of functions in SQL or PL/pgSQL,
which is then searched in the same way.
"""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import chain
from typing import Any, NamedTuple

from turnout_gate.databases.connection import Rows
from turnout_gate.databases.ledger import LEDGER, OWN_TABLE
from turnout_gate.databases.postgres_capture import TRIGGER
from turnout_gate.databases.statement import POSTGRESQL, SqlToken, Statement, tokens
from turnout_gate.protocol.errors import InvalidAction

# These are marked volatile, but leave no effect other than a gap in a sequence.
_HARMLESS = """
    random random_normal array_sample array_shuffle normal_rand gen_random_uuid gen_random_bytes gen_salt uuidv4 uuidv7
    uuid_generate_v1 uuid_generate_v1mc uuid_generate_v4 pgp_sym_encrypt pgp_sym_encrypt_bytea pgp_pub_encrypt
    pgp_pub_encrypt_bytea clock_timestamp timeofday nextval currval lastval pg_sleep pg_sleep_for pg_sleep_until
    pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size pg_database_size pg_is_in_recovery
    pg_partition_tree pg_partition_ancestors pg_sequence_last_value current_query pg_blocking_pids pg_current_wal_lsn
    pg_stat_statements pg_stat_statements_info pgstattuple pgstatindex pg_buffercache_pages"""
HARMLESS = frozenset(_HARMLESS.split())
# These end with the transaction. The schema's triggers may use them, and an agent may not.
_IN_TRIGGERS = {"pg_notify", "set_config", "pg_advisory_xact_lock", "pg_try_advisory_xact_lock"}
_RUN_TEXT = """
    crosstab crosstab2 crosstab3 crosstab4 connectby xpath_table table_to_xml table_to_xml_and_xmlschema schema_to_xml
    schema_to_xml_and_xmlschema database_to_xml database_to_xml_and_xmlschema"""
RUN_TEXT = frozenset(_RUN_TEXT.split())  # marked stable, yet they run a query or a view that is named in a string
_OPAQUE = {"set", "reset", "copy", "call", "do", "load", "listen", "notify", "checkpoint", "cluster", "reindex"}
_BEFORE_A_STATEMENT = {";", "begin", "then", "else", "loop"}
_BEFORE_A_TARGET = (["insert", "into"], ["merge", "into"], ["delete", "from"])
_NO_TOKEN = SqlToken(None, "", 0, 0)  # before a text's start, and after its end

# An oid under 16384 is PostgreSQL's own.
_BODY = """case when p.pronamespace <> 'pg_catalog'::regnamespace and l.lanname in ('sql', 'plpgsql')
    then concat(pg_get_expr(p.proargdefaults, 0), ';', coalesce(nullif(p.prosrc, ''), pg_get_functiondef(p.oid)))
    when p.prokind = 'a' and p.oid >= 16384 then
        (select concat(aggtransfn, '() ', aggfinalfn, '()') from pg_aggregate where aggfnoid = p.oid) end"""
# Each row: a kind, a name, whether it may have effects, and its text if that can be read.
# `t.f` is also a call of f(t). Trigger functions and TABLESAMPLE's methods can't be called at all.
_CALLED = f"""
    select 'function', p.proname, p.provolatile = 'v', {_BODY}
    from pg_proc p join pg_language l on l.oid = p.prolang
    where p.proname = any(%s::name[]) and p.prorettype not in ('trigger'::regtype, 'tsm_handler'::regtype)
        and (p.proname = any(%s::name[]) or p.pronargs > 0 and p.pronargs - p.pronargdefaults <= 1)"""
_NAMED = """
    select 'view', relname, false, pg_get_viewdef(oid) from pg_class
    where relname = any(%s::name[]) and relkind = 'v'
        and relnamespace not in ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
    union all
    select 'operator', oprname, false, quote_ident(proname) || '()' from pg_operator o join pg_proc p on p.oid = oprcode
    where o.oid >= 16384 and provolatile = 'v' and strpos(%s, oprname) > 0"""
_WRITTEN = f"""
    with recursive written(id) as (
        select oid from pg_class where relname = any(%s::name[])
        union select child from written join (
            select confrelid, conrelid from pg_constraint
                where confdeltype in ('c', 'n', 'd') or confupdtype in ('c', 'n', 'd')
            union all select inhparent, inhrelid from pg_inherits) as below(parent, child) on parent = id)
    select case when relkind = 'f' then 'foreign' else 'catalog' end, relname, true, null from pg_class
    where oid = any(array(table written)) and (relkind = 'f' or relnamespace = 'pg_catalog'::regnamespace)
    union all
    select 'trigger', p.proname, l.lanname not in ('c', 'internal'), {_BODY}
    from pg_trigger join pg_proc p on p.oid = tgfoid join pg_language l on l.oid = p.prolang
    where tgrelid = any(array(table written)) and not tgisinternal and tgenabled <> 'D' and tgname !~ '^turnout_'
    union all
    select 'captured', (select relname from pg_class where oid = tgrelid), false, null from pg_trigger
    where tgrelid = any(array(table written)) and tgname = '{TRIGGER}' and tgenabled in ('O', 'A')
    union all
    select 'rule', rulename, true, pg_get_ruledef(oid) from pg_rewrite
    where ev_class = any(array(table written)) and ev_type <> '1'"""


class _Text(NamedTuple):
    """SQL that a statement reaches: its own, or that of a view, a function or a rule."""

    tokens: Sequence[SqlToken]
    trigger: str | None = None  # the function of the trigger through which it is reached
    is_written_view: bool = False


class CallGraph:
    """Follows all that a statement may call, and raises InvalidAction at the first effect that it can't rule out.

    `allowed` names the functions, those of triggers too, that the operator vouches for.
    """

    def __init__(self, statement: Statement, ask: Callable[..., Rows], allowed: Collection[str]) -> None:
        self.may_write = False  # it calls a volatile function
        self.writes = False  # its text or a function's writes, or the operator vouches for a function
        self.asks_last_value = False  # of a sequence
        self.has_rules = False  # it writes to a table that CREATE RULE rewrites
        self.sources: set[str] = set()  # what the functions that it calls name after FROM or JOIN
        self.names: set[str] = set()  # all that any of the texts names
        self.calls: set[str] = set()  # all the functions that they call
        self.captured: set[str] = set()  # the tables that it writes to and that have the gate's trigger
        self._writes_a_view = self._trigger_writes = False
        self._ask, self._allowed = ask, set(allowed)
        self._followed: set[tuple[Any, ...]] = set()
        self._unsearched = [_Text(statement.tokens)]
        while self._unsearched:
            self._search(*self._unsearched.pop())

    @property
    def view_passes_on(self) -> bool:
        """Whether it writes to a view whose trigger writes in its place. That may change fewer rows than it reports."""
        return self._writes_a_view and self._trigger_writes

    def _search(self, text: Sequence[SqlToken], trigger: str | None, is_written_view: bool) -> None:
        names, calls, fields = _names_in(text)
        if LEDGER in names:
            raise InvalidAction(OWN_TABLE)
        self.names |= names
        self.calls |= calls
        targets = names if is_written_view else _write_targets(text)
        vouched = bool((calls | fields) & self._allowed)
        self.may_write |= vouched
        self.writes |= vouched or bool(targets)
        self.asks_last_value |= not trigger and bool(calls & {"lastval", "currval"})
        self._writes_a_view |= is_written_view and not trigger
        self._trigger_writes |= bool(trigger and targets)
        unknown = (calls | fields) - HARMLESS - self._allowed - (_IN_TRIGGERS if trigger else set())
        operators = "".join(token.value for token in text if token.kind in (None, "mark"))
        operators = " ".join(sorted(set(re.findall(r"[^\w(),.]+", operators))))  # the same whatever its numbers are
        parts: dict[str, list[Any]] = {}  # only the queries that are needed, since planning is most of their cost
        if targets:
            parts[_WRITTEN] = [sorted(targets)]
        if unknown:
            parts[_CALLED] = [sorted(unknown), sorted(calls)]
        parts[_NAMED] = [sorted(names), operators]
        for kind, name, volatile, body in self._ask(" union all ".join(parts), *chain(*parts.values())):
            if kind == "captured":
                self.captured.add(name)
                continue
            if kind == "foreign":
                raise InvalidAction(f"{name} is on another server, where its changes can't be counted or undone")
            if kind == "catalog":
                raise InvalidAction(f"{name} is PostgreSQL's own, and may only be read")
            if kind == "rule":  # it is followed as a trigger is
                kind, self.has_rules = "trigger", True
            reached = _Text(
                list(tokens(body or "", POSTGRESQL)),
                trigger=name if kind == "trigger" else trigger,
                is_written_view=kind == "view" and name in targets,
            )
            key = (name, body, reached.trigger is None, reached.is_written_view)
            if key in self._followed or (kind == "trigger" and name in self._allowed):
                continue
            self._followed.add(key)
            unreadable = name in RUN_TEXT or (volatile and body is None)
            if kind in ("function", "trigger") and (unreadable or _is_opaque(reached)):
                raise _refusal(name, reached.trigger)
            self.may_write |= volatile
            if kind == "function":
                self.sources |= _sources(reached.tokens)
            if reached.tokens:
                self._unsearched.append(reached)


def _refusal(function: str, trigger: str | None) -> InvalidAction:
    what = f"it may set off the trigger function {trigger}" if trigger else f"{function}() is refused"
    if trigger and function != trigger:
        what += f", which calls {function}()"
    return InvalidAction(
        f"{what}: it may have effects that a rollback wouldn't undo. "
        f"If it has none, the operator can list {trigger or function} under the database's `functions`"
    )


def _names_in(text: Sequence[SqlToken]) -> tuple[set[str], set[str], set[str]]:
    """Collect every name, then the calls (names before a bracket), then the fields (names after a dot)."""
    names, calls, fields = set(), set(), set()
    padded = [_NO_TOKEN, _NO_TOKEN, *text, _NO_TOKEN]
    for earlier, before, token, after in zip(padded, padded[1:], text, padded[3:], strict=False):
        if token.kind not in ("word", "quoted"):
            continue
        names.add(token.value)
        if after.is_sign("("):
            if not (earlier.value == "insert" and before.is_word("into")):  # there the bracket lists columns
                calls.add(token.value)
        elif before.kind is None and before.value.endswith("."):
            fields.add(token.value)
    return names, calls, fields


def _write_targets(text: Sequence[SqlToken]) -> set[str]:
    """Collect the names, without their schemas, of what the text writes to."""
    values, targets = [*(token.value for token in text), "", ""], set()  # padded, for looking ahead
    for place, token in enumerate(text):
        if token.kind == "word" and (token.value == "update" or values[place - 1 : place + 1] in _BEFORE_A_TARGET):
            name = place + 1  # then on, past ONLY, brackets and a schema
            while name < len(text) and (
                text[name].is_word("only") or text[name].is_sign("(", ".") or values[name + 1] == "."
            ):
                name += 1
            targets.add(values[name])
    return targets


def _sources(text: Sequence[SqlToken]) -> set[str]:
    """Collect the names, without their schemas, that follow FROM or JOIN."""
    values = [*(token.value for token in text), "", "", ""]  # padded, for looking ahead
    starts = [place + 1 for place, token in enumerate(text) if token.is_word("from", "join")]
    return {values[start + 2] if values[start + 1] == "." else values[start] for start in starts}


def _is_opaque(body: _Text) -> bool:
    """Tell whether a function's text runs SQL that it builds, or a statement that reaches past the transaction.

    Triggers often build SQL, as for an audit table, and an agent gives them no arguments: only COPY counts there.
    """
    previous, in_trigger = ";", body.trigger is not None
    for token in body.tokens:
        begins = token.kind == "word" and previous in _BEFORE_A_STATEMENT
        if begins and token.value in ({"copy"} if in_trigger else _OPAQUE):
            return True
        if token.is_word("execute") and not in_trigger:
            return True
        previous = token.value
    return False
