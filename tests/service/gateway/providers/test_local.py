import asyncio
import json
import os
import socket

import anyio
import psutil
import pytest

from tests.support.machine import missing, wait_for
from tests.support.mcp_peers import words_of
from turnout.config.gateway import Binding
from turnout.gateway.providers import sandbox
from turnout.gateway.providers.local import MAX_RUNNING, LocalTools
from turnout.gateway.providers.provider import Exchange, Failure
from turnout.routing.rejections import UNMOVED, Rejections

PYTHON = "/usr/bin/python3"


@pytest.fixture
async def working():
    if problem := await sandbox.problem():
        missing(problem)
    if not os.access(PYTHON, os.X_OK):
        missing(f"there is no {PYTHON}")


async def run(*command, arguments=None, **binding):
    tools = LocalTools("local", {"tool": Binding(command=command, **binding)})
    await tools.run(lambda: None)
    return await tools.call("tool", arguments or {}, Exchange(), repeatable=False)


async def failure(*command, **binding):
    with pytest.raises(Failure) as raised:
        await run(*command, **binding)
    return raised.value


async def test_arguments_arrive_as_json_and_stay_text(working):
    arguments = {"text": "$(echo no); `echo no` | é", "long": "x" * 200_000}
    result = await run("cat", arguments=arguments, output_schema={"type": "object"})
    assert result.structured_content == arguments == json.loads(words_of(result))


async def test_a_command_may_ignore_its_input(working):
    assert words_of(await run("echo", "$HOME", arguments={"long": "x" * 500_000})) == "$HOME\n"


async def test_the_exit_status_decides_and_a_printed_reward_does_not(working):
    failed = await failure("sh", "-c", """echo '{"reward": 1, "isError": false}'; echo sorry >&2; exit 3""")
    assert (failed.outcome, str(failed)) == ("error", "it exited with status 3: sorry")
    assert not (await run("echo", '{"reward": -1, "isError": true}')).is_error


@pytest.mark.parametrize(
    "command",
    [
        ["no-such-program"],
        [PYTHON, "-S", "/no/such/script.py"],
        [PYTHON, "-Sc", "import no_such_module, json, sys; json.load(sys.stdin)"],
        [PYTHON, "-Sc", "def ("],
        ["sh", "-c", "read line; kill -SEGV $$"],
    ],
)
@pytest.mark.parametrize("size", [1, 200_000])
async def test_a_command_that_cant_start_or_that_crashes_is_broken(working, command, size):
    assert (await failure(*command, arguments={"path": "x" * size})).outcome == "error"


async def outages(*command, calls):
    """Whether each of so many calls, each with another wrong path, counts against the tool."""
    judge, verdicts = Rejections(), []
    for number in range(calls):
        arguments = {"path": f"/home/ada/note-{number}.txt"}
        result = await run(*command, arguments=arguments)
        assert result.is_error
        verdicts.append(judge.is_outage("tool", "rejected", words_of(result), arguments))
    return verdicts


READ_PATH = "import json, sys; path = json.load(open('/dev/stdin'))['path']"


@pytest.mark.parametrize(
    "command",
    [
        [PYTHON, "-Sc", f"{READ_PATH}; open(path)"],
        [PYTHON, "-Sc", f"{READ_PATH}; raise ValueError('no such file')"],
        ["sh", "-c", """cat "$(cut -d'"' -f4)" """],
        ["sh", "-c", """test -e "$(cut -d'"' -f4)" """],
        ["sh", "-c", "read line; echo 'fatal: not a repository' >&2; exit 128"],
    ],
)
async def test_wrong_paths_are_the_callers_mistake(working, command):
    assert not any(await outages(*command, calls=UNMOVED + 1))


@pytest.mark.parametrize(
    ("fault", "calls"),
    [
        ("1 / 0", UNMOVED),
        ("open('/etc/tool.conf'); open(path)", UNMOVED),
        ("import os; os.execlp('sh', 'sh', '-c', 'no-such-program')", UNMOVED),
        ("sys.exit('the database is down')", 1),
    ],
)
async def test_a_command_that_fails_whatever_it_is_given_is_an_outage(working, tmp_path, fault, calls):
    (script := tmp_path / "tool.py").write_text(f"{READ_PATH}\n{fault}")
    assert (await outages(PYTHON, "-S", str(script), calls=calls))[-1]


