"""Serve a store that a release wrote, as if Turnout had been upgraded a moment after."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.redis_server import RedisServer
from tests.support.server import Server

HERE = Path(__file__).parent

# The `turnout` command with its clock set back. Without that, approvals, traffic and picks would expire from the store.
TURNOUT_AT = """
import sys, time
now, ahead_s = time.time, time.time() - float(sys.argv.pop(1))
time.time = lambda: now() - ahead_s
from turnout.cli import main
main()
"""


def answers(commit):
    """Read what that release answered from its store."""
    return json.loads((HERE / f"store-{commit}.json").read_bytes())


@contextmanager
def serving(commit, kind, folder, at, config=None):
    """Start a server at the Unix time `at`, on a copy of the store, or on Redis after an export and an import."""
    command = [sys.executable, "-c", TURNOUT_AT, str(at)]
    url = f"sqlite:///{shutil.copy(HERE / f'store-{commit}.db', folder)}"
    with ExitStack() as stack:
        if kind == "redis":
            subprocess.run([*command, "export", folder / "backup", "--store", url], check=True)
            url = stack.enter_context(RedisServer(folder / "redis")).url
            subprocess.run([*command, "import", folder / "backup", "--store", url], check=True)
        yield stack.enter_context(Server(store=url, config=config, command=command, cwd=folder))


def within(old, new):
    """Return `new` without the fields that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [within(*pair) for pair in zip(old, new, strict=True)]
    return new
