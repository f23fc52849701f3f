"""Runs one command in bubblewrap: no network, a read-only view, and limits on time, memory and output."""

import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

import anyio
import anyio.abc

from turnout.config.gateway import Binding
from turnout.gateway.providers.provider import Failure, first_of

MAX_TASKS = 128  # processes and threads
SEARCH_PATH = "/usr/local/bin:/usr/bin:/bin"

_SYSTEM = ("/usr", "/bin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime")
_POLL_S = 0.05
_INPUT_START = 4096  # bytes: if the pipe still starts with these, nothing was read from it


@dataclass(frozen=True, slots=True)
class Exit:
    status: int
    stdout: bytes
    stderr: bytes
    read_input: bool


async def problem() -> str | None:
    """Say why no command can be run here, or return None."""
    if sys.platform != "linux":
        return "local tools need Linux"
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed (install the bubblewrap package)"
    try:
        ended = await run(Binding(command=("true",)), b"")
    except Failure as failure:
        return f"bubblewrap doesn't work here ({failure})"
    if ended.status:
        said = ended.stderr.decode(errors="replace").strip()[:300] or f"exit status {ended.status}"
        return f"bubblewrap doesn't work here ({said})"
    return None


def _command_line(binding: Binding) -> list[str]:
    memory = binding.memory_mb << 20
    line = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--unshare-user", "--disable-userns"]
    line += ["--uid", "65534", "--gid", "65534"]
    line += ["--cap-drop", "ALL", "--die-with-parent", "--new-session", "--hostname", "sandbox"]
    line += ["--proc", "/proc", "--dev", "/dev", "--size", str(memory), "--tmpfs", "/tmp", "--chdir", "/tmp"]
    for path in _SYSTEM:
        line += ["--ro-bind-try", path, path]
    shown = [*_SYSTEM, "/proc", "/dev", *map(str, binding.paths)]
    named = [
        path for path in map(Path, binding.command) if path.is_absolute() and not any(map(path.is_relative_to, shown))
    ]
    # The files that the command names are plainly needed. A folder has to be listed.
    for path in map(str, [*binding.paths, *filter(Path.is_file, named)]):
        line += ["--ro-bind", path, path]
    for path in ("/proc", "/dev", "/"):
        line += ["--remount-ro", path]
    # The data limit, not the address space's: Node, Go and Java reserve far more than they use.
    limits = [f"--data={memory}", f"--fsize={memory}", "--core=0", f"--nproc={MAX_TASKS}", "--nofile=256"]
    return [*line, "--", "/usr/bin/prlimit", *limits, "--", *binding.command]


async def run(binding: Binding, stdin: bytes) -> Exit:
    """Raises Failure when the command passes a limit. Nothing that it started outlives this call."""
    theirs, ours = os.pipe()
    with FileIO(theirs) as reader:  # kept open here too, to see afterwards whether the command read from it
        feed, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, FileIO(ours, "w"))
        try:
            feed.write(stdin)
            feed.close()  # once all is written
            status, stdout, stderr = await _run(binding, reader)
        finally:
            if feed.get_write_buffer_size():  # a command needn't read its input
                feed.abort()
        if sys.platform == "linux":  # always so here; this tells the type checker
            os.set_blocking(theirs, False)
        left = reader.read(_INPUT_START)
    return Exit(status, stdout, stderr, read_input=left != stdin[:_INPUT_START])


async def _run(binding: Binding, stdin: FileIO) -> tuple[int, bytes, bytes]:
    env = {"PATH": SEARCH_PATH, "HOME": "/tmp", "LANG": "C.UTF-8", **binding.env}
    try:
        process = await anyio.open_process(
            _command_line(binding), env=env, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
    except (OSError, ValueError) as error:
        raise Failure("error", f"the sandbox didn't start: {type(error).__name__}", started=False) from None
    stdout, stderr = bytearray(), bytearray()

    async def collect(stream: anyio.abc.ByteReceiveStream | None, into: bytearray) -> None:
        assert stream
        async for chunk in stream:
            into += chunk
            if len(stdout) + len(stderr) > binding.output_kb << 10:
                raise Failure("error", f"it passed its output limit of {binding.output_kb} kB")

    try:
        with anyio.move_on_after(binding.timeout_s):
            async with anyio.create_task_group() as watch:
                watch.start_soon(_watch, process.pid, binding)
                async with anyio.create_task_group() as readers:
                    readers.start_soon(collect, process.stdout, stdout)
                    readers.start_soon(collect, process.stderr, stderr)
                status = await process.wait()
                watch.cancel_scope.cancel()
            return status, bytes(stdout), bytes(stderr)
    except ExceptionGroup as group:
        raise first_of(group) from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()  # its process namespace dies with it
        with anyio.CancelScope(shield=True):
            await process.aclose()
    raise Failure("timeout", f"it passed its time limit of {binding.timeout_s:g} s")


async def _watch(pid: int, binding: Binding) -> None:
    """The kernel's limits hold for each process. This holds them for all together, shared memory included."""
    while True:
        await asyncio.sleep(_POLL_S)
        tasks, memory_kb, waiting = 0, 0, [str(pid)]
        while waiting and tasks <= MAX_TASKS:
            folder = Path("/proc", waiting.pop())
            with suppress(OSError):  # it has just ended
                for task in (folder / "task").iterdir():
                    tasks += 1
                    waiting += (task / "children").read_text().split()
            with suppress(OSError):
                lines = (folder / "status").read_bytes().splitlines()
                memory_kb += sum(int(line.split()[1]) for line in lines if line.startswith((b"RssAnon", b"RssShmem")))
        if tasks > MAX_TASKS:
            raise Failure("error", f"it passed the limit of {MAX_TASKS} processes and threads")
        if memory_kb > binding.memory_mb << 10:
            raise Failure("error", f"it passed its memory limit of {binding.memory_mb} MB")
