"""With this folder on PYTHONPATH, Turnout's code sees a system like Windows, in every process.

Other libraries still see the real system, since they choose their own ways by it. uvloop is gone for all.
"""

import asyncio
import builtins
import ctypes
import os
import select
import signal
import socket
import stat
import subprocess
import sys
import warnings
from types import ModuleType

MODULES = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"}
MISSING = {
    os: """chown fchmod fchown fdatasync fork getegid geteuid getgid getloadavg getpgid getpriority getuid killpg mkfifo
        nice pread pwrite register_at_fork sched_getaffinity set_blocking setpgid setpriority setsid statvfs sysconf
        uname wait O_CLOEXEC O_DIRECTORY O_NOFOLLOW O_NONBLOCK WNOHANG""",
    signal: "alarm pause pthread_kill pthread_sigmask setitimer SIGALRM SIGCHLD SIGHUP SIGKILL SIGPIPE SIGQUIT SIGUSR1",
    socket: "AF_UNIX MSG_DONTWAIT SO_REUSEPORT recv_fds send_fds",
    select: "epoll kqueue poll PIPE_BUF",
    asyncio: "open_unix_connection start_unix_server",
}
PRETENDED = {sys: {"platform": "win32"}, os: {"getppid": lambda: 1}}  # there it never changes


def called_by_turnout():
    caller = sys._getframe(1).f_back
    return caller is not None and caller.f_globals.get("__name__", "").startswith("turnout")


def disguise(module):
    def attribute(name):
        def read(_):
            if called_by_turnout():
                if name in pretended:
                    return pretended[name]
            elif name in vars(module):
                return vars(module)[name]
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        return property(read, lambda _, value: vars(module).update({name: value}))

    pretended = PRETENDED.get(module, {})
    names = [*MISSING.get(module, "").split(), *pretended]
    module.__class__ = type("Disguised", (ModuleType,), {name: attribute(name) for name in names})


def refuse(owner, name, error, when=lambda *_, **__: True):
    real = getattr(owner, name)

    def guarded(*arguments, **options):
        if called_by_turnout() and when(*arguments, **options):
            raise error(f"Windows refuses this call of {name}")
        return real(*arguments, **options)

    setattr(owner, name, guarded)


def has_other_than_sockets(*waited):
    files = [file for some in waited[:3] for file in some]
    return not all(stat.S_ISSOCK(os.fstat(file if isinstance(file, int) else file.fileno()).st_mode) for file in files)


if sys.platform != "win32":
    sys.modules["uvloop"] = None
    for each in {*MISSING, *PRETENDED}:
        disguise(each)
    refuse(builtins, "__import__", ModuleNotFoundError, lambda name, *_, **__: name in MODULES)
    refuse(subprocess.Popen, "__init__", ValueError, lambda *_, **asked: asked.get("pass_fds") or "preexec_fn" in asked)
    refuse(ctypes.CDLL, "__init__", TypeError, lambda _, name, *__, **___: name is None)
    refuse(os, "open", PermissionError, lambda path, *_, **__: os.path.isdir(path))  # noqa: PTH112
    refuse(select, "select", OSError, has_other_than_sockets)
    for method in ("add_signal_handler", "add_reader", "add_writer", "connect_read_pipe", "connect_write_pipe"):
        refuse(asyncio.SelectorEventLoop, method, NotImplementedError)
# Text is not UTF-8 by default there. The warning is given with PYTHONWARNDEFAULTENCODING.
warnings.filterwarnings("ignore", category=EncodingWarning)
warnings.filterwarnings("error", category=EncodingWarning, module="turnout")
