"""Cache tool vectors on disk, keyed by the model and the text, so that nothing is encoded twice."""

import hashlib
import logging
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from turnout_encoders.types import Embedder, Vectors

logger = logging.getLogger(__name__)

FORMAT = 1  # in the file's name, so that releases with different formats can share a folder
KEPT = 1_000_000  # vectors of one model, about 1 GB; the half of them that were last used are sure to stay
UNUSED_S = 30 * 86_400  # after which the file of another model goes
_BATCH = 256  # texts looked up, encoded and stored at a time
_STORED = np.dtype("<f2")
_AGE = "(SELECT max(rowid) FROM vectors) - rowid"  # in writes: a row that is written again gets the next number


class VectorCache:
    """One SQLite file for each model, which any number of processes may share. A fault in it costs only time."""

    def __init__(self, embedder: Embedder, folder: Path | None) -> None:
        self._embedder = embedder
        self._path = folder / "vectors" / f"{_key(embedder.fingerprint).hex()}.v{FORMAT}.sqlite" if folder else None
        self._warned = False
        if self._path:
            _drop_unused(self._path)

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Encode each text as a row. Fresh vectors are rounded as stored ones are, so that a restart ranks the same."""
        distinct = list(dict.fromkeys(texts))
        vectors: dict[str, bytes] = {}
        for start in range(0, len(distinct), _BATCH):
            vectors |= self._batch(distinct[start : start + _BATCH])
        joined = np.frombuffer(b"".join(vectors[text] for text in texts), _STORED)
        return joined.reshape(-1, self._embedder.dimension).astype(np.float32)

    def _batch(self, texts: Sequence[str]) -> dict[str, bytes]:
        keys = {_key(text): text for text in texts}
        select = f"SELECT key, vector, {_AGE} FROM vectors WHERE key IN ({','.join('?' * len(keys))})"
        rows = self._transact(lambda database: database.execute(select, list(keys)))
        stored = {key: vector for key, vector, _ in rows}
        written = {key: vector for key, vector, age in rows if age >= KEPT // 2}  # written again, so that they stay
        if missing := [key for key in keys if key not in stored]:
            encoded = self._embedder.encode([keys[key] for key in missing]).astype(_STORED)
            written |= {key: vector.tobytes() for key, vector in zip(missing, encoded, strict=True)}

        def write(database: sqlite3.Connection) -> sqlite3.Cursor:
            database.executemany("REPLACE INTO vectors VALUES (?, ?)", written.items())
            return database.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [KEPT])

        if written:
            self._transact(write)
        return {text: written.get(key) or stored[key] for key, text in keys.items()}

    def _transact(self, statement: Callable[[sqlite3.Connection], sqlite3.Cursor]) -> list[tuple[bytes, bytes, int]]:
        """Run the statement and return its rows, or none if the file is unusable. A damaged file is deleted."""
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


def _drop_unused(own: Path) -> None:
    with suppress(OSError):
        if own.exists():
            own.touch()
        for path in own.parent.glob("*.v*.sqlite"):
            if path.stat().st_mtime < time.time() - UNUSED_S:
                path.unlink()


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
