"""What a process that serves does for itself, in the same way on Linux, macOS and Windows."""

import asyncio
import ipaddress
import os
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from importlib import import_module
from typing import Any


def new_event_loop() -> asyncio.AbstractEventLoop:
    """Make uvloop's loop, which is faster, or asyncio's own where there is no uvloop, as on Windows."""
    try:
        loop: asyncio.AbstractEventLoop = import_module("uvloop").new_event_loop()
    except ImportError:
        loop = asyncio.new_event_loop()
    return loop


def run_loop(main: Coroutine[Any, Any, None]) -> None:
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        runner.run(main)


def on_stop_signal(stop: Callable[[], object]) -> None:
    """Call `stop` on the running loop at each signal that `handle_stop_signals` covers."""
    loop = asyncio.get_running_loop()

    def call_on_loop() -> None:
        with suppress(RuntimeError):  # the loop has already stopped
            loop.call_soon_threadsafe(stop)

    handle_stop_signals(call_on_loop)


def handle_stop_signals(handle: Callable[[], object]) -> None:
    """Call `handle` at Ctrl-C, at a request to terminate, and on POSIX when the terminal closes."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        under_nohup = name == "SIGHUP" and number and signal.getsignal(number) == signal.SIG_IGN
        if number and not under_nohup:
            signal.signal(number, lambda *_: handle())


def is_loopback(host: str) -> bool:
    """Tell whether only this machine can reach what listens on `host`."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def take_standard_streams() -> tuple[int, int]:
    """Move standard input and output to private descriptors, for a protocol, and return those.

    From then on, whatever this process or its children print goes to standard error, and what they read is empty.
    """
    incoming, outgoing = os.dup(0), os.dup(1)
    point_at_nothing(0)
    os.dup2(2, 1)
    return incoming, outgoing


def point_at_nothing(descriptor: int) -> None:
    """Close what a descriptor refers to, and leave the null device in its place."""
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, descriptor, inheritable=os.get_inheritable(descriptor))
    os.close(nothing)
