"""What the tests need of the machine."""

import os
import shutil
import socket
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = sorted(path.parent for path in ROOT.glob("*/turnout*/__init__.py"))
SHARED = Path(os.environ.get("SHARED", ROOT.parent / "shared")).resolve()


def missing(what):
    """Skip a test for want of something. CI installs everything, so there it is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"{what}, and CI may skip nothing")
    pytest.skip(what)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def ended(process):
    """Whether a psutil process has ended, reaped or not."""
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_for(condition, timeout_s=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {timeout_s} s"
        time.sleep(0.02)
    return value
