"""Tool vectors on disk, keyed by the model and the text, so that nothing is encoded twice."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from encoders.types import Embedder, Progress, Vectors

logger = logging.getLogger(__name__)

FORMAT = 1
_BATCH = 32  # texts encoded at a time
_LOOKUP = 500  # keys in one statement
_STORED = np.dtype("<f2")


class VectorCache:
    """An SQLite file a model, which any number of processes may share. If it is unusable, texts are encoded anew."""

    def __init__(self, embedder: Embedder, folder: Path | None) -> None:
        self._embedder = embedder
        model = _key(embedder.fingerprint).hex()
        self._path = folder / "vectors" / f"{model}.v{FORMAT}.sqlite" if folder else None

    def encode(self, texts: Sequence[str], progress: Progress | None = None) -> Vectors:
        """One row a text. Fresh vectors are rounded as stored ones are, so that a restart ranks the same."""
        rows: dict[str, int] = {}
        order = [rows.setdefault(text, len(rows)) for text in texts]
        distinct = list(rows)
        keys = [_key(text) for text in distinct]
        vectors = np.empty((len(keys), self._embedder.dimension), _STORED)
        stored = self._read(keys)
        missing = []
        for row, key in enumerate(keys):
            if key in stored:
                vectors[row] = np.frombuffer(stored[key], _STORED)
            else:
                missing.append(row)
        missing.sort(key=lambda row: len(distinct[row]))  # texts of one length need no padding
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            vectors[batch] = self._embedder.encode([distinct[row] for row in batch])
            with self._database() as database:
                database.executemany(
                    "INSERT OR IGNORE INTO vectors VALUES (?, ?)", [(keys[row], vectors[row].data) for row in batch]
                )
            if progress:
                progress(start + len(batch), len(missing))
        return vectors[order].astype(np.float32)

    def _read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        stored: dict[bytes, bytes] = {}
        with self._database() as database:
            for start in range(0, len(keys), _LOOKUP):
                batch = keys[start : start + _LOOKUP]
                marks = ",".join("?" * len(batch))
                stored.update(database.execute(f"SELECT key, vector FROM vectors WHERE key IN ({marks})", batch))
        return stored

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        """One transaction, whose failure is logged and otherwise ignored."""
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path or ":memory:", timeout=30)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
            yield database


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
