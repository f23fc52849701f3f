"""The script that starts Kubernetes' Redis servers and sentinels, run here with ports in place of pods."""

import os
import shutil
import subprocess
from contextlib import ExitStack, suppress

import redis

from tests.support.machine import ROOT, free_port, program, wait_for
from tests.support.redis_groups import until_written
from turnout_bandit import open_store

START = ROOT / "deploy" / "kubernetes" / "sentinel" / "start.sh"
SETTINGS = ROOT / "deploy" / "redis.conf"
HOST, PASSWORD = "127.0.0.1", "secret"


def ask(port, *command):
    with suppress(redis.RedisError), redis.Redis(HOST, port, password=PASSWORD, protocol=2, retry=None) as client:
        return client.execute_command(*command)


async def test_the_old_primary_comes_back_as_a_replica(tmp_path):
    program("redis-server")
    servers, sentinels = [free_port(), free_port()], [free_port() for _ in range(3)]
    places = [f"{HOST}:{port}" for port in sentinels]
    variables = {
        "SENTINELS": " ".join(places),
        "FIRST_PRIMARY": f"{HOST} {servers[0]}",
        "REDISCLI_AUTH": PASSWORD,
        "REDIS_CONF": str(shutil.copy(SETTINGS, tmp_path)),
    }

    def start(role, port, *options):
        (folder := tmp_path / str(port)).mkdir(exist_ok=True)
        command = ["sh", START, role, HOST, str(port), "--bind", HOST, *options]
        process = subprocess.Popen(command, cwd=folder, env=os.environ | variables, stdout=subprocess.DEVNULL)
        running.enter_context(process)
        running.callback(process.kill)
        return process

    def is_watched(sentinel):
        replicas = ask(sentinel, "SENTINEL SLAVES", "turnout")
        return replicas and ask(sentinel, "SENTINEL MASTER", "turnout")["num-other-sentinels"] == 2

    with ExitStack() as running:
        first, _ = [start("server", port, "--repl-diskless-sync-delay", "0") for port in servers]
        for port in sentinels:
            start("sentinel", port)
        wait_for(lambda: all(map(is_watched, sentinels)) and ask(servers[1], "ROLE")[3] == b"connected")
        store = await open_store(
            f"redis+sentinel://:{PASSWORD}@{','.join(places)}/turnout?sentinel_password={PASSWORD}"
        )
        await until_written(store, "gate:lease")
        first.kill()
        await until_written(store, "gate:next")
        assert (await store.get(["gate:lease"]))[0][1] == b"new"
        await store.close()
        start("server", servers[0])
        assert wait_for(lambda: ask(servers[0], "ROLE"))[:3] == [b"slave", HOST.encode(), servers[1]]
    assert (tmp_path / SETTINGS.name).read_text() == SETTINGS.read_text()
