"""Models from the Hugging Face hub, kept in its usual cache."""

import json
import re
from contextlib import suppress
from pathlib import Path

from huggingface_hub import _CACHED_NO_EXIST, try_to_load_from_cache

from turnout_encoders.types import ModelError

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
    """The snapshot, if all that a model needs of it was downloaded."""

    def look_up(name: str) -> object:
        return try_to_load_from_cache(repo, name, revision=revision)

    # transformers shares this cache but fetches no modules.json, without which the pooling would be a guess.
    plain = ["config.json"] if look_up("modules.json") is _CACHED_NO_EXIST else []
    for name in ("query/modules.json", "modules.json", *plain):
        if isinstance(path := look_up(name), str):
            break
    else:
        return None
    home, folder = Path(path).parent, Path(path).parents[name.count("/")]
    # The transformer's weights are fetched last, so they mark a finished download.
    weighted = any(any(home.glob(f"*{suffix}")) for suffix in _WEIGHTS)
    shards = [path.stem for path in home.glob("*-of-*.safetensors")]
    whole = all(int(shard.rpartition("-")[2]) == len(shards) for shard in shards)
    return folder if weighted and whole else None


def _download(repo: str, revision: str) -> Path:
    from huggingface_hub import HfApi, errors, hf_hub_download, snapshot_download

    from turnout_encoders.models.network import FAMILIES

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
            with suppress(errors.EntryNotFoundError):  # asking makes the cache note that there is none
                hf_hub_download(repo, "modules.json", revision=folder.name)
        config = json.loads((folder / "config.json").read_bytes()) if ONNX_EXPORT in names else None
        if config and (config.get("model_type") not in FAMILIES or config.get("auto_map")):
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
