"""psycopg, set up so that it never waits without a limit, and so that its errors never hold the password."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import psycopg
from psycopg import generators, pq
from psycopg.adapt import PyFormat, Transformer
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader

from turnout_gate.databases.connection import Rows, Unreachable
from turnout_gate.databases.postgres_values import Typed
from turnout_gate.databases.results import Result, as_json, json_value
from turnout_gate.databases.urls import UNREADABLE, postgres_url
from turnout_gate.protocol.errors import InvalidAction, InvalidState

CONNECT_S = 3
_NAME = re.compile(r"""(["']).*?\1|(?<=no such user):.*|(?<=no such database):.*""")  # PgBouncer doesn't quote
_AS_TEXT = ("date", "time", "timetz", "timestamp", "timestamptz", "interval")  # Python has no infinite date


class NoAnswer(psycopg.OperationalError):
    """The server has sent nothing within the connection's `patience_s`."""


class StatementResult(NamedTuple):
    result: Result
    command: str  # such as UPDATE
    rows: int  # how many the server says that the command changed, or returned


class ConnInfo:
    """A checked connection string, from what follows the URL's scheme."""

    def __init__(self, address: str) -> None:
        keywords = [option.keyword.decode() for option in pq.Conninfo.get_defaults()]
        url, self.search_path = postgres_url(address, [*keywords, "requiressl"])  # an old name, which isn't listed
        try:
            given = conninfo_to_dict(url)
        except (psycopg.Error, ValueError):  # its message quotes the URL
            given = None
        if given is None or _is_garbled(given):
            raise InvalidState(UNREADABLE)
        self.is_pooled = False  # set once a connection turns out to be shared, although it looked direct
        self.user, self.password = (str(given[part]) if given.get(part) else None for part in ("user", "password"))
        defaults: dict[str, Any] = {"connect_timeout": CONNECT_S, "application_name": "turnout"}
        self._conninfo = make_conninfo("", **{**defaults, **given, "client_encoding": "utf8"})

    def connect(self, patience_s: float) -> "TimedConnection":
        try:
            connection = TimedConnection.connect(self._conninfo, autocommit=True, prepare_threshold=None)
        except psycopg.Error as error:
            said = _cause(error)
            transient = isinstance(error, psycopg.errors.ConnectionTimeout) or "too many" in said
            raise Unreachable(f"PostgreSQL can't be reached: {said}", lambda: not transient and self._is_up()) from None
        connection.patience_s = patience_s
        set_json_loads(json_value, connection)
        for name in _AS_TEXT:
            connection.adapters.register_loader(name, TextLoader)
        return connection

    def _is_up(self) -> bool:
        """Ping the server. Do that only at the start: psycopg holds the GIL while it pings."""
        return pq.PGconn.ping(self._conninfo.encode()) == pq.Ping.OK


class TimedConnection(psycopg.Connection[tuple[Any, ...]]):
    patience_s = 10.0  # the server's own time limits are shorter: this one is for a network that has gone silent

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        return super().wait(self._with_deadline(gen), *args, **kwargs)

    def _with_deadline(self, steps: Any) -> Any:
        """Wrap one of psycopg's I/O generators, which is sent whether the socket is ready after each short wait."""
        deadline = time.monotonic() + self.patience_s
        try:
            awaited = next(steps)
            while True:
                ready = yield awaited
                if not ready and time.monotonic() > deadline:
                    raise NoAnswer(f"no answer in {self.patience_s:g} s")
                awaited = steps.send(ready)
        except StopIteration as end:
            return end.value

    def run_script(self, commands: str) -> Iterator[Rows]:
        """Run commands of ours in one round trip, and yield the rows of each query among them."""
        types = Transformer(self)
        self.pgconn.send_query(commands.encode())
        for part in self.wait(generators.execute(self.pgconn)):
            if part.status == pq.ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(part)
            if part.status == pq.ExecStatus.TUPLES_OK:
                types.set_pgresult(part)
                yield types.load_rows(0, part.ntuples, tuple)

    def stream(self, text: str, values: Sequence[Any] = ()) -> StatementResult:
        """Run one statement: in this protocol the server refuses a second. Rows past the limit are never kept."""
        types, result, tag, count = Transformer(self), Result(), b"", 0
        failure: Exception | None = None
        dumped, oids = self._dumped(values)
        self.pgconn.send_query_params(text.encode(), dumped, param_types=oids)
        self.pgconn.set_single_row_mode()
        self.wait(generators.send(self.pgconn))
        while (part := self.wait(generators.fetch(self.pgconn))) is not None:
            tag, count = part.command_status or tag, part.command_tuples or count
            if part.status == pq.ExecStatus.FATAL_ERROR:
                failure = failure or psycopg.errors.error_from_result(part)
            elif not result.truncated:
                result.columns = result.columns or [part.fname(column).decode() for column in range(part.nfields)]
                if part.ntuples:
                    types.set_pgresult(part)
                    result.truncated = True  # unless it can be read: JSON may be nested too deeply for Python
                    try:
                        result.add(types.load_row(0, tuple))
                    except (RecursionError, ValueError):
                        pass
                    except InvalidAction as error:  # the server took its size while it was compressed
                        failure = error
        if failure:
            raise failure
        return StatementResult(result, tag.decode().partition(" ")[0], count)

    def reader(self, oid: int) -> Callable[[str], Any]:
        """Make a function that turns the text of a value of this type into JSON, as in a result."""
        load = Transformer(self).get_loader(oid, pq.Format.TEXT).load

        def read(text: str) -> Any:
            try:
                value = load(text.encode())
                return text if isinstance(value, bytes) else as_json(value)
            except (RecursionError, ValueError, psycopg.DataError):
                return text

        return read

    def parameter_types(self, text: str, known: Sequence[Any]) -> list[int]:
        """Ask for the oid of each parameter's type, which the server infers where `known` has None. Nothing runs."""
        self.pgconn.send_prepare(b"", text.encode(), param_types=self._dumped(known)[1])  # unnamed, so it isn't kept
        self._answer()
        self.pgconn.send_describe_prepared(b"")
        described = self._answer()
        return [described.param_type(place) for place in range(described.nparams)]

    def _dumped(self, values: Sequence[Any]) -> tuple[Sequence[Any], list[int]]:
        """Encode the values for the server, and list their types' oids. With an oid of 0 the server chooses."""
        types = Transformer(self)
        bare = [each.value if isinstance(each, Typed) else each for each in values]
        dumped = types.dump_sequence(bare, [PyFormat.TEXT] * len(values))
        oids = zip(values, types.types or (), strict=True)
        return dumped, [each.oid if isinstance(each, Typed) else oid for each, oid in oids]

    def _answer(self) -> Any:
        [part] = self.wait(generators.execute(self.pgconn))
        if part.status == pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(part)
        return part


def _is_garbled(given: Mapping[str, Any]) -> bool:
    """Tell whether a password has run over into another part of the URL."""
    has_at = any("@" in str(given.get(part, "")) for part in ("host", "dbname"))
    return has_at or not re.fullmatch(r"[0-9,]*", str(given.get("port", "")))


def _cause(error: psycopg.Error) -> str:
    """Say why a connection failed, without the address and the names, since a password often equals one of them.

    The text never depends on the password: a mask in the place of a common word would give that word away.
    """
    first_line = str(error).strip().partition("\n")[0]
    return " ".join(_NAME.sub("", first_line.rpartition("failed: ")[2]).split())
