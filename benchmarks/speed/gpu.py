"""The GPU path from text to top 10, through the runtime and the index that the encoder process serves with.

Needs only torch and sentence-transformers. Tool vectors are random: exact search costs the same whatever they are.
"""

import argparse
import random
import sys
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from turnout_encoders.models import DEFAULT_MODEL, resolve
from turnout_encoders.runtimes.buckets import MAX_ROWS
from turnout_encoders.runtimes.cuda import CudaRuntime
from turnout_encoders.runtimes.device_nearest import FaissGpuNearest, TorchNearest, faiss_gpu
from turnout_encoders.runtimes.devices import choose_device
from turnout_encoders.types import ModelError

ONE_QUERY_MS = {5172: 0.5, 1_000_000: 1.0}
QUERIES_A_SECOND = 25_000
_WORDS = (
    "please find the latest open invoice for this customer and send a short summary to our finance team by email "
    "then check weather near my hotel book table restart staging cluster list failed builds from last week"
)


def queries() -> Iterator[str]:
    """Of 8 to 36 words, as requests for one tool are."""
    chance = random.Random(0)
    while True:
        yield " ".join(chance.choices(_WORDS.split(), k=chance.randint(8, 36)))


def median_s(work: Callable[[list[str]], object], batch: int, rounds: int) -> float:
    """`work` returns its result to the host, so the device has finished when the clock stops."""
    source, times = queries(), []
    for _ in range(rounds + rounds // 10):
        texts = list(islice(source, batch))
        started = time.perf_counter()
        work(texts)
        times.append(time.perf_counter() - started)
    return float(np.median(times[-rounds:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--device", default="cuda", help="cpu rehearses the run at a small size, and judges nothing")
    options = parser.parse_args()
    device, model = choose_device(options.device), resolve(options.model)[0]
    real = device != "cpu"
    rounds, batch = (1000, MAX_ROWS) if real else (10, 8)

    runtime = CudaRuntime(model, device, torch.float16 if real else torch.float32)
    plain = SentenceTransformer(str(model.folder), device=device).float()
    plain_s = median_s(plain.encode, 1, rounds // 10)
    print(f"{torch.cuda.get_device_name(device) if real else 'A rehearsal on the CPU'}: {runtime.description}")
    print(f"sentence-transformers, one query, encoding alone: {plain_s * 1000:.2f} ms")

    indexes: dict[str, Callable[[Any], Any]] = {"torch": lambda vectors: TorchNearest(vectors, device)}
    if gpu := faiss_gpu(device):
        indexes["faiss-gpu"] = lambda vectors: FaissGpuNearest(vectors, gpu)
    else:
        print("faiss-gpu is not installed, and is not measured")

    def report(measure: str, figure: str, target: str, met: bool) -> None:
        print(f"{measure:<44}{figure:>18}   target {target:<16}{('met' if met else 'MISSED') if real else ''}")

    width = runtime.encode(["width"], "").shape[1]
    for tools, target_ms in list(ONE_QUERY_MS.items())[: None if real else 1]:
        vectors = np.random.default_rng(0).standard_normal((tools, width), np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        for name, build in indexes.items():

            def top_10(texts: list[str], index: Any = build(vectors)) -> object:  # noqa: B008
                return index.search(runtime.encode(texts, ""), 10)

            ms = median_s(top_10, 1, rounds) * 1000
            report(f"{name}, one query, {tools:,} tools", f"{ms:.3f} ms", f"{target_ms} ms", ms <= target_ms)
            if tools == min(ONE_QUERY_MS):
                rate = batch / median_s(top_10, batch, rounds // 10)
                measure = f"{name}, batches of {batch}, {tools:,} tools"
                report(measure, f"{rate:,.0f} a second", f"{QUERIES_A_SECOND:,}", rate >= QUERIES_A_SECOND)


if __name__ == "__main__":
    try:
        main()
    except ModelError as error:
        sys.exit(str(error))
