"""Read a safetensors file as float32 arrays."""

from pathlib import Path

import numpy as np
from safetensors import deserialize, safe_open

from turnout_encoders.types import Vectors


def read_tensors(path: Path) -> dict[str, Vectors]:
    """Read every tensor, by name."""
    with safe_open(path, "numpy") as file:
        names = file.keys()
        native = [name for name in names if file.get_slice(name).get_dtype() != "BF16"]
        tensors = {name: file.get_tensor(name).astype(np.float32, copy=False) for name in native}
    if len(native) < len(names):
        for name, raw in deserialize(path.read_bytes()):  # type: ignore[no-untyped-call]
            if name not in tensors:
                tensors[name] = _from_bfloat16(raw["data"]).reshape(raw["shape"])
    return tensors


def _from_bfloat16(data: bytes) -> Vectors:
    """Widen bfloat16, which numpy lacks. It is the upper half of a float32."""
    widened: Vectors = np.left_shift(np.frombuffer(data, "<u2"), 16, dtype=np.uint32).view(np.float32)
    return widened
