"""python -m benchmarks.gate --shared DIR [PART]..., or make bench-gate ARGS="safety recovery"."""

import argparse
import json
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.gate.gates import RECOVERY_GATES
from turnout.errors import Problem
from turnout.recovery.loop import STEPS
from turnout_gate import GateError

# Each is a module here, whose `run(options)` prints its tables and returns {target: whether it was met}.
PARTS = ("safety", "recovery", "citylearn", "speed", "grpo", "sql", "sql_transactions", "sql_speed", "undo")


def main() -> None:
    parser = argparse.ArgumentParser(description="The gate's safety, recovery, speed and training signal.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--only", action="append", default=[], metavar="PART", help="the same")
    parser.add_argument("--shared", type=Path, required=True, help="the folder of public data")
    recovery = parser.add_argument_group("recovery, in the parts recovery and citylearn")
    recovery.add_argument("--model-url", help="an OpenAI-compatible API to propose; its key is TURNOUT_MODEL_KEY")
    recovery.add_argument("--model-name", "--model")
    recovery.add_argument("--model-options", type=json.loads, help="more fields for each request, as JSON")
    recovery.add_argument("--gates", nargs="+", choices=list(RECOVERY_GATES), help="only these")
    recovery.add_argument("--cases", type=_count, help="only the first so many of each family")
    recovery.add_argument("--seeds", type=_count, help="episodes for each case; for a model, 1 by default")
    recovery.add_argument("--steps", type=_count, default=STEPS)
    options = parser.parse_args()
    chosen = options.parts + options.only
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"there is no part named {min(unknown)}; there are {', '.join(PARTS)}")
    targets: dict[str, bool] = {}
    try:
        for name in chosen or PARTS:
            print(f"\n## {name}\n", flush=True)
            targets |= import_module(f"benchmarks.gate.{name}").run(options)
    except (GateError, Problem, OSError) as error:
        sys.exit(f"bench-gate: {error}")
    print("", *(f"{'met' if met else 'MISSED'}: {target}" for target, met in targets.items()), sep="\n")
    sys.exit(not all(targets.values()))


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number of 1 or more")
    return int(text)


if __name__ == "__main__":
    main()
