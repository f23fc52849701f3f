"""Download models from the Hugging Face hub, into its usual cache."""

import json
import re
from contextlib import suppress
from pathlib import Path

from huggingface_hub import _CACHED_NO_EXIST, constants, try_to_load_from_cache

from turnout_encoders.types import ModelError, cause_of

ONNX_EXPORT = "onnx/model.onnx"

_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@\w[\w.-]*)?")
_WEIGHTS = (".safetensors", "pytorch_model.bin", ONNX_EXPORT)  # in order of preference
_CONNECT_TIMEOUT_S = 10


def snapshot(name: str) -> tuple[Path, str]:
    """Return the folder of `id[@commit]`, and the id with its full commit. A cached model costs no network call."""
    if not _ID.fullmatch(name):
        raise ModelError(f"The model {name!r} is neither a folder nor a hub id such as owner/name[@commit].")
    repo, _, revision = name.partition("@")
    folder = _cached(repo, revision or "main") or _download(repo, revision or "main")
    return folder, f"{repo}@{folder.name}"


def is_cached(name: str) -> bool:
    repo, _, revision = name.partition("@")
    return _cached(repo, revision or "main") is not None


def partial_files(name: str) -> list[Path]:
    """List the model's files that are being downloaded, or whose download was interrupted."""
    folder = "models--" + name.partition("@")[0].replace("/", "--")
    return list(Path(constants.HF_HUB_CACHE, folder, "blobs").glob("*.incomplete"))


def _cached(repo: str, revision: str) -> Path | None:
    """Find the cached snapshot, if all that a model needs of it was downloaded."""
    markers = ["query/modules.json", "modules.json"]  # of a trained model, and of any other
    # transformers shares this cache but fetches no modules.json, without which the pooling would be a guess.
    if try_to_load_from_cache(repo, "modules.json", revision=revision) is _CACHED_NO_EXIST:
        markers.append("config.json")
    for marker in markers:
        if isinstance(path := try_to_load_from_cache(repo, marker, revision=revision), str):
            return Path(path).parents[marker.count("/")] if _has_all_weights(Path(path).parent) else None
    return None


def _has_all_weights(folder: Path) -> bool:
    """Tell whether a download finished: the transformer's weights are fetched last."""
    shards = list(folder.glob("*-of-*.safetensors"))  # such as model-00001-of-00003
    every_shard = all(int(shard.stem.rpartition("-")[2]) == len(shards) for shard in shards)
    return every_shard and any(any(folder.glob(f"*{suffix}")) for suffix in _WEIGHTS)


def _download(repo: str, revision: str) -> Path:
    from huggingface_hub import HfApi, errors, hf_hub_download, snapshot_download

    from turnout_encoders.models.network import FAMILIES

    def fetch(names: list[str]) -> Path:
        return Path(snapshot_download(repo, revision=revision, allow_patterns=names))

    failed = f"The model {repo} is not a folder here and can't be downloaded"
    try:
        # Unlike a download, this call is not retried for minutes when the hub can't be reached.
        info = HfApi().model_info(repo, revision=revision, timeout=_CONNECT_TIMEOUT_S)
        names = [file.rfilename for file in info.siblings or ()]
        by_format = ([name for name in names if name.endswith(suffix)] for suffix in _WEIGHTS)
        weights = next(filter(None, by_format), None)
        if weights is None:
            raise ValueError("it has no weights in a known format")
        small_files = [name for name in names if name.endswith((".json", ".txt", ".model"))]
        # `_cached` looks only at the weights in the root or in query/, so all others must come before those.
        folder = fetch(small_files + [name for name in weights if "/" in name and not name.startswith("query/")])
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
        advice = "check the id, and set HF_TOKEN if it is private"
        raise ModelError(f"{failed}: the hub answered {error.response.status_code} ({advice}).") from error
    except Exception as error:
        raise ModelError(f"{failed}: {cause_of(error)}.") from error
