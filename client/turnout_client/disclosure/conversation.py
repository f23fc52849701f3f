"""A conversation as every adapter describes it, and what its records say has been revealed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal, TypedDict, cast

KEY = "turnout"  # of a record, in a message's metadata


class Listing(TypedDict):
    """A route, and the tools whose outcomes it takes."""

    route_id: str
    tools: list[str]


class CallRecord(TypedDict, total=False):
    """What became of one of the model's calls."""

    route_id: str  # takes its outcome
    wrapped: bool  # the model made it through `call_tool`
    namespaced: bool  # the provider gave it a namespace that the framework wouldn't know
    answer: str  # the result of a search, or of a `call_tool` that can't be run
    found: list[str]  # by a search
    note: str  # a search's, which its answer has too


class Record(TypedDict, total=False):
    """One step. It is plain JSON, so a checkpoint keeps it. No model is sent it."""

    catalog: str  # tells apart the agents that share a conversation
    declared: list[str]  # tools that joined the request's `tools`
    added: list[str]  # tools revealed at the request's end
    note: str  # for the request's end: the best match is down
    routes: list[Listing]
    calls: dict[str, CallRecord]  # by the call's id


def record_in(metadata: Any, catalog: str) -> Record:
    """Return this agent's record in a message's metadata, or an empty one."""
    record = metadata.get(KEY) if isinstance(metadata, dict) else None
    return cast(Record, record) if isinstance(record, dict) and record.get("catalog") == catalog else {}


@dataclass(frozen=True, slots=True)
class Turn:
    """A message, or a part of one. After a `compaction`, the model no longer sees what came before."""

    role: Literal["user", "assistant", "tool", "compaction"]
    text: str = ""
    called: Sequence[str] = ()  # by the assistant; in a tool's turn, that tool
    record: Record | None = None


class Conversation:
    """Reads the turns so far."""

    def __init__(self, turns: Iterable[Turn]) -> None:
        self.turns = list(turns)
        self.declared: list[str] = []
        self.added: list[str] = []
        self.found: list[str] = []  # by the latest searches
        self.routes: list[Listing] = []  # since the user's last message, oldest first
        self.results: list[Turn] = []  # those that no step has read
        self.question: int | None = None  # where the user's last words are, if no step has read them
        for index, turn in enumerate(self.turns):
            if turn.role == "compaction":
                self.added = []
            elif turn.role == "user" and turn.text.strip():
                self.question, self.routes = index, []
            elif turn.role == "tool":
                self.results.append(turn)
            if turn.record:
                self._read(turn.record)

    def _read(self, record: Record) -> None:
        self.question, self.results = None, []
        self.declared += record.get("declared", ())
        self.added += record.get("added", ())
        self.routes += record.get("routes", ())
        found = [name for call in record.get("calls", {}).values() for name in call.get("found", ())]
        self.found = [name for name in (*self.found, *found) if name not in self.added]

    @property
    def is_new(self) -> bool:
        """Whether this agent's first request is yet to be made, and no earlier exchange can be in a cache."""
        recorded = any(turn.record for turn in self.turns)
        return not recorded and not any(turn.role == "assistant" for turn in self.turns[: self.question])

    def context(self, index: int) -> list[Turn]:
        """Return the turns that help to route the user's message at this index.

        The tools of earlier messages are still shown, so only the last reply is news, and what the user has said
        since. More would pull a new topic toward the old one.
        """
        spoken = [turn for turn in self.turns[:index] if turn.role in ("user", "assistant")]
        if not any(turn.record for turn in self.turns):
            return spoken
        reply = [turn for turn in spoken if turn.role == "assistant" and turn.text.strip()][-1:]
        unanswered = list(takewhile(lambda turn: turn.role == "user", reversed(spoken)))
        return reply + [turn for turn in reversed(unanswered) if turn.text.strip()]

    @property
    def called(self) -> list[str]:
        """The tools that the model has called, latest first."""
        return list(dict.fromkeys(name for turn in reversed(self.turns) for name in turn.called))
