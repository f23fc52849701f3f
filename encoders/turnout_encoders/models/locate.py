"""Resolve a model's name to folders on this machine."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from turnout_encoders.config import BASE_MODEL, DEFAULT_MODEL
from turnout_encoders.models import hub
from turnout_encoders.types import ModelError

DIFFERENCE = Path(__file__).with_name("general.safetensors")  # `make encoder` writes it

_CONTENT_SUFFIXES = {".json", ".txt", ".model", ".safetensors", ".bin", ".onnx"}


@dataclass(frozen=True, slots=True)
class Model:
    """One sentence-transformers folder."""

    name: str  # for messages
    folder: Path
    identity: str  # id@commit, or a digest of the folder's content
    difference: Path | None = None  # to add to the folder's weights
    space: str = ""  # another model's identity, if this one stays so near to it that what was learned there holds


def resolve(model: str, tool_model: str | None = None) -> tuple[Model, Model]:
    """Find the query model and the tool model, or download them. A trained model holds `query/` and `tool/`."""
    query, tool = _halves(model)
    if tool_model:
        _, tool = _halves(tool_model)
    return query, tool


def _halves(name: str) -> tuple[Model, Model]:
    if name == DEFAULT_MODEL:
        base, _ = _halves(BASE_MODEL)
        digest = hashlib.sha256(DIFFERENCE.read_bytes()).hexdigest()
        general = Model(name, base.folder, f"{base.identity}+{digest}", DIFFERENCE, space=base.identity)
        return general, general
    folder, identity = Path(name).expanduser(), None
    if not (name and folder.is_dir()):
        folder, identity = hub.snapshot(name)
    if (folder / "query").is_dir() and (folder / "tool").is_dir():
        query, tool = (_model(name, folder / half, identity and f"{identity}/{half}") for half in ("query", "tool"))
        return query, tool
    both = _model(name, folder, identity)
    return both, both


def _model(name: str, folder: Path, identity: str | None) -> Model:
    if not ((folder / "modules.json").is_file() or (folder / "config.json").is_file()):
        raise ModelError(f"The folder {folder} holds no model: it has neither modules.json nor config.json.")
    return Model(name, folder, identity or _digest(folder))


def _digest(folder: Path) -> str:
    """Hash only weights, vocabulary and configuration, so that editing a model card forgets nothing learned."""
    digest = hashlib.sha256()
    paths = (path.relative_to(folder) for path in folder.rglob("*"))
    for path in sorted(paths, key=lambda path: path.parts):  # Windows would order the paths themselves without case
        if path.suffix in _CONTENT_SUFFIXES and not any(part.startswith(".") for part in path.parts):
            with (folder / path).open("rb") as file:
                digest.update(path.as_posix().encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
