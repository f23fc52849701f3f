"""Tool vectors on disk, keyed by the model and the text, so that nothing is encoded twice."""

import hashlib
import logging
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from encoders.types import Embedder, Vectors

logger = logging.getLogger(__name__)

FORMAT = 1  # in the file's name, so that releases with different formats can share a folder
_BATCH = 256  # texts looked up, encoded and stored at a time
_STORED = np.dtype("<f2")


class VectorCache:
    """One SQLite file a model, which any number of processes may share. A fault in it costs only time."""

    def __init__(self, embedder: Embedder, folder: Path | None) -> None:
        self._embedder = embedder
        self._path = folder / "vectors" / f"{_key(embedder.fingerprint).hex()}.v{FORMAT}.sqlite" if folder else None
        self._warned = False

    def encode(self, texts: Sequence[str]) -> Vectors:
        """One row a text. Fresh vectors are rounded as stored ones are, so that a restart ranks the same."""
        distinct = list(dict.fromkeys(texts))
        vectors: dict[str, bytes] = {}
        for start in range(0, len(distinct), _BATCH):
            vectors |= self._batch(distinct[start : start + _BATCH])
        joined = np.frombuffer(b"".join(vectors[text] for text in texts), _STORED)
        return joined.reshape(-1, self._embedder.dimension).astype(np.float32)

    def _batch(self, texts: Sequence[str]) -> dict[str, bytes]:
        keys = {_key(text): text for text in texts}
        select = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(keys))})"
        stored = dict(self._transact(lambda database: database.execute(select, list(keys))))
        if missing := [key for key in keys if key not in stored]:
            encoded = self._embedder.encode([keys[key] for key in missing]).astype(_STORED)
            fresh = [(key, vector.tobytes()) for key, vector in zip(missing, encoded, strict=True)]
            self._transact(lambda database: database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", fresh))
            stored.update(fresh)
        return {text: stored[key] for key, text in keys.items()}

    def _transact(self, statement: Callable[[sqlite3.Connection], sqlite3.Cursor]) -> list[tuple[bytes, bytes]]:
        """The statement's rows, or none if the file is unusable. A damaged file is dropped, to be filled again."""
        if self._path is None:
            return []
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._path, timeout=10)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
                return statement(database).fetchall()
        except (OSError, sqlite3.Error) as error:
            if not self._warned:
                self._warned = True
                logger.warning("The vector cache %s can't be used (%s), so tools are encoded anew.", self._path, error)
            if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                with suppress(OSError):
                    self._path.unlink()
            return []


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
