"""python -m benchmarks.gate --shared DIR [--only safety|recovery|speed|grpo]..."""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.gate import grpo, recovery, safety, speed
from gate import GateError

PARTS = {"safety": safety.run, "recovery": recovery.run, "speed": speed.run, "grpo": grpo.run}


def main() -> None:
    parser = argparse.ArgumentParser(description="The gate's safety, recovery, speed and training signal.")
    parser.add_argument("--shared", type=Path, required=True, help="the folder that holds gate/anm6_cases.json")
    parser.add_argument("--only", choices=list(PARTS), action="append")
    options = parser.parse_args()
    targets: dict[str, bool] = {}
    try:
        cases = json.loads((options.shared / "gate" / "anm6_cases.json").read_bytes())
        for name in options.only or PARTS:
            print(f"\n## {name}\n", flush=True)
            targets |= PARTS[name](cases)
    except (GateError, OSError) as error:
        sys.exit(f"bench-gate: {error}")
    print("", *(f"{'met' if met else 'MISSED'}: {target}" for target, met in targets.items()), sep="\n")
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    main()
