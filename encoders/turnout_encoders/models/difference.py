"""Store what training changed in a model's matrices, as a truncated SVD that is small enough to ship."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from turnout_encoders.types import Vectors

_LEFT, _RIGHT = ".left", ".right"


def write_difference(path: Path, changes: Mapping[str, Vectors], rank: int) -> None:
    """Save the best approximation of that rank to each named matrix's change, as two factors in half precision."""
    factors = {}
    for name, change in changes.items():
        left, singular_values, right = np.linalg.svd(change, full_matrices=False)
        scale = np.sqrt(singular_values[:rank])
        factors[name + _LEFT], factors[name + _RIGHT] = left[:, :rank] * scale, scale[:, None] * right[:rank]
    path.write_bytes(save({name: np.ascontiguousarray(factor, np.float16) for name, factor in factors.items()}))


def read_difference(path: Path | None) -> dict[str, Vectors]:
    """Read what to add to each matrix, by the name that the transformer gives it."""
    factors = {name: factor.astype(np.float32) for name, factor in load_file(path).items()} if path else {}
    names = [name.removesuffix(_LEFT) for name in factors if name.endswith(_LEFT)]
    return {name: factors[name + _LEFT] @ factors[name + _RIGHT] for name in names}
