"""Choose the device that a model runs on, and the index that searches there."""

import ctypes
import logging
import re
import sys
from collections.abc import Callable

from turnout_base.extras import missing_extra
from turnout_encoders.types import ModelError, Nearest, Vectors, cause_of

log = logging.getLogger(__name__)


def choose_device(wanted: str) -> str:
    """Return `cpu` or `cuda:N`. `auto` takes a GPU that works, and says why if there is one that doesn't."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", wanted):
        raise ModelError(f"The device {wanted!r} is none of auto, cpu, cuda and cuda:N.")
    # Asking torch costs seconds and hundreds of megabytes, so look for the driver first.
    if wanted == "cpu" or (wanted == "auto" and not _has_driver()):
        return "cpu"
    if advice := missing_extra("A GPU", "torch", "gpu"):
        if wanted != "auto":
            raise ModelError(advice)
        log.warning("There is an NVIDIA driver, but the model runs on the CPU. %s", advice)
        return "cpu"
    number = int(wanted.partition(":")[2] or 0)
    if not (obstacle := _obstacle(number)):
        return f"cuda:{number}"
    if wanted != "auto":
        raise ModelError(f"The device {wanted} is not available: {obstacle}.")
    log.warning("There is an NVIDIA driver, but the model runs on the CPU: %s.", obstacle)
    return "cpu"


def choose_nearest(device: str) -> Callable[[Vectors], Nearest]:
    """Choose the kind of nearest-neighbour index for a device. Call it once the model is loaded."""
    # On macOS faiss and torch each bring an OpenMP, and the two can't run in one process.
    faiss_would_clash = sys.platform == "darwin" and sys.modules.get("torch") is not None
    if device == "cpu" and not faiss_would_clash:
        from turnout_encoders.search.nearest import FaissNearest

        return FaissNearest
    from turnout_encoders.runtimes.device_nearest import nearest_on

    return nearest_on(device)


def _has_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _obstacle(number: int) -> str | None:
    if not _has_driver():
        return "no NVIDIA driver is on the library path"
    try:
        import torch

        if not torch.version.cuda:
            return "this build of torch has no CUDA"
        torch.ones(1, device=f"cuda:{number}").add_(1).item()  # a card that the build has no kernels for fails here
    except Exception as error:
        return f"torch can't use GPU {number} ({cause_of(error)})"
    return None
