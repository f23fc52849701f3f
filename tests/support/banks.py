"""A small bank on either engine, and a wire to PostgreSQL that can be cut."""

import contextlib
import select
import socket
import sqlite3
import threading

from turnout_gate import Action, Database

RULES = {
    "overdrawn": "select id, -balance from accounts where balance < 0",
    "family_debt": "select family, -sum(balance) from accounts group by family having sum(balance) < 0",
}
TABLES = """
    create table accounts (id integer primary key, family text, balance numeric not null, "update" text unique);
    create table notes (id integer primary key, account integer references accounts on delete cascade, body text);
    create table fees (account integer, amount numeric);
    create table cards (account integer references accounts deferrable initially deferred);
    create table shifts (doctor text primary key, on_call integer);
    insert into accounts values (1, 'a', 100, 'x'), (2, 'a', 50, 'y'), (3, 'b', -20, null), (4, 'b', 30, null);
    insert into notes values (1, 1, 'first'), (2, 1, 'second'), (3, 2, 'third');
    insert into shifts values ('p', 1), ('q', 1);
"""
CHARGE = "update accounts set balance = balance - new.amount where id = new.account;"
TRIGGER = {
    "sqlite": f"create trigger charge after insert on fees begin {CHARGE} end;",
    "postgresql": f"""create function charge() returns trigger language plpgsql as $$ begin {CHARGE} return new; end $$;
        create constraint trigger charge after insert on fees deferrable initially deferred
            for each row execute function charge();""",
}


def sql(statement, *parameters):
    return Action("sql", {"statement": statement, "parameters": list(parameters)})


def transaction(*statements):
    """Each statement is its text, or its text and its parameters."""
    listed = [sql(*each) if isinstance(each, tuple) else sql(each) for each in statements]
    return Action("sql", {"statements": [each.arguments for each in listed]})


def rows(inserted=0, updated=0, deleted=0):
    return {"inserted": inserted, "updated": updated, "deleted": deleted}


class Bank:
    """`where` is a folder for SQLite, or a PostgresServer."""

    def __init__(self, engine, where, more="", name="bank"):
        self.engine, script = engine, TABLES + TRIGGER[engine] + more
        if engine == "sqlite":
            self.file = where / "bank.db"
            self.url = f"sqlite:///{self.file}"
            with self.connect() as outside:
                outside.executescript(f"begin; {script} commit")
        else:
            self.server, self.name = where, where.create(script, name)
            self.url = where.url(self.name)

    def database(self, url=None, rules=RULES, **options):
        """The tables are so small that most writes would take all their rows, so by default no count asks a person."""
        return Database(url or self.url, rules, **{"timeout_s": 15, "approve_above": None} | options)

    def connect(self):
        """As a writer that bypasses the gate."""
        if self.engine == "sqlite":
            return contextlib.closing(sqlite3.connect(self.file, isolation_level=None, check_same_thread=False))
        return contextlib.closing(self.server.connect(self.name))

    def run(self, statement):
        with self.connect() as outside:
            outside.text_factory = lambda raw: raw.decode(errors="replace")  # for SQLite
            cursor = outside.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def balance(self, account):
        return self.run(f"select balance from accounts where id = {account}")[0][0]

    def contents(self):
        catalog = "sqlite_master" if self.engine == "sqlite" else "pg_class where relnamespace = 'public'::regnamespace"
        tables = ("accounts", "notes", "fees", "cards")
        return self.run(f"select count(*) from {catalog}"), [self.run(f"select * from {t} order by 1") for t in tables]


class Wire:
    """A TCP relay. It counts what clients send, and breaks at message `cut_at`, `how`:

    "before" it reaches the server, "after" the server has answered it, or by going "silent". With `stay_down`, no
    connection is taken after that.
    """

    def __init__(self, port):
        self._target, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.plan(None)
        threading.Thread(target=self._accept, daemon=True).start()

    def plan(self, cut_at, how="before", stay_down=False, then=lambda: None):
        self.sent, self.down = [], False
        self._cut_at, self._how, self._stay_down, self._then = cut_at, how, stay_down, then

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=(self._listener.accept()[0],), daemon=True).start()

    def _relay(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", self._target)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not self.down:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(2**20)):
                    return
                if source is client:
                    self.sent.append(data)
                    if self._cut_at in (len(self.sent) - 1, data[5:-1]):
                        self._cut(client, server, data)
                        return
                (server if source is client else client).sendall(data)

    def _cut(self, client, server, data):
        self._cut_at, self.down = None, self._stay_down
        if self._how == "after":
            server.sendall(data)
            server.recv(2**20)
        self._then()
        while self._how == "silent" and client.recv(2**20):
            pass
