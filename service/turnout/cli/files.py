"""Files that commands write."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from turnout.errors import Conflict, Invalid

PIPE = Path("-")


def check_free(file: Path, overwrite: bool) -> None:
    if file != PIPE and file.exists() and not (overwrite and file.is_file()):
        hint = "name another file, or pass --overwrite" if file.is_file() else "name a file, or - for standard output"
        raise Conflict(f"{file} exists: {hint}")


@contextmanager
def whole(file: Path) -> Iterator[BinaryIO]:
    """Write a file atomically: its name never points to half of it. Only its owner may read it."""
    from turnout_bandit.stores.disk import sync_folder

    try:
        if file == PIPE:
            yield sys.stdout.buffer
            return
        with TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)
            with draft.open("wb") as target:
                yield target
                target.flush()
                os.fsync(target.fileno())
            draft.replace(file)
        sync_folder(file.parent)
    except OSError as error:
        raise Invalid(f"can't write {file}: {error.strerror}") from None
