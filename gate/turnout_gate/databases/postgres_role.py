"""Refuse a role with which an agent could read the server's secrets, or switch the gate's limits off."""

from collections.abc import Callable

from turnout_gate.databases.connection import CREATE_LEDGER, LEDGER, Rows
from turnout_gate.protocol.errors import InvalidState

_ROLE = """
    select exists (select from pg_roles where rolname in (session_user, current_user) and rolsuper),
        has_column_privilege('pg_catalog.pg_authid', 'rolpassword', 'select')
            or has_column_privilege('pg_catalog.pg_shadow', 'passwd', 'select'),
        array(select quote_ident(schema) from unnest(current_schemas(false)) as schema)"""
_CREATE_SAFE_ROLE = """\
create role turnout login password 'choose one';
{create_ledger};
grant usage on schema {schemas} to turnout;
grant select, insert, update, delete on all tables in schema {schemas} to turnout;
grant usage on all sequences in schema {schemas} to turnout;
revoke update on {ledger} from turnout;"""


def check_role(ask: Callable[..., Rows]) -> None:
    [[superuser, reads_passwords, schemas]] = ask(_ROLE)
    if superuser or reads_passwords:
        what = "is a superuser" if superuser else "can read every role's password hash, in pg_authid"
        create_ledger = CREATE_LEDGER.replace("create table", "create table if not exists")
        listed = ", ".join(schemas) or "public"
        script = _CREATE_SAFE_ROLE.format(create_ledger=create_ledger, ledger=LEDGER, schemas=listed)
        raise InvalidState(f"its role {what}. Run this in that database, and put the new role in the url:\n{script}")
