"""Progress of long work on standard error: a bar on a terminal, otherwise a line every few seconds."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from turnout_encoders.types import Progress

log = logging.getLogger(__name__)
_LINE_EVERY_S = 2.0


def logged(title: str) -> Progress:
    """Progress as log lines, or as plain lines in a command that keeps no log."""
    last = time.monotonic()
    shown = False

    def advance(done: int, total: int) -> None:
        nonlocal last, shown
        if time.monotonic() - last < _LINE_EVERY_S and not (shown and done == total):
            return
        last, shown = time.monotonic(), done < total
        line = f"{title}: {done:,} of {total:,}"
        if log.hasHandlers():
            log.info(line)
        else:
            print(line, file=sys.stderr)

    return advance


@contextmanager
def progress(title: str) -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield logged(title)
        return
    import rich.console
    import rich.markup
    import rich.progress

    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task(rich.markup.escape(title), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
