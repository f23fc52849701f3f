"""The replays, as the mean of three seeds: `make bench-outage`."""

import argparse
import asyncio
import sys
from pathlib import Path

from benchmarks.outage import ablation, outages, picks, rules
from benchmarks.outage.sets import Sets
from turnout.evaluation.replay.experiment import POLICIES

PARTS = {"outages": outages.run, "picks": picks.run, "ablation": ablation.run, "rules": rules.run}


async def run(options):
    sets, verdicts = Sets(options.shared, options.searches), []
    for part in options.parts:
        verdicts += await PARTS[part](sets, options)
    print()
    for target, figure, met in verdicts:
        print(f"{'met' if met else 'MISSED':<7}{target}: {figure}")
    return all(met for *_, met in verdicts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, required=True, help="the folder that holds data/")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["outages", "picks"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--worlds", nargs="+", choices=outages.WORLDS, default=[*outages.WORLDS])
    parser.add_argument("--policies", nargs="+", choices=POLICIES, default=[*POLICIES], help="beside static and stable")
    parser.add_argument("--searches", type=Path, help="a folder to keep searches in, while retrieval doesn't change")
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for the plots")
    sys.exit(not asyncio.run(run(parser.parse_args())))
