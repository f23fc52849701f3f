import asyncio
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.machine import ROOT, wait_for
from turnout_encoders import EncoderConfig
from turnout_encoders.process import connect, link, supervised, supervisor
from turnout_encoders.types import Document, EncoderUnavailable, ModelError, Query, UnknownIndex

TOOLS = [Document("refund", "refund", "Refund an order")]


def encoders_of(pid=None):
    children = psutil.Process(pid).children()
    return [child for child in children if running(child) and "turnout_encoders.process.child" in child.cmdline()]


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def new_encoder():
    """Gives the encoder process that this test started: other tests' fixtures may have their own."""
    others = set(encoders_of())
    return lambda: wait_for(lambda: set(encoders_of()) - others).pop()


@pytest.mark.parametrize("fault", ["killed", "frozen"])
async def test_every_waiter_fails_and_the_encoder_comes_back(fault, new_encoder, monkeypatch):
    with supervised(EncoderConfig()) as address:
        client = await connect(address)
        await client.load("tools", TOOLS)
        child = new_encoder()
        if fault == "frozen":
            monkeypatch.setattr(supervisor, "FROZEN_S", 2.0)
            monkeypatch.setattr(link, "PING_S", 0.02)
            await asyncio.sleep(1.2)  # a pulse and a ping, after which the new limits apply
        child.suspend()
        waiters = [asyncio.create_task(client.search("tools", Query(text))) for text in "abc"]
        waiters.append(asyncio.create_task(client.load("more", TOOLS)))
        await asyncio.sleep(0)
        if fault == "killed":
            child.kill()
        errors = await asyncio.gather(*waiters, return_exceptions=True)
        assert all(isinstance(error, EncoderUnavailable) and "is down" in str(error) for error in errors)
        monkeypatch.undo()

        await asyncio.to_thread(wait_for, lambda: not running(child) and client.connected)
        with pytest.raises(UnknownIndex):
            await client.search("tools", Query("money back"))
        await client.load("tools", TOOLS)
        assert (await client.search("tools", Query("money back"))).hits[0].id == "refund"
        await client.close()
        successor = new_encoder()
    assert not running(successor)


async def test_a_model_that_cannot_load_is_told_to_every_client(tmp_path):
    with supervised(EncoderConfig(model=str(tmp_path))) as address:
        for _ in range(2):
            with pytest.raises(ModelError, match="holds no model"):
                await connect(address)


def test_another_try_at_loading_adds_no_warning_to_the_clients_error(tmp_path, monkeypatch, caplog):
    tries, spawn = [], supervisor._Supervisor._spawn
    monkeypatch.setattr(supervisor._Supervisor, "_spawn", lambda self: tries.append(spawn(self)))
    with supervised(EncoderConfig(model=str(tmp_path))):
        wait_for(lambda: len(tries) > 1)
    assert not caplog.records


async def test_a_death_while_loading_is_an_error_and_not_a_wait(new_encoder):
    with supervised(EncoderConfig()) as address:
        new_encoder().kill()
        with pytest.raises(ModelError, match="status -9 while loading"):
            await connect(address)


def test_the_encoder_ends_with_a_parent_that_is_killed():
    script = """
from turnout_encoders import EncoderConfig, process
with process.supervised(EncoderConfig()):
    input()
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, stdin=subprocess.PIPE) as parent:
        [child] = wait_for(lambda: encoders_of(parent.pid))
        parent.kill()
    wait_for(lambda: not running(child))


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
