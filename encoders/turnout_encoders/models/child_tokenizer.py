"""Tokenise in a child process, for a model that is loaded while searches run.

Building a tokenizer of 250,000 pieces holds the interpreter for over a second, in which no search would be answered.
"""

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from turnout_base.children import Child, ChildError, Parent


class ChildTokenizer:
    """Safe to call from several threads. A child that has died is replaced."""

    def __init__(self, build: Callable[[], Any]) -> None:
        """`build` makes the tokenizer, and must be picklable. This waits until it has."""
        self._build, self._lock = build, threading.Lock()
        self._start()
        self.ids([])

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        with self._lock:
            if not self._child.alive:
                self._start()
            try:
                return self._ask(texts)
            except ChildError:
                self._start()
                return self._ask(texts)

    def _start(self) -> None:
        self._child = Child(f"{__name__}:_serve", self._build)
        weakref.finalize(self, self._child.kill).atexit = False  # at exit it ends by itself

    def _ask(self, texts: Sequence[str]) -> list[list[int]]:
        self._child.send(list(texts))
        ids: list[list[int]] = self._child.next_message().result()
        return ids


def _serve(parent: Parent, build: Callable[[], Any]) -> None:
    """Run in the child."""
    tokenizer = build()
    while True:
        parent.send([tokenizer.encode(text).ids for text in parent.receive()])
