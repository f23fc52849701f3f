"""Which models to run, and on what."""

import os
from dataclasses import dataclass
from pathlib import Path

BASE_MODEL = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
DEFAULT_MODEL = "turnout-general"  # the base model, with the difference that this package holds


@dataclass(frozen=True, slots=True)
class EncoderConfig:
    model: str = DEFAULT_MODEL  # or a folder, or id[@commit]
    tool_model: str | None = None  # None: the same model, or a trained model's tool half
    device: str = "auto"  # auto, cpu, cuda or cuda:N
    threads: int | None = None  # None: one for each core that this process may use
    cache_dir: Path | None = None  # None: the user's cache folder
    max_queue: int = 256  # searches that may wait for the encoder process
    quantize: bool = True  # int8 on the CPU

    @property
    def cache(self) -> Path:
        """The folder where compiled models and tool vectors are kept."""
        from platformdirs import user_cache_path  # `make smoke-gpu` imports this file without it

        return Path(self.cache_dir or user_cache_path("turnout"))

    @property
    def cores(self) -> int:
        if self.threads:
            return self.threads
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
