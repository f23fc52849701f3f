"""Prints the dependencies of the `cpu` or the `gpu` image, so that their layer outlives a change to the code."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
small, extras = project["dependencies"], project["optional-dependencies"]
# faiss-gpu takes the place of faiss-cpu, since the two write the same files.
gpu = [line for line in small if not line.startswith("faiss-cpu")] + extras["gpu"] + extras["train"]
print(*{"cpu": small, "gpu": gpu}[sys.argv[1]], sep="\n")
