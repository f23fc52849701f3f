"""Train the default model, and write its difference from the base model."""

import argparse
from pathlib import Path
from statistics import fmean

import torch
from rich.progress import track

from turnout_encoders.models import BASE_MODEL, resolve
from turnout_encoders.models.difference import write_difference
from turnout_encoders.models.locate import DIFFERENCE
from turnout_encoders.training.general.batches import batches
from turnout_encoders.training.general.fit import fit
from turnout_encoders.training.general.packed import PackedTower
from turnout_encoders.training.general.sets import read_sets

STEPS = 450
RANK = 32


def main() -> None:
    parser = argparse.ArgumentParser(prog="make encoder", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the public training sets")
    parser.add_argument("--out", type=Path, default=DIFFERENCE)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--fp32", action="store_true", help="quicker on a CPU without bfloat16 instructions")
    options = parser.parse_args()
    try:
        sets = read_sets(options.data)
        options.out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"{error.filename}: {error.strerror}")
    torch.set_num_threads(1)  # so that sums are made in one order, and a run repeats itself
    tower = PackedTower(resolve(BASE_MODEL)[0], torch.float32 if options.fp32 else torch.bfloat16)
    losses = list(track(fit(tower, batches(sets, seed=0), options.steps), "Training", options.steps))
    write_difference(options.out, tower.changes(), RANK)
    print(f"Wrote {options.out}. The last steps' loss was {fmean(losses[-50:]):.3f}.")


if __name__ == "__main__":
    main()
