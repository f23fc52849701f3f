"""Fit the map from the second model into the default model's space, and count the lexicon, from English texts alone."""

import argparse
import json
import random
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import track

from turnout_encoders.config import BASE_MODEL, DEFAULT_MODEL, SECOND_MODEL, EncoderConfig
from turnout_encoders.languages.lexicon import LEXICON, write_lexicon
from turnout_encoders.languages.mapping import MAP, Map
from turnout_encoders.models import resolve
from turnout_encoders.runtimes.embedder import load_embedders
from turnout_encoders.search.vector_cache import VectorCache
from turnout_encoders.training.general.sets import PUBLIC_SHARES, WRITTEN, WRITTEN_SHARES, lines
from turnout_encoders.training.languages.counting import english_words, trigram_log_odds, word_log_odds
from turnout_encoders.types import Vectors

LANDMARKS = 2048
WORDS = 8000  # the most frequent, each as a text: requests for tools leave out much of everyday life
REQUESTS, MORE_REQUESTS = 400, {"tldr": 6000, "awscli": 1000}  # drawn from each set
DESCRIPTIONS, MORE_DESCRIPTIONS = 300, {"tldr": 800, "acebench": 800}
LONGEST_REQUEST, LONGEST_DESCRIPTION = 200, 160  # characters
_BATCH = 256

Rows = list[dict[str, Any]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="make languages", description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds training/ and data/clinc")
    parser.add_argument("--out", type=Path, default=MAP.parent, help="a folder")
    options = parser.parse_args()
    try:
        public = {name: _read_set(options.shared / "training" / name) for name in sorted(PUBLIC_SHARES)}
        everyday = _everyday_texts(options.shared / "data" / "clinc")
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"{error.filename}: {error.strerror}")
    english, multilingual = (resolve(name)[0].folder / "tokenizer.json" for name in (BASE_MODEL, SECOND_MODEL))
    ranked = english_words(english)

    technical = [row["query"] for requests, _ in public.values() for row in requests]
    technical += [f"{row.get('description', '')} {row['name']}" for _, tools in public.values() for row in tools]
    words = word_log_odds([technical, everyday], ranked, multilingual)
    write_lexicon(options.out / LEXICON.name, words, trigram_log_odds(words))

    texts = [*everyday, *_sample(public), *[word for word in ranked if len(word) > 2][:WORDS]]
    sources, targets = _encode(SECOND_MODEL, texts), _encode(DEFAULT_MODEL, texts)
    fitted = Map.fit(sources, targets, sources[np.random.default_rng(0).choice(len(texts), LANDMARKS, replace=False)])
    fitted.write(options.out / MAP.name)
    agreement = np.vecdot(fitted(sources[::100]), targets[::100]).mean()
    print(f"Wrote {MAP.name} and {LEXICON.name} in {options.out}. The fit's mean cosine is {agreement:.3f}.")


def _read_rows(path: Path) -> Rows:
    return list(map(json.loads, lines(path)))


def _read_set(folder: Path) -> tuple[Rows, Rows]:
    return _read_rows(folder / "train.jsonl"), _read_rows(folder / "tools.jsonl")


def _everyday_texts(clinc: Path) -> list[str]:
    """List the model-written descriptions, requests and small talk, and clinc's dev split."""
    rows = [line.split("\t") for name in WRITTEN_SHARES for line in lines(WRITTEN / f"{name}.tsv")]
    spoken = [row["query"] for name in ("dev", "dev_none") for row in _read_rows(clinc / f"{name}.jsonl")]
    return [*(text for _, *texts in rows for text in texts), *lines(WRITTEN / "small_talk.txt"), *spoken]


def _sample(public: dict[str, tuple[Rows, Rows]]) -> list[str]:
    """Draw short requests and descriptions from each set."""
    rng, texts = random.Random(0), []
    for name, (requests, tools) in public.items():
        asked = [row["query"] for row in requests if len(row["query"]) < LONGEST_REQUEST]
        described = [row.get("description", "")[:LONGEST_DESCRIPTION] for row in tools]
        texts += rng.sample(asked, min(len(asked), MORE_REQUESTS.get(name, REQUESTS)))
        texts += rng.sample(described, min(len(described), MORE_DESCRIPTIONS.get(name, DESCRIPTIONS)))
    return texts


def _encode(model: str, texts: list[str]) -> Vectors:
    """Encode the texts as a server on the CPU would. The vectors are cached, so a second run is quick."""
    config = EncoderConfig(model, device="cpu")
    cache = VectorCache(load_embedders(config)[1], config.cache)
    starts = track(range(0, len(texts), _BATCH), f"Encoding with {model.partition('@')[0]}")
    return np.concatenate([cache.encode(texts[start : start + _BATCH]) for start in starts])


if __name__ == "__main__":
    main()
