"""PostgreSQL and SQLite as systems tried in place: a transaction is the fork."""

from turnout_gate.databases.database import Database

__all__ = ["Database"]
