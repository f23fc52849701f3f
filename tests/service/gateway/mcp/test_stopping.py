"""However a gateway is told to stop, its servers stop too."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.machine import ended, free_port, wait_for
from tests.support.server import TURNOUT

# It neither answers nor ends when its input does.
STUBBORN = "import os, pathlib, time; pathlib.Path('pid').write_text(str(os.getpid())); time.sleep(300)"


@pytest.fixture
def start(tmp_path, encoder):
    started = []

    def start(*words, before=()):
        servers = {"stubborn": {"command": sys.executable, "args": ["-c", STUBBORN]}}
        (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        words = ["gateway", "--servers", "mcp.json", "--store", "sqlite:///store.db", "--encoder", encoder, *words]
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        started.append(gateway := subprocess.Popen([*before, *TURNOUT, *words], cwd=tmp_path, **pipes))
        pid = tmp_path / "pid"
        return gateway, psutil.Process(int(wait_for(lambda: pid.exists() and pid.read_text(), 120)))

    yield start
    for gateway in started:
        with gateway:
            gateway.terminate()


@pytest.mark.parametrize(("name", "transport"), [("SIGHUP", "stdio"), ("SIGHUP", "http"), ("SIGINT", "stdio")])
def test_a_signal_stops_the_servers(start, name, transport):
    gateway, server = start("--transport", transport, "--port", str(free_port()))
    for _ in range(2):  # a closing terminal and its shell each send one
        gateway.send_signal(getattr(signal, name))
    assert gateway.wait(60) == 0
    assert ended(server)


def test_under_nohup_it_goes_on(start):
    gateway, server = start(before=["nohup"])
    gateway.send_signal(signal.SIGHUP)
    for number in (1, 2):
        gateway.stdin.write(b'{"jsonrpc": "2.0", "id": %d, "method": "ping"}\n' % number)
        gateway.stdin.flush()
        assert json.loads(gateway.stdout.readline())["id"] == number
    assert not ended(server)
