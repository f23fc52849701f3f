"""The SQL that a database's owner runs for the gate: its role, its ledger and its triggers.

It is written without connecting, since the role may not exist yet. Running it again adds only what is missing.
"""

import base64
import hashlib
import hmac
import secrets
import unicodedata

from turnout_gate.databases.ledger import CREATE_LEDGER, LEDGER, NO_STATISTICS
from turnout_gate.databases.postgres_capture import FUNCTIONS, TRIGGER, WHEN
from turnout_gate.databases.postgres_driver import ConnInfo
from turnout_gate.databases.statement import quoted
from turnout_gate.databases.undo.postgres_setup import SETUP as UNDO_SETUP

DEFAULT_ROLE, _SUPERUSER = "turnout", "postgres"
_SCRAM_ITERATIONS = 4096  # PostgreSQL's own default

_START = """\
-- Turnout's gate: run this as the owner of the database's tables. Run it again after you add a table.
begin;
set local lock_timeout = '5s';  -- so that the application's writes never queue for long behind a new trigger
set local client_min_messages = warning;"""
_ROLE = """\
-- The gate's role. One that has rights on any table keeps just those: grant it a new table yourself.
do $setup$
declare
    gate name := {role_text};
    space name;
begin
    if not exists (select from pg_roles where rolname = gate) then
        create role {role} login{password};
    end if;
    if not exists (select from pg_class c join pg_namespace n on n.oid = relnamespace
            where relkind in ('r', 'p', 'v') and nspname !~ '^(pg_|information_schema$)' and relname <> '{ledger}'
                and not exists (select from pg_depend where objid = c.oid and deptype = 'e')
                and has_any_column_privilege(gate, c.oid, 'select, insert, update')) then
        foreach space in array current_schemas(false) loop
            execute format('grant usage on schema %I to %I', space, gate);
            execute format('grant select, insert, update, delete on all tables in schema %I to %I', space, gate);
            execute format('grant usage on all sequences in schema %I to %I', space, gate);
        end loop;
    end if;
end $setup$;"""
_LEDGER = """\
-- The ledger. It has no statistics, since pg_stats would show its values to an agent.
do $setup$
begin
    if to_regclass('{ledger}') is null then
        {create_ledger};
    end if;
    if pg_has_role((select relowner from pg_class where oid = '{ledger}'::regclass), 'usage') then
        {no_statistics};
        grant select, insert, delete on {ledger} to {role};
        revoke update on {ledger} from {role};
    end if;
end $setup$;"""
_TRIGGERS = """\
-- A trigger on each table tells the gate which rows it has changed. It fires for no other writer.
{functions}
grant execute on function {trigger}() to {role};

do $setup$
declare
    one record;
begin
    for one in
        select c.oid::regclass as name, tgenabled, relispartition
        from pg_class c join pg_namespace n on n.oid = relnamespace
            left join pg_trigger on tgrelid = c.oid and tgname = '{trigger}'
        where relkind in ('r', 'p') and nspname !~ '^(pg_|information_schema$)' and relname <> '{ledger}'
            and has_schema_privilege(n.oid, 'usage') and has_table_privilege(c.oid, 'trigger')
            and not exists (select from pg_depend where objid = c.oid and deptype = 'e')
    loop
        if one.tgenabled in ('D', 'R') then
            execute format('alter table %s enable trigger {trigger}', one.name);
        elsif one.tgenabled is null and not one.relispartition then
            begin
                execute format($trigger$
                    create trigger {trigger} after insert or update or delete on %s for each row
                    when ({when}) execute function {trigger}()
                $trigger$, one.name);
            exception when duplicate_object or feature_not_supported or wrong_object_type then
                raise warning '% gets no trigger: %', one.name, sqlerrm;
            end;
        end if;
    end loop;
end $setup$;"""


def setup_sql(conninfo: ConnInfo, role: str | None, *, triggers: bool) -> str:
    """Write the script. If it creates the URL's user, that gets the URL's password, of which it holds a salted hash."""
    role = role or (conninfo.user if conninfo.user != _SUPERUSER else None) or DEFAULT_ROLE
    password, search_path = conninfo.password if role == conninfo.user else None, conninfo.search_path
    names = {"role": quoted(role), "role_text": _text(role), "ledger": LEDGER}
    secret = f" password '{_scram_verifier(password)}'" if password else ""
    parts = [
        _START + (f"\nset local search_path = {search_path};" if search_path else ""),
        _ROLE.format(**names, password=secret),
        _LEDGER.format(**names, create_ledger=CREATE_LEDGER, no_statistics=NO_STATISTICS),
    ]
    if triggers:
        parts.append(_TRIGGERS.format(**names, functions=FUNCTIONS, trigger=TRIGGER, when=WHEN))
        parts.append(UNDO_SETUP.format(**names))
    return "\n\n".join([*parts, "commit;\n"])


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _scram_verifier(password: str) -> str:
    """Hash a password as PostgreSQL stores it (RFC 5803). libpq can do that only on an open connection."""
    salt = secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac("sha256", unicodedata.normalize("NFKC", password).encode(), salt, _SCRAM_ITERATIONS)
    stored_key = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    server_key = hmac.digest(salted, b"Server Key", "sha256")
    salt_text, stored_text, server_text = (base64.b64encode(each).decode() for each in (salt, stored_key, server_key))
    return f"SCRAM-SHA-256${_SCRAM_ITERATIONS}:{salt_text}${stored_text}:{server_text}"
