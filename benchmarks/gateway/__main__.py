"""`make bench-gateway`"""

import argparse
import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.gateway import latency, tokens


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gateway")
    parser.add_argument("--shared", type=Path, required=True, help="the folder that holds data/livemcpbench")
    parser.add_argument("--only", choices=("latency", "tokens"))
    parser.add_argument("--calls", type=int, default=1000, help="timed calls for each row")
    options = parser.parse_args()
    data = options.shared.resolve() / "data" / "livemcpbench"
    if options.only != "latency" and not data.is_dir():
        sys.exit(f"there is no {data}")
    with TemporaryDirectory(prefix="turnout-bench-") as scratch:
        if options.only != "tokens":
            asyncio.run(latency.report(Path(scratch), options.calls))
        if options.only != "latency":
            tokens.report(Path(scratch, "tokens"), data)


main()
