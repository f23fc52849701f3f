"""Download the second model, and compile it, in a child process.

Compiling takes a gigabyte and holds the interpreter for seconds, which would stall every search. And a download's own
threads would keep a program from ending.
"""

import logging
import time
from concurrent import futures
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from turnout_base.children import Child, ChildError, Parent
from turnout_encoders.config import SECOND_MODEL, EncoderConfig
from turnout_encoders.models import hub, resolve
from turnout_encoders.runtimes.onnx_cpu import compile_graph, graph_path
from turnout_encoders.types import ModelError, as_model_error

log = logging.getLogger(__name__)

SIZE_MB = 471  # of its weights
_REPORT_S = 2.0
_ABANDONED_S = 600  # since a partial download last grew


def fetch_second(config: EncoderConfig, device: str) -> None:
    """Make the second model quick to load on that device, and log the download's progress."""
    if downloading := not hub.is_cached(SECOND_MODEL):
        log.warning("Fetching the model for languages other than English (%d MB): %s", SIZE_MB, SECOND_MODEL)
        _remove_abandoned()
    elif device != "cpu" or graph_path(resolve(SECOND_MODEL)[0], config).is_file():
        return
    child = Child(f"{__name__}:_fetch", replace(config, device=device), env={"HF_HUB_DISABLE_PROGRESS_BARS": "1"})
    try:
        answer, reported = child.next_message(), 0
        while not futures.wait([answer], _REPORT_S).done:
            if downloading and (size := _downloaded_mb()) > reported:
                log.warning("Fetching the model for other languages: %d of %d MB", reported := size, SIZE_MB)
        if error := answer.result():
            raise error
    except ChildError as error:
        raise ModelError(f"The process that fetches {SECOND_MODEL} {error}.") from None
    finally:
        child.kill()
    if downloading:
        log.warning("The model for other languages has been fetched.")


def _fetch(parent: Parent, config: EncoderConfig) -> None:
    """Run in the child."""
    try:
        with as_model_error(f"The model {SECOND_MODEL} can't be loaded"):
            model, _ = resolve(SECOND_MODEL)
            if config.device == "cpu":
                compile_graph(model, config)
        parent.send(None)
    except ModelError as error:
        parent.send(error)


def _downloaded_mb() -> int:
    """Measure the file that is being written."""
    with suppress(OSError, ValueError):  # it has just been renamed, or there is none
        return max(map(Path.stat, hub.partial_files(SECOND_MODEL)), key=lambda stat: stat.st_mtime).st_size // 10**6
    return 0


def _remove_abandoned() -> None:
    """Delete what interrupted downloads left. The hub's client starts a new file each time."""
    for path in hub.partial_files(SECOND_MODEL):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _ABANDONED_S:
                path.unlink()
