"""Run Redis, the encoder, API replicas and Prometheus as local processes, until Ctrl-C."""

import argparse
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from deploy.local import credentials
from deploy.local.process import ROOT, StackError
from deploy.local.stack import Stack

RESTART_S = 1


def main() -> None:
    if sys.platform == "win32":
        sys.exit("make stack doesn't run on Windows: use the compose stack")
    parser = argparse.ArgumentParser(prog="make stack", description=__doc__)
    parser.add_argument("--ports", type=int, nargs="+", default=[8700, 8710], help="one for each API replica")
    parser.add_argument("--prometheus-port", type=int, default=9090)
    parser.add_argument("--folder", type=Path, default=ROOT / "out" / "stack", help="for data and logs")
    parser.add_argument("--secrets", type=Path, default=credentials.FILE, help="created if absent")
    options = parser.parse_args()

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    secrets = credentials.load(options.secrets)
    print("Starting...", flush=True)
    with Stack(options.folder, secrets, api_ports=options.ports, prometheus_port=options.prometheus_port) as stack:
        for process in (*stack.replicas, stack.prometheus):
            print(f"{process.name:<12}{process.url}")
        tokens, folder = os.path.relpath(options.secrets), os.path.relpath(options.folder)
        print(f"Ready. Tokens are in {tokens}; data and logs in {folder}. Ctrl-C stops it.", flush=True)
        while True:
            time.sleep(RESTART_S)
            for process in stack.processes:
                if not process.running:
                    print(f"{process.name} ended; starting it again", flush=True)
                    process.start()


if __name__ == "__main__":
    try:
        with suppress(KeyboardInterrupt):
            main()
    except StackError as error:
        sys.exit(f"make stack: {error}")
