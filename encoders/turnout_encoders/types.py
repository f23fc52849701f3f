"""What goes into retrieval and what comes out. Imports numpy alone, so that any process can afford it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Progress = Callable[[int, int], None]
"""Called with (done, total) during long work."""
Match = Literal["good", "weak", "none"]
"""The best tool is very likely right; it may be; or probably no tool is."""


class EncoderError(Exception):
    """Retrieval failed. The message is one sentence for the user."""


class ModelError(EncoderError):
    """The model can't be found, downloaded or loaded."""


class EncoderUnavailable(EncoderError):
    """The encoder process is down or can't be reached."""


class Overloaded(EncoderError):
    """The queue of searches is full."""


class UnknownIndex(EncoderError):
    """The encoder doesn't hold this index, or no longer does: load it, then search again."""


@dataclass(frozen=True, slots=True)
class Document:
    """What retrieval knows of a tool."""

    id: str
    name: str
    description: str = ""
    source: str = ""
    parameters: tuple[tuple[str, str], ...] = ()  # (name, description)
    tags: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    read_only: bool = False
    team: str | None = None  # only this team's searches see it, in place of the document with its id and no team


@dataclass(frozen=True, slots=True)
class Filter:
    """Which tools may be returned. A list matches on any entry, and an empty one filters nothing."""

    sources: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()  # tool ids
    read_only: bool = False
    team: str | None = None  # whose own documents are searched


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    k: int = 20
    filter: Filter = Filter()
    min_relevance: float = 0.0  # like the filter, applied before the top k is cut
    include: tuple[str, ...] = ()  # ids to score whatever their rank or relevance, if the filter allows
    context: tuple[str, ...] = ()  # the turns before `text`, oldest first
    steps: tuple[str, ...] = ()  # parts of the task: each one's best tool comes before the rest
    held: tuple[str, ...] = ()  # ids that can't be used now: a hit only where one is the best match, or a step's


class Hit(NamedTuple):
    id: str
    similarity: float  # 0 to 1: the fused score, which orders the hits
    relevance: float  # 0 to 1, comparable between queries
    coherence: float  # the cosine between the tool's name and its description, for the metadata prior


@dataclass(frozen=True, slots=True)
class Found:
    vector: Vectors  # the query in its context, L2-normalised
    hits: Sequence[Hit]  # best first
    included: Sequence[Hit] = ()  # in the order asked for
    encode_s: float = 0.0
    search_s: float = 0.0
    batch_size: int = 1  # searches encoded together with this one
    queue_depth: int = 0  # searches still waiting when that batch was taken
    match: Match = "weak"


class Embedder(Protocol):
    """One frozen model on one runtime."""

    @property
    def fingerprint(self) -> str:
        """Names the model and commit, or a folder's content, never the runtime.

        Learning is kept under the query encoder's, which is that of the model whose space it shares, if any.
        """

    @property
    def dimension(self) -> int: ...

    def encode(self, texts: Sequence[str]) -> Vectors:
        """One L2-normalised row a text. Safe to call from several threads."""


class Retriever(Protocol):
    """Retrieval as its callers see it, whether it runs in this process or another."""

    @property
    def fingerprint(self) -> str:
        """The query encoder's."""

    async def load(self, index: str, documents: Sequence[Document], progress: Progress | None = None) -> None:
        """Make `documents` searchable under the name `index`, while searches of other indexes go on.

        A name always means the same documents, so loading one that is held costs nothing.
        Only the few indexes last used are kept.
        """

    async def search(self, index: str, query: Query) -> Found: ...
