"""Read a database's URL, also as another driver writes it: Prisma, SQLAlchemy, JDBC, node-postgres, pgx or Rails.

An option is translated, or dropped if it only tunes that driver. Any other is named, since it may decide what is
connected to, or how safely. No message quotes a value: a URL holds a password.
"""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from turnout_gate.databases.statement import quoted
from turnout_gate.protocol.errors import InvalidState

UNREADABLE = "its url can't be read; in a password, write @ as %40, / as %2F, & as %26 and % as %25"
_SCHEME = re.compile(r"(?:jdbc:)?(?P<engine>\w+)(?:\+\w+)?:", re.IGNORECASE)  # SQLAlchemy names a driver after the +
_ENGINES = dict.fromkeys(("postgresql", "postgres", "pgsql", "postgis"), "postgresql")
_ENGINES |= dict.fromkeys(("sqlite", "sqlite3", "file"), "sqlite")
# As libpq reads it: the user and the password, which may hold a ?, end at an @ that comes before any /.
_POSTGRES = re.compile(r"//(?P<address>(?:[^@/]*@)?[^?]*)\??(?P<options>.*)", re.DOTALL)

# Names are compared in lower case and without underscores, as drivers spell one option in several ways.
_TUNING = re.compile(
    r"""pgbouncer | supa | uselibpqcompat | pool.* | connectionlimit | max(idle)?connectionlifetime
    | (socket|login|query|command|busy)?timeout | .*statementcache.* | prepare(d?statements|threshold)?
    | defaultqueryexecmode | preferquerymode | binaryparameters | rewritebatchedinserts | defaultrowfetchsize
    | stringtype | tcpkeepalive | loggerlevel | encoding | charset | serverversion | asyncfallback
    | checksamethread | cache | foreignkeys | fk | journal(mode)?""",
    re.VERBOSE,
)
_LIBPQ_NAMES = {"ssl": "sslmode", "username": "user", "database": "dbname"}
_SSL_MODES = {"true": "require", "1": "require", "no-verify": "require", "false": "disable", "0": "disable"}
_INSTEAD = {
    "sslaccept": "write sslmode=verify-full, with sslrootcert",
    "sslidentity": "write sslcert and sslkey",
    "sslfactory": "write sslmode, with sslrootcert",
    "targetservertype": "write target_session_attrs",
    "timezone": "set the role's time zone, with ALTER ROLE",
    "statementtimeout": "set timeout_s",
}


class PostgresUrl(NamedTuple):
    url: str  # as libpq takes it
    search_path: str | None  # as SQL


def engine_of(url: str) -> tuple[str, str]:
    """Split a URL into its engine, `postgresql` or `sqlite`, and what follows its scheme."""
    url = url.strip()
    scheme = _SCHEME.match(url)
    if not scheme or scheme["engine"].lower() not in _ENGINES:
        raise InvalidState("its url must start with postgresql:// or sqlite:///")
    rest = url[scheme.end() :]
    if scheme[0].lower() == "file:":  # Prisma's, in which file:///a is an absolute path
        rest = rest.removeprefix("//")
    return _ENGINES[scheme["engine"].lower()], rest


def sqlite_file(rest: str) -> Path:
    """Find the file that a URL names, from what follows its scheme: `///shop.db`, or JDBC's bare `shop.db`."""
    name = rest.removeprefix("///")
    if rest.startswith("//") and name == rest:
        name = ""
    if "?" in name and not Path(name).expanduser().is_file():
        name, _, options = name.partition("?")
        for option, value in _options(options):
            if not _TUNING.fullmatch(_folded(option)) and (option, value) not in (("mode", "rw"), ("mode", "rwc")):
                raise _unknown(option)
    if name in ("", ":memory:"):
        raise InvalidState("its url must name a file: sqlite:///shop.db, or sqlite:////full/path/shop.db")
    return Path(name).expanduser().absolute()


def postgres_url(rest: str, keywords: Collection[str]) -> PostgresUrl:
    """Translate what follows the scheme for libpq, which knows the options in `keywords`."""
    parts = _POSTGRES.fullmatch(rest)
    if not parts:
        raise InvalidState("its url must start with postgresql://")
    known = {_folded(keyword): keyword for keyword in keywords} | _LIBPQ_NAMES
    kept, search_path = {}, None
    for option, value in _options(parts["options"]):
        name = _folded(option)
        if name == "schema":  # Prisma's: one name, as it is spelt
            search_path = quoted(unquote(value))
        elif name in ("currentschema", "searchpath"):
            search_path = ", ".join(map(_schema_name, unquote(value).split(",")))
        elif known.get(name) == "sslmode":
            if name == "sslmode" or "sslmode" not in kept:  # JDBC has both, and `ssl` says less
                kept["sslmode"] = _SSL_MODES.get(value.lower(), value)
        elif name in known:
            kept[known[name]] = value
        elif not _TUNING.fullmatch(name) and (name, value) != ("sslaccept", "accept_invalid_certs"):
            # After an @ the password may have run over into the options.
            raise InvalidState(UNREADABLE) if "@" in parts["options"].partition(option)[2] else _unknown(option)
    options = "&".join(f"{name}={value}" for name, value in kept.items())
    return PostgresUrl(f"postgresql://{parts['address']}?{options}", search_path)


def _options(query: str) -> list[tuple[str, str]]:
    """Split a query into names and values. The values stay percent-encoded."""
    found = [re.fullmatch(r"([\w.-]+)=(.*)", part, re.DOTALL) for part in query.split("&") if part]
    if not all(found):
        raise InvalidState(UNREADABLE)
    return [(option[1], option[2]) for option in found if option]


def _schema_name(written: str) -> str:
    """Quote one name of a search path, which is folded to lower case unless it is in quotes."""
    name = written.strip()
    return quoted(name[1:-1] if name.startswith('"') else name.lower())


def _folded(option: str) -> str:
    return option.replace("_", "").lower()


def _unknown(option: str) -> InvalidState:
    advice = _INSTEAD.get(_folded(option), "remove it")
    return InvalidState(f"its url has the option {option}, which Turnout doesn't take; {advice}")
