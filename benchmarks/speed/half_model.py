"""Write the default model to a folder in half precision: `python -m benchmarks.speed.half_model DIR`."""

import shutil
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from turnout_encoders.models import DEFAULT_MODEL, resolve
from turnout_encoders.models.difference import read_difference


def write_half_model(out: Path) -> None:
    model = resolve(DEFAULT_MODEL)[0]
    source = model.folder
    shutil.copytree(source, out, ignore=shutil.ignore_patterns("*.safetensors", "*.bin", "onnx", "openvino"))
    tensors = load_file(source / "model.safetensors")
    tensors |= {name: tensors[name] + change for name, change in read_difference(model.difference).items()}
    halved = {name: each.astype(np.float16) if each.dtype == np.float32 else each for name, each in tensors.items()}
    save_file(halved, out / "model.safetensors", metadata={"format": "pt"})


if __name__ == "__main__":
    write_half_model(Path(sys.argv[1]))
