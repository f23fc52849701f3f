"""Load a model with sentence-transformers. This imports torch, which serving on a CPU seldom needs."""

from typing import Any

from sentence_transformers import SentenceTransformer
from transformers.utils import logging as transformers_logging

from turnout_encoders.models.difference import read_difference
from turnout_encoders.models.locate import Model
from turnout_encoders.models.recipe import read_json
from turnout_encoders.types import ModelError


def load_whole(model: Model, device: str) -> SentenceTransformer:
    """Load the model and add its difference. Missing weights are an error: transformers would make them random."""
    transformers_logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    loaded = SentenceTransformer(str(model.folder), device=device, local_files_only=True)
    transformer: Any = getattr(loaded[0], "auto_model", None)
    if transformer is not None:
        _refuse_missing(model, transformer)
    for name, change in read_difference(model.difference).items():
        weight = transformer.get_parameter(name).data
        weight += weight.new_tensor(change)
    return loaded


def _refuse_missing(model: Model, transformer: Any) -> None:
    """Raise if the files lack weights. They are loaded once more, since sentence-transformers keeps no report."""
    modules = read_json(model.folder / "modules.json")
    folder = model.folder / (modules[0]["path"] if modules else "")
    _, report = type(transformer).from_pretrained(folder, config=transformer.config, output_loading_info=True)
    if missing := sorted(name for name in report["missing_keys"] if not name.startswith("pooler.")):  # unused here
        own_code = hasattr(transformer.config, "auto_map")
        raise ModelError(
            f"The model {model.name} can't be loaded: its files lack {len(missing)} of the weights that "
            f"{type(transformer).__name__} needs, such as {missing[0]}"
            + (". It needs code of its own, which is never run: use its ONNX export." if own_code else ".")
        )
