"""Models from the Hugging Face hub, kept in its usual cache."""

import json
import re
from pathlib import Path

from encoders.types import ModelError

ONNX_EXPORT = "onnx/model.onnx"

_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@\w[\w.-]*)?")
_WEIGHTS = (".safetensors", "pytorch_model.bin", ONNX_EXPORT)  # in order of preference
_CONNECT_TIMEOUT_S = 10


def is_id(name: str) -> bool:
    return _ID.fullmatch(name) is not None


def snapshot(name: str) -> tuple[Path, str]:
    """The folder of `id[@commit]`, and the id with its full commit. A cached model costs no network call."""
    repo, _, revision = name.partition("@")
    folder = _cached(repo, revision or "main") or _download(repo, revision or "main")
    return folder, f"{repo}@{folder.name}"


def _cached(repo: str, revision: str) -> Path | None:
    # The cache's layout is documented, and the client that would read it takes longer to import than a model to load.
    from huggingface_hub.constants import HF_HUB_CACHE

    root = Path(HF_HUB_CACHE) / f"models--{repo.replace('/', '--')}"
    reference = root / "refs" / revision
    folder = root / "snapshots" / (reference.read_text() if reference.is_file() else revision)
    home = folder / "query" if (folder / "query").is_dir() else folder
    # transformers shares this cache but fetches no modules.json, without which the pooling would be a guess.
    described = (home / "modules.json").is_file() or _no_modules(folder).is_file()
    # The transformer's weights are fetched last, so they mark a finished download.
    weighted = any(any(home.glob(f"*{suffix}")) for suffix in _WEIGHTS)
    shards = [path.stem for path in home.glob("*-of-*.safetensors")]
    whole = all(int(shard.rpartition("-")[2]) == len(shards) for shard in shards)
    return folder if described and weighted and whole else None


def _no_modules(snapshot: Path) -> Path:
    """Where the hub's cache notes that a commit has no modules.json."""
    return snapshot.parents[1] / ".no_exist" / snapshot.name / "modules.json"


def _download(repo: str, revision: str) -> Path:
    from huggingface_hub import HfApi, errors, snapshot_download

    from encoders.models.network import FAMILIES

    def fetch(names: list[str]) -> Path:
        return Path(snapshot_download(repo, revision=revision, allow_patterns=names))

    try:
        # Unlike a download, this call is not retried for minutes when the hub can't be reached.
        info = HfApi().model_info(repo, revision=revision, timeout=_CONNECT_TIMEOUT_S)
        names = [file.rfilename for file in info.siblings or ()]
        kinds = ([name for name in names if name.endswith(suffix)] for suffix in _WEIGHTS)
        weights = next(filter(None, kinds), None)
        if weights is None:
            raise ValueError("it has no weights in a known format")
        first = [name for name in names if name.endswith((".json", ".txt", ".model"))]
        folder = fetch(first + [name for name in weights if "/" in name and not name.startswith("query/")])
        if "modules.json" not in names:
            _no_modules(folder).parent.mkdir(parents=True, exist_ok=True)
            _no_modules(folder).touch()
        if ONNX_EXPORT in names and json.loads((folder / "config.json").read_bytes()).get("model_type") not in FAMILIES:
            weights += [name for name in names if name.startswith(ONNX_EXPORT)]  # with its external data
        return fetch(weights)
    except errors.RevisionNotFoundError as error:
        raise ModelError(f"The model {repo} has no commit {revision} on the hub.") from error
    except errors.HfHubHTTPError as error:
        raise ModelError(
            f"The model {repo} is not a folder here and can't be downloaded: the hub answered "
            f"{error.response.status_code} (check the id, and set HF_TOKEN if it is private)."
        ) from error
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise ModelError(f"The model {repo} is not a folder here and can't be downloaded: {cause}.") from error
