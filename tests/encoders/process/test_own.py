import asyncio
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.support.machine import ROOT, ended, wait_for
from turnout_encoders import EncoderConfig
from turnout_encoders.process import connect, connection, own, own_encoder
from turnout_encoders.types import Document, EncoderError, EncoderUnavailable, ModelError, Query, UnknownIndex

TOOLS = [Document("refund", "refund", "Refund an order")]


def encoders_of(pid=None):
    children = psutil.Process(pid).children()
    return [child for child in children if not ended(child) and f"{own.__name__}:_serve" in child.cmdline()]


@pytest.fixture
def new_encoder():
    """Gives the encoder process that this test started: other tests' fixtures may have their own."""
    others = set(encoders_of())
    return lambda: wait_for(lambda: set(encoders_of()) - others).pop()


@pytest.mark.parametrize("fault", ["killed", "frozen"])
async def test_every_waiter_fails_and_the_encoder_comes_back(fault, new_encoder, monkeypatch):
    monkeypatch.setattr(own, "FROZEN_S", 5)
    with own_encoder(EncoderConfig(), "a-token") as encoder:
        client = await encoder.connect()
        await client.load("tools", TOOLS)
        child = new_encoder()
        if fault == "frozen":
            monkeypatch.setattr(connection, "PING_S", 0.02)
            await asyncio.sleep(1.2)  # a ping, after which the new limit applies
        child.suspend()
        waiters = [asyncio.create_task(client.search("tools", Query(text))) for text in "abc"]
        waiters.append(asyncio.create_task(client.load("more", TOOLS)))
        await asyncio.sleep(0)
        if fault == "killed":
            child.kill()
        errors = await asyncio.gather(*waiters, return_exceptions=True)
        assert all(isinstance(error, EncoderUnavailable) and "is down" in str(error) for error in errors)
        monkeypatch.undo()

        await asyncio.to_thread(wait_for, lambda: ended(child) and client.connected)
        with pytest.raises(UnknownIndex):
            await client.search("tools", Query("money back"))
        await client.load("tools", TOOLS)
        assert (await client.search("tools", Query("money back"))).hits[0].id == "refund"
        await client.close()
        successor = new_encoder()
    assert ended(successor)


async def test_a_model_that_cannot_load_is_an_error_and_no_warning(tmp_path, caplog):
    with own_encoder(EncoderConfig(model=str(tmp_path))) as encoder, pytest.raises(ModelError, match="holds no model"):
        await encoder.connect()
    assert not caplog.records


async def test_a_death_while_loading_is_an_error_and_not_a_wait(new_encoder):
    with own_encoder(EncoderConfig()) as encoder:
        new_encoder().kill()
        with pytest.raises(ModelError, match="status -9, while loading"):
            await encoder.connect()


async def test_a_port_in_place_of_a_unix_socket_needs_a_token(monkeypatch):
    monkeypatch.setattr(own, "socket", SimpleNamespace(create_server=socket.create_server))
    with own_encoder(EncoderConfig()) as encoder:
        await (await encoder.connect()).close()
        assert encoder.address.startswith("tcp://127.0.0.1:")
        with pytest.raises(EncoderError, match="refused the link"):
            await connect(encoder.address)


def test_the_encoder_ends_with_a_parent_that_is_killed_and_leaves_no_file():
    script = """
from turnout_encoders import EncoderConfig, process
with process.own_encoder(EncoderConfig()) as encoder:
    print(encoder.address, flush=True)
    input()
"""
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, text=True, **pipes) as parent:
        path = Path(parent.stdout.readline().strip().removeprefix("unix://"))
        wait_for(path.exists)
        [child] = encoders_of(parent.pid)
        parent.kill()
    wait_for(lambda: ended(child))
    assert not path.parent.exists()


async def test_alone_it_takes_over_a_stale_socket_and_stops_on_sigterm(tmp_path_factory):
    path = tmp_path_factory.mktemp("link") / "encoder"
    script = f"""
import socket
from turnout_encoders import EncoderConfig, process
socket.socket(socket.AF_UNIX).bind("{path}")
process.serve(EncoderConfig(), "unix://{path}")
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT) as encoder:
        try:
            await (await connect(f"unix://{path}", patience_s=60)).close()
            subprocess.run(
                [sys.executable, "-m", "turnout_encoders.process.check", f"unix://{path}"], cwd=ROOT, check=True
            )
            assert path.stat().st_mode & 0o777 == 0o600
        finally:
            encoder.send_signal(signal.SIGTERM)
    assert encoder.returncode == 0
