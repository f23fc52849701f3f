"""No start sends anything off the machine, or keeps an id of it. It runs with no network, so a fault sends nothing."""

import os
import re
import subprocess
import sys

from huggingface_hub import constants

from tests.support.every_start import WAYS
from tests.support.machine import ROOT, program
from turnout_encoders import EncoderConfig
from turnout_encoders.models import DEFAULT_MODEL, resolve

SENDING = "trace=connect,sendto,sendmsg,sendmmsg"
ADDRESS = re.compile(r'sin6?_port=htons\((\d+)\).*?"([\da-f.:]+)"')
DNS = "53"


def test_no_way_in_sends_anything_or_keeps_a_device_id(tmp_path_factory):
    resolve(DEFAULT_MODEL)  # its download is asked for
    home, work = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("work")
    # Not this process's variables: they hold Turnout's own switches, and a library may keep quiet under CI.
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": str(ROOT)}
    env |= {"HF_HUB_CACHE": constants.HF_HUB_CACHE, "TURNOUT_CACHE_DIR": str(EncoderConfig().cache)}
    offline = [program("bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
    traced = [program("strace"), "-f", "--seccomp-bpf", "-s", "0", "-e", SENDING, "-o", work / "trace"]
    command = [*offline, *traced, sys.executable, "-m", "tests.support.every_start"]
    ran = subprocess.run(command, cwd=work, env=env, capture_output=True, text=True)
    assert ran.stdout.split() == [way.__name__ for way in WAYS], ran.stderr

    sought = set(ADDRESS.findall((work / "trace").read_text()))
    assert sought, "the trace lacks even the calls to our own server"
    assert [(host, port) for port, host in sought if host not in ("127.0.0.1", "::1") or port == DNS] == []
    kept = [path.relative_to(home) for path in home.rglob("*") if path.is_file()]
    assert [path for path in kept if "turnout" not in path.parts] == []
