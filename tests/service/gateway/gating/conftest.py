from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.support.gated_gateway import ACCOUNTS, WebGateway, database, sqlite_accounts, tokens
from tests.support.machine import ROOT, wait_for
from tests.support.mcp_peers import faulty, gateway_entry, third_party
from tests.support.postgres_server import PostgresServer

CONFIG = f"""
simulators.quota.factory = "{ROOT}/tests/support/quota_simulator.py:Quota"
systems.disk = {{ simulator = "quota", state = {{}} }}
systems.watched = {{ simulator = "quota", state = {{}}, approve = ["wait"] }}
systems.leased = {{ simulator = "quota", state = {{}}, lease_s = 600 }}

[gateway]
start_wait_s = 40
call_timeout_s = 2.5
pin = ["files/write_file"]
approve = ["files/write_file", "files/get_*", "faulty", "plant/count", "plant/leak"]
exempt = ["disk/*_file", "disk/list_*", "disk/edit_*"]
gates."disk/write_file" = "disk"
gates."plant/echo" = {{ system = "watched", action = "wait" }}
gates."plant/leak" = {{ system = "watched", action = "wait" }}
gates."plant/count" = {{ system = "leased", action = "write_file" }}
gates."plant/hang" = {{ system = "leased", action = "wait" }}
"""


@pytest.fixture(scope="package")
def rig(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("gating")
    files, disk = folder / "files", folder / "disk"
    files.mkdir()
    disk.mkdir()
    with ExitStack() as stack:
        postgres = stack.enter_context(PostgresServer("fsync=off"))
        accounts = postgres.create(ACCOUNTS)
        databases = database("lite", sqlite_accounts(folder / "lite.db")) + database("pg", postgres.url(accounts))
        servers = {name: third_party("filesystem", folder / name) for name in ("files", "disk")}
        servers |= {name: faulty(folder / f"{name}-calls") for name in ("faulty", "plant")}
        observe = f'observe.disk = {{ tool = "disk/read_text_file", arguments.path = "{disk}/usage.json" }}\n'
        config = f"{tokens()}{CONFIG}{observe}ask_in_client = true\n{databases}"
        entry = gateway_entry(folder, servers, config, "--encoder", encoder)
        web = stack.enter_context(WebGateway(entry | {"log": folder / "log"}))
        ann, bob = stack.enter_context(web.connect("ann")), stack.enter_context(web.connect("bob"))
        wait_for(lambda: "servers_down" not in ann.search("ready"))
        yield SimpleNamespace(**locals())
