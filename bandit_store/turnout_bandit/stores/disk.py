"""Files that must outlast a power cut, and be read by their owner alone. Every function blocks."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def sync_file(path: Path) -> None:
    """Wait until all that any process has written to the file is on disk."""
    with path.open("r+b") as file:  # Windows syncs only what is open for writing
        os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    """Wait until the folder's names are on disk, on the systems that let a folder be synced."""
    with suppress(OSError):
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def create_private(path: Path) -> None:
    """Make an empty file that only its owner may read, with its folders, unless it is there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.resolve().touch(mode=0o600, exist_ok=False)


def keep_private(path: Path) -> None:
    """Close a file that every user may read. Its group keeps its rights if it may write, as somebody chose that."""
    with suppress(OSError):  # it is gone, or only its owner may decide
        mode = path.stat().st_mode
        if mode & stat.S_IRWXO:
            path.chmod(mode & (0o770 if mode & stat.S_IWGRP else 0o700))
