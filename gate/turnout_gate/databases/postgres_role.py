"""Refuse a role with which an agent could read the server's secrets, or switch the gate's limits off."""

from collections.abc import Callable

from turnout_gate.databases.connection import Rows
from turnout_gate.protocol.errors import InvalidState

_ROLE = """
    select exists (select from pg_roles where rolname in (session_user, current_user) and rolsuper),
        has_column_privilege('pg_catalog.pg_authid', 'rolpassword', 'select')
            or has_column_privilege('pg_catalog.pg_shadow', 'passwd', 'select')"""


def check_role(ask: Callable[..., Rows], setup_command: str) -> None:
    [[superuser, reads_passwords]] = ask(_ROLE)
    if superuser or reads_passwords:
        what = "is a superuser" if superuser else "can read every role's password hash, in pg_authid"
        raise InvalidState(
            f"its role {what}. Put a new role and a password for it in the url, as postgresql://turnout:PASSWORD@... "
            f"Then `{setup_command}` prints the SQL that creates that role"
        )
