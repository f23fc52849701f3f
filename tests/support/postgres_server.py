"""A real PostgreSQL of a test's or a benchmark's own, which keeps its data when it is killed and started again."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.machine import free_port, missing, wait_for
from turnout_gate import Database

PASSWORD = "s3cret-of-the-agent"


def programs():
    """Debian keeps the server's programs off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else missing("PostgreSQL is not installed")


class PostgresServer:
    """`create` makes a database that `postgres` owns, and in which `agent` may only read and write rows."""

    def __init__(self, *settings):
        self._programs, self.port, self._made = programs(), free_port(), set()
        self._settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", *settings]
        # The server refuses to run as root, and its user can't enter pytest's folders.
        self._user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        self._folder = Path(tempfile.mkdtemp(prefix="turnout-postgres-"))
        if self._user:
            shutil.chown(self._folder, "nobody")

    def url(self, database, user="agent", port=None):
        login = user if user == "postgres" else f"{user}:{PASSWORD}"
        return f"postgresql://{login}@127.0.0.1:{port or self.port}/{database}"

    def connect(self, database="postgres"):
        return psycopg.connect(self.url(database, "postgres"), autocommit=True)

    def create(self, script, name="main", triggers=True):
        """A name that was used before is emptied, which is far quicker than making a database."""
        with self.connect() as admin:
            admin.execute(f"alter database {name} reset all" if name in self._made else f"create database {name}")
        self._made.add(name)
        with self.connect(name) as owner:
            owner.execute("drop schema public cascade; create schema public; grant usage on schema public to public")
            owner.execute(script)
            owner.execute("""grant select, insert, update, delete on all tables in schema public to agent;
                grant usage on all sequences in schema public to agent""")
            owner.execute(Database(self.url(name), triggers=triggers).setup_sql())
        return name

    def start(self):
        options = [part for setting in self._settings for part in ("-c", setting)]
        command = [self._programs / "postgres", "-D", "data", "-p", str(self.port), *options]
        self.process = subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL, **self._user)
        wait_for(self._answers)

    def kill(self):
        """As in a crash: nothing is written, and the next start recovers from the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, "PostgreSQL ended"
        return psycopg.pq.PGconn.ping(self.url("postgres", "postgres").encode()) == psycopg.pq.Ping.OK

    def __enter__(self):
        command = [self._programs / "initdb", "-D", "data", "-U", "postgres", "--no-sync", "-E", "UTF8", "--locale=C"]
        subprocess.run(command, cwd=self._folder, check=True, capture_output=True, **self._user)
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (self._folder / "data" / "pg_hba.conf").write_text(rules)
        self.start()
        with self.connect() as admin:
            admin.execute(f"create role agent login password '{PASSWORD}'")
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self._folder)


class Pool:
    """PgBouncer in transaction mode. With one connection to the server, every client gets the same one in turn."""

    def __init__(self, server, size=1):
        self._program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        self._server, self._size, self.port = server, size, free_port()

    def url(self, database):
        return self._server.url(database, port=self.port)

    def __enter__(self):
        if not self._program:
            missing("PgBouncer is not installed")
        self._folder = Path(tempfile.mkdtemp(prefix="turnout-pool-"))
        self._folder.chmod(0o755)
        (self._folder / "users").write_text(f'"agent" "{PASSWORD}"\n')
        (self._folder / "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = plain\nauth_file = users\npool_mode = transaction\ndefault_pool_size = {self._size}\n"
        )
        user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        self._process = subprocess.Popen([self._program, "--quiet", "pool.ini"], cwd=self._folder, **user)
        wait_for(self._listens)
        return self

    def _listens(self):
        assert self._process.poll() is None, "PgBouncer ended"
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)
