"""Write the folder of a trained model: `query/`, `tool/` and `training.json`."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from turnout_encoders.training.types import TrainingError, TrainingReport

FORMAT = "turnout-training/1"
REPORT = "training.json"
_STAGING = ".turnout-"


def check_destination(out: Path) -> None:
    """Check before training that the folder can be written, and is new, empty or an earlier run's."""
    with _writing(out):
        if out.exists() and not _is_trained(out) and any(not p.name.startswith(_STAGING) for p in out.iterdir()):
            raise TrainingError(f"The folder {out} is not empty and is not a trained model's: name a new one.")
        nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
        TemporaryDirectory(prefix=_STAGING, dir=nearest).cleanup()


def save(out: Path, query: Callable[[Path], None], tool: Callable[[Path], None], report: TrainingReport) -> None:
    """Save the model. An earlier one stays until the new one is written whole, and other files are left alone."""
    with _writing(out):
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=_STAGING, dir=out) as name:
            staging = Path(name)
            query(staging / "query")
            tool(staging / "tool")
            (staging / REPORT).write_text(json.dumps({"format": FORMAT, **asdict(report)}, indent=2) + "\n", "utf-8")
            # Both old halves go first: a crash leaves no model, rather than halves that don't match.
            for half in ("query", "tool"):
                if (out / half).exists():
                    (out / half).rename(staging / f"old-{half}")
            for part in (REPORT, "query", "tool"):
                (staging / part).replace(out / part)


def _is_trained(out: Path) -> bool:
    try:
        return bool(json.loads((out / REPORT).read_bytes())["format"] == FORMAT)
    except (OSError, ValueError, TypeError, KeyError):
        return False


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    from safetensors import SafetensorError

    try:
        yield
    except (OSError, SafetensorError) as error:
        raise TrainingError(f"Can't write the model to {out}: {getattr(error, 'strerror', None) or error}.") from error
