"""Refuse, before it runs, a statement with effects that a rollback wouldn't undo.

A statement reaches a function by naming it, or an operator or a view that does, or by writing to a table whose trigger
does. The catalog says which functions are volatile, and gives the text of views and of functions in SQL or PL/pgSQL,
which is then searched in the same way.
"""

from collections.abc import Callable, Collection, Sequence
from itertools import chain
from typing import Any

from turnout_gate.databases.statement import POSTGRESQL, SqlToken, Statement, tokens
from turnout_gate.protocol.errors import InvalidAction

# Volatile, and still without an effect, beyond a gap in a sequence.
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
    where tgrelid = any(array(table written)) and not tgisinternal and tgenabled <> 'D'
    union all
    select 'rule', rulename, true, pg_get_ruledef(oid) from pg_rewrite
    where ev_class = any(array(table written)) and ev_type <> '1'"""


class CallGraph:
    """Raises InvalidAction. `allowed` names the functions, those of triggers too, that the operator vouches for."""

    def __init__(
        self, statement: Statement, ask: Callable[..., list[tuple[Any, ...]]], allowed: Collection[str]
    ) -> None:
        self.may_write = False  # it calls a volatile function
        self.writes = False  # its text or a function's writes, or the operator vouches for a function
        self.asks_last_value = False  # of a sequence
        self.has_rules = False  # it writes to a table that CREATE RULE rewrites
        self.sources: set[str] = set()  # what the functions that it calls name after FROM or JOIN
        self._writes_a_view = self._trigger_writes = False
        self._ask, self._allowed = ask, set(allowed)
        self._followed: set[tuple[Any, ...]] = set()
        self._texts: list[tuple[Sequence[SqlToken], str | None, bool]] = [(statement.tokens, None, False)]
        while self._texts:
            self._search(*self._texts.pop())

    @property
    def view_passes_on(self) -> bool:
        """Whether it writes to a view whose trigger writes in its place. That may change fewer rows than it reports."""
        return self._writes_a_view and self._trigger_writes

    def _search(self, text: Sequence[SqlToken], trigger: str | None, is_written_view: bool) -> None:
        names, calls, fields = _named(text)
        targets = names if is_written_view else _targets(text)
        vouched = bool((calls | fields) & self._allowed)
        self.may_write |= vouched
        self.writes |= vouched or bool(targets)
        self.asks_last_value |= not trigger and bool(calls & {"lastval", "currval"})
        self._writes_a_view |= is_written_view and not trigger
        self._trigger_writes |= bool(trigger and targets)
        wanted = (calls | fields) - HARMLESS - self._allowed - (_IN_TRIGGERS if trigger else set())
        signs = "".join(token.value for token in text if token.kind in (None, "mark"))
        parts: dict[str, list[Any]] = {}  # each query and its values; planning is most of their cost
        if targets:
            parts[_WRITTEN] = [list(targets)]
        if wanted:
            parts[_CALLED] = [list(wanted), list(calls)]
        parts[_NAMED] = [list(names), signs]
        for kind, name, volatile, body in self._ask(" union all ".join(parts), *chain(*parts.values())):
            if kind == "foreign":
                raise InvalidAction(f"{name} is on another server, where its changes can't be counted or undone")
            if kind == "catalog":
                raise InvalidAction(f"{name} is PostgreSQL's own, and may only be read")
            if kind == "rule":
                kind, self.has_rules = "trigger", True
            within, written = name if kind == "trigger" else trigger, kind == "view" and name in targets
            key = (name, body, within is None, written)
            if key in self._followed or (kind == "trigger" and name in self._allowed):
                continue
            self._followed.add(key)
            inside = list(tokens(body or "", POSTGRESQL))
            called = kind in ("function", "trigger")
            if called and (name in RUN_TEXT or (volatile and body is None) or _is_opaque(inside, within is not None)):
                raise _unseen(name, within)
            self.may_write |= volatile
            self.sources |= _sources(inside) if kind == "function" else set()
            self._texts += [(inside, within, written)] if inside else []


def _unseen(function: str, trigger: str | None) -> InvalidAction:
    what = f"{function}() is refused"
    if trigger:
        what = f"it may set off the trigger function {trigger}" + f", which calls {function}()" * (function != trigger)
    return InvalidAction(
        f"{what}: it may have effects that a rollback wouldn't undo. "
        f"If it has none, the operator can list {trigger or function} under the database's `functions`"
    )


def _named(text: Sequence[SqlToken]) -> tuple[set[str], set[str], set[str]]:
    """Every name; those before a bracket; and those after a dot."""
    names, calls, fields = set(), set(), set()
    for place, token in enumerate(text):
        if token.kind in ("word", "quoted"):
            before = text[place - 1][:2] if place else None
            names.add(token.value)
            if [each[:2] for each in text[place + 1 : place + 2]] == [(None, "(")]:
                if not (before == ("word", "into") and place > 1 and text[place - 2].value == "insert"):
                    calls.add(token.value)
            elif before and before[0] is None and before[1].endswith("."):
                fields.add(token.value)
    return names, calls, fields


def _targets(text: Sequence[SqlToken]) -> set[str]:
    """The names, without their schemas, of what it writes to."""
    values, targets = [token.value for token in text] + [""] * 2, set()
    for place, token in enumerate(text):
        if token.kind == "word" and (token.value == "update" or values[place - 1 : place + 1] in _BEFORE_A_TARGET):
            name = place + 1
            while name < len(text) and (
                text[name][:2] in (("word", "only"), (None, "("), (None, ".")) or values[name + 1] == "."
            ):
                name += 1
            targets.add(values[name])
    return targets


def _sources(text: Sequence[SqlToken]) -> set[str]:
    """The names, without their schemas, that follow FROM or JOIN."""
    values = [token.value for token in text] + [""] * 3
    starts = [place + 1 for place, token in enumerate(text) if token[:2] in (("word", "from"), ("word", "join"))]
    return {values[start + 2] if values[start + 1] == "." else values[start] for start in starts}


def _is_opaque(body: Sequence[SqlToken], in_trigger: bool) -> bool:
    """Whether a function's text runs SQL that it builds, or a statement that reaches past the transaction.

    Triggers often build SQL, as for an audit table, and an agent gives them no arguments: only COPY counts there.
    """
    previous = ";"
    for token in body:
        begins = token.kind == "word" and previous in _BEFORE_A_STATEMENT
        if begins and token.value in ({"copy"} if in_trigger else _OPAQUE):
            return True
        if token[:2] == ("word", "execute") and not in_trigger:
            return True
        previous = token.value
    return False
