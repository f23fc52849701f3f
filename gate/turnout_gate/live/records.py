"""What the gate keeps in the store, and under which keys."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, Protocol, TypeVar

from turnout_gate.checking.rule import Rise
from turnout_gate.live.decision import (
    DEFAULT_TEAM,
    Admission,
    Asked,
    Begun,
    Decision,
    Entry,
    Proposal,
    Queue,
    Request,
    Review,
)
from turnout_gate.live.system import Lease, System, Tombstone
from turnout_gate.protocol.errors import GateError
from turnout_gate.protocol.simulator import Action

FORMAT = 1
SYSTEMS, QUEUE = "gate:system:", "gate:approvals"
MAX_ATTEMPTS = 32  # at a swap that other replicas keep winning

Record = TypeVar("Record", System, Tombstone, Admission, Request, Entry, Queue, Asked, Begun)


class Storage(Protocol):
    """Versioned records that are swapped atomically, and bounded logs. An absent key is (0, None)."""

    async def get(self, keys: Sequence[str]) -> list[tuple[int, bytes | None]]: ...

    async def swap(
        self,
        expect: Mapping[str, int],
        put: Mapping[str, bytes | None],
        *,
        ttl_s: Mapping[str, float] | None = None,
        append: Sequence[tuple[str, bytes, int]] = (),
    ) -> bool: ...

    async def keys(self, prefix: str) -> list[str]: ...

    async def entries(self, log: str, *, before: int | None = None, limit: int = 100) -> list[tuple[int, bytes]]: ...


def system_key(name: str) -> str:
    return SYSTEMS + name


def tombstone_key(name: str) -> str:
    return f"gate:deleted:{name}"


def admission_key(decision_id: str) -> str:
    return f"gate:admission:{decision_id}"


def decision_key(decision_id: str) -> str:
    return f"gate:decision:{decision_id}"


def request_key(proposal: Proposal) -> str:
    return f"gate:request:{digest([proposal.system, proposal.request_id, *_caller(proposal)])}"


def begun_key(proposal: Proposal) -> str:
    return request_key(proposal).replace(":request:", ":begun:")


def ownerless_request_key(proposal: Proposal) -> str:
    """Where the first release kept a request, for whoever sends it again."""
    return f"gate:request:{digest([proposal.system, proposal.request_id])}"


def asked_key(proposal: Proposal) -> str:
    return f"gate:asked:{digest([proposal.system, action_digest(proposal.action), *_caller(proposal)])}"


def write_key(proposal: Proposal) -> str:
    """Where a system's receipts keep the last commit of this very action by this owner."""
    tool, arguments = proposal.action.tool, proposal.action.arguments
    if isinstance(arguments, dict):  # a retry may leave out what was empty, such as `parameters`
        arguments = {name: value for name, value in arguments.items() if value not in (None, [])}
    return f"gate:write:{digest([proposal.system, exact_text(Action(tool, arguments)), *_caller(proposal)])}"


def keys_to_read(key_of: Callable[[Proposal], str], proposal: Proposal) -> list[str]:
    """Its own key. Then, for a team, the key that was used before teams were: check a record there with `is_of`."""
    return list(dict.fromkeys([key_of(proposal), key_of(replace(proposal, team=DEFAULT_TEAM))]))


def _caller(proposal: Proposal) -> list[str | None]:
    return [proposal.owner, proposal.team] if proposal.team else [proposal.owner]


def log_key(dry_run: bool) -> str:
    """Dry runs have a log of their own, so that a training run can't push the real decisions out."""
    return "gate:dry-runs" if dry_run else "gate:decisions"


def digest(value: object) -> str:
    """The same for any spelling of the same JSON: keys in another order, or 12.0 for 12."""
    parsed = json.loads(json.dumps(value), parse_float=lambda text: int(x) if (x := float(text)).is_integer() else x)
    return hashlib.sha256(json.dumps(parsed, sort_keys=True).encode()).hexdigest()


def action_digest(action: Action) -> str:
    return digest([action.tool, action.arguments])


def exact_text(action: Action) -> str:
    """Unlike its digest, this tells 2 from 2.0, by which SQL divides differently."""
    return json.dumps([action.tool, action.arguments], sort_keys=True)


@dataclass
class Transaction:
    """Reads records, then writes all its changes at once if none of those has changed."""

    storage: Storage
    _seen: dict[str, int] = field(default_factory=dict)
    _put: dict[str, bytes | None] = field(default_factory=dict)
    _ttl_s: dict[str, float] = field(default_factory=dict)
    _append: list[tuple[str, bytes, int]] = field(default_factory=list)

    async def read(self, kind: type[Record], key: str) -> Record | None:
        [(self._seen[key], value)] = await self.storage.get([key])
        return None if value is None else decode(kind, value)

    def forget(self, key: str) -> None:
        """Commit even if this record has changed since it was read."""
        del self._seen[key]

    def write(self, key: str, record: Record | None, ttl_s: float | None = None) -> None:
        self._put[key] = None if record is None else encode(record)
        if ttl_s:
            self._ttl_s[key] = ttl_s

    def log(self, entry: Entry, keep: int) -> None:
        self._append.append((log_key(entry.decision.dry_run), encode(entry), keep))

    async def commit(self) -> bool:
        """With nothing written, it still waits until what was read would outlast a failover of the store."""
        return await self.storage.swap(self._seen, self._put, ttl_s=self._ttl_s, append=self._append)


def attempts(storage: Storage) -> Iterator[Transaction]:
    for _ in range(MAX_ATTEMPTS):
        yield Transaction(storage)
    raise GateError("the system is changing faster than it can be checked; try again")


def decode(kind: type[Record], value: bytes) -> Record:
    stored = json.loads(value, parse_constant=str)  # a refused action may hold a NaN, which is shown as "NaN"
    if stored["format"] > FORMAT:
        raise GateError(f"the store holds gate data in format {stored['format']}, from a newer Turnout: upgrade")
    record: Record = _build(kind, stored["record"])
    return record


_NESTED: dict[str, type] = {"lease": Lease, "decision": Decision, "action": Action, "applied": Action, "review": Review}


@cache
def _names(kind: type) -> list[str]:
    return [each.name for each in fields(kind)]


def encode(record: object) -> bytes:
    def flatten(value: Any) -> dict[str, Any]:
        return {name: getattr(value, name) for name in _names(value.__class__)}

    return json.dumps({"format": FORMAT, "record": record}, default=flatten, separators=(",", ":")).encode()


def _build(kind: type, stored: dict[str, Any]) -> Any:
    """Fields that a later release added are passed over."""
    values = {name: stored[name] for name in _names(kind) if name in stored}
    for name, value in values.items():
        if name == "rises":
            values[name] = {branch: Rise(*rise) for branch, rise in value.items()}
        elif name in _NESTED and value is not None:
            values[name] = _build(_NESTED[name], value)
    return kind(**values)
