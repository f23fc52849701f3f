"""Turn PostgreSQL's errors into the gate's."""

from collections.abc import Callable

import psycopg

from turnout_gate.databases.connection import Unreachable
from turnout_gate.databases.postgres_capture import TOO_MANY
from turnout_gate.databases.postgres_driver import NoAnswer
from turnout_gate.databases.postgres_rows import TOO_LARGE, TOO_MANY_ROWS
from turnout_gate.databases.recording import stopped
from turnout_gate.databases.results import ROW_TOO_LARGE
from turnout_gate.protocol.errors import Busy, GateError, InvalidAction, Overtaken, SimulatorFault

_ROW_SECURITY_HINT = "Give the role BYPASSRLS, or have the rule read a view that belongs to the table's owner"


def ends_the_connection(error: psycopg.Error) -> bool:
    unanswered = isinstance(error, psycopg.OperationalError) and not error.sqlstate
    return unanswered or error.diag.severity_nonlocalized in ("FATAL", "PANIC")


def connection_lost(error: psycopg.Error) -> GateError:
    lost = Unreachable if isinstance(error, NoAnswer) else SimulatorFault
    return lost(f"the connection to PostgreSQL was lost: {_said(error)}")


def translated(error: psycopg.Error, refuse_write: Callable[[str], GateError], too_slow: GateError) -> GateError:
    state, said = error.sqlstate or "", _said(error)
    if state in ("40001", "40P01"):  # serialization_failure, deadlock_detected
        return Overtaken("other writers keep changing the same rows")
    if state == "55P03":  # lock_not_available
        return Busy("another transaction has kept a lock that this needs")
    if state == "22P02" and TOO_LARGE in said:  # a cast that postgres_rows makes fail
        return InvalidAction(ROW_TOO_LARGE)
    if state == TOO_MANY or (state == "22P02" and TOO_MANY_ROWS in said):
        return stopped()
    if state == "42501" and "query would be affected by row-level security" in said:
        return InvalidAction(f"PostgreSQL says: {said}. {_ROW_SECURITY_HINT}")
    if state == "25006":  # read_only_sql_transaction
        return refuse_write(f"PostgreSQL says: {said}")
    if state == "57014":  # query_canceled
        return too_slow
    servers_fault = state.startswith(("53", "58"))  # insufficient resources, system error
    return (SimulatorFault if servers_fault else InvalidAction)(f"PostgreSQL says: {said}")


def _said(error: psycopg.Error) -> str:
    diag = error.diag
    parts = (diag.message_primary or str(error), diag.message_detail, diag.message_hint)
    return " ".join("; ".join(part.rstrip(".\n") for part in parts if part).split())[:1000]