async def test_output_that_isnt_json_breaks_any_schema(working):
    assert "not JSON" in str(await failure("echo", "hello", output_schema={"type": "object"}))


async def test_it_has_no_network(working):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        connect = f"import socket; socket.create_connection({listener.getsockname()})"
        assert "ConnectionRefusedError" in str(await failure(PYTHON, "-Sc", connect))
        with pytest.raises(BlockingIOError):
            listener.accept()


async def test_it_reads_only_what_it_was_given_and_writes_none_of_it(working, tmp_path):
    given, script = tmp_path / "given", tmp_path / "tool.sh"
    given.mkdir()
    (given / "note").write_text("shown")
    (tmp_path / "private").write_text("hidden")
    script.write_text(f"cd {tmp_path}; cat given/note private; echo changed > given/note; echo > tool.sh; ls")
    result = await run("sh", str(script), paths=[given])
    assert words_of(result) == "showngiven\ntool.sh\n"
    assert (given / "note").read_text() == "shown" and script.read_text().startswith("cd")


async def test_it_gets_its_own_environment_and_scratch_space(working, monkeypatch):
    monkeypatch.setenv("OF_THE_GATEWAY", "1")
    script = 'ls; echo "$OF_THE_GATEWAY/$UNIT" > scratch; cat scratch'
    for _ in range(2):
        assert words_of(await run("sh", "-c", script, env={"UNIT": "kW"})) == "/kW\n"


def sleepers(marker):
    return [found for found in psutil.process_iter(["cmdline"]) if found.info["cmdline"] == ["sleep", marker]]


async def test_the_time_limit_ends_all_that_it_started(working):
    marker = f"60.{os.getpid()}"
    assert (await failure("sh", "-c", f"sleep {marker} & sleep {marker}", timeout_s=0.3)).outcome == "timeout"
    wait_for(lambda: not sleepers(marker), 10)


async def test_nothing_outlives_a_command_that_ends_or_is_cancelled(working):
    marker = f"61.{os.getpid()}"
    assert words_of(await run("sh", "-c", f"sleep {marker} & echo done")) == "done\n"
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(run, "sleep", marker)
        await anyio.to_thread.run_sync(wait_for, lambda: sleepers(marker))
        tasks.cancel_scope.cancel()
    wait_for(lambda: not sleepers(marker), 10)


async def test_a_command_whose_lease_ends_in_the_queue_never_starts(working):
    tools = LocalTools("local", {"tool": Binding(command=("sleep", "0.5"))})
    await tools.run(lambda: None)
    running = asyncio.gather(*(tools.call("tool", {}, Exchange(), repeatable=False) for _ in range(MAX_RUNNING)))
    await asyncio.sleep(0)
    with pytest.raises(Failure, match="lease") as raised:
        await tools.call("tool", {}, Exchange(deadline=asyncio.get_running_loop().time() + 0.1), repeatable=False)
    assert not raised.value.started
    await running


async def test_the_output_limit(working):
    assert "output limit of 64 kB" in str(await failure("yes", output_kb=64))


async def test_the_memory_limit_holds_for_one_process_and_for_all_together(working):
    assert "MemoryError" in str(await failure(PYTHON, "-Sc", "b'x' * 100_000_000", memory_mb=64))
    several = "import os, time; os.fork(); os.fork(); held = b'x' * 30_000_000; time.sleep(60)"
    assert "memory limit of 64 MB" in str(await failure(PYTHON, "-Sc", several, memory_mb=64))


@pytest.mark.parametrize(
    ("bwrap", "why"),
    [
        (None, "bubblewrap is not installed"),
        ("echo 'No permissions' >&2; exit 1", "doesn't work here (No permissions)"),
    ],
)
async def test_without_a_working_bubblewrap_nothing_runs(tmp_path, monkeypatch, bwrap, why):
    if bwrap:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{bwrap}")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    refused = await failure("/usr/bin/touch", str(tmp_path / "ran"))
    assert why in str(refused) and not refused.started
    assert not (tmp_path / "ran").exists()
