"""A live system as the gate knows it, and every way in which that changes. Nothing here reads a clock or a store."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal

from turnout_gate.checking.rule import Rise, Rises, Vector
from turnout_gate.live.encoding import Stored
from turnout_gate.protocol.errors import Conflict
from turnout_gate.protocol.simulator import Json

LeaseOutcome = Literal["executed", "not_executed", "unknown"]
UNKNOWN = "nobody knows whether an admitted action ran"
LATE = "an admitted action went on after its lease had ended"
OVERTAKEN = "its last observation came before an action ended, and may not show it"


@dataclass(frozen=True)
class Lease(Stored):
    """An admitted action that may be running, and the system's state once it has run."""

    decision_id: str
    expires_at: float
    state: Json
    violations: Vector
    rises: Rises
    observed: bool = False  # telemetry came during the lease


@dataclass(frozen=True)
class System(Stored):
    """A live system: its definition, its snapshot and its lease."""

    name: str
    simulator: str
    slack: float
    max_age_s: float | None
    lease_s: float
    version: int
    state: Json
    violations: Vector | None  # None if the simulator couldn't solve the state
    observed_at: float
    changed_at: float
    rises: Rises = field(default_factory=dict)
    lease: Lease | None = None
    doubt: str | None = None  # why the gate can't know the state
    moves: int = 0  # how often an action has changed it, or may have
    moved_at: float = 0.0  # the last such time, or that of its definition
    approve: list[str] = field(default_factory=list)  # the tools that need a person

    @property
    def stale(self) -> bool:
        return self.doubt is not None

    @property
    def pending(self) -> str | None:
        return self.lease.decision_id if self.lease else None

    def at(self, now: float) -> "System":
        """Expire the lease and the observation. Every reader does that, so no timer has to survive a crash."""
        system = self
        if self.lease and now >= self.lease.expires_at:
            system = self._in_doubt("an admitted action's lease ran out with no outcome", self.lease.expires_at)
        if not system.stale and self.max_age_s is not None and now - self.observed_at > self.max_age_s:
            return replace(system, doubt=f"its last observation is more than {self.max_age_s:g} s old")
        return system

    def observe(
        self, state: Json, violations: Vector | None, observed_at: float | None, arrival: "Arrival"
    ) -> "System":
        """Take a new state. `violations` is None if the simulator couldn't solve it."""
        if observed_at is None:
            if violations is not None and arrival.superseded(self):
                return self
            observed_at = max(arrival.at, self.changed_at)  # another replica's clock may be a little ahead
        elif observed_at < self.changed_at:
            changed = datetime.fromtimestamp(self.changed_at, UTC).isoformat()
            raise Conflict(f"observed_at is from before the snapshot's last change, at {changed}")
        doubt = OVERTAKEN if arrival.overtaken(self) else None
        return replace(
            self,
            version=self.version + 1,
            state=state,
            violations=violations,
            observed_at=min(observed_at, arrival.at),
            changed_at=observed_at,
            rises=self.rises if doubt else _surviving(self.rises, violations),
            lease=self.lease and replace(self.lease, observed=True),
            doubt="the simulator couldn't solve its last observation" if violations is None else doubt,
        )

    def end_lease(self, outcome: LeaseOutcome, now: float) -> "System":
        lease = self.lease
        assert lease
        if outcome == "not_executed":
            return replace(self, lease=None)
        if outcome == "unknown":
            return self._in_doubt(UNKNOWN, now)
        if lease.observed:
            doubtful = self._in_doubt("telemetry came while an action ran, and may not show it", now)
            return replace(doubtful, rises=lease.rises)
        return replace(
            self,
            version=self.version + 1,
            state=lease.state,
            violations=lease.violations,
            rises=lease.rises,
            lease=None,
        )._moved(now)

    def lose_track(self, doubt: str, since: float) -> "System":
        """Make the system stale until it gets an observation from after `since`."""
        return replace(self, doubt=doubt)._moved(since)

    def _moved(self, at: float) -> "System":
        return replace(self, moves=self.moves + 1, moved_at=at, changed_at=max(self.changed_at, at))

    def _in_doubt(self, doubt: str, since: float) -> "System":
        """End the lease of an action that may have run: its rises are charged, and no fall is credited."""
        assert self.lease
        rises = dict(self.rises)
        for branch, rise in self.lease.rises.items():
            rises[branch] = max(rise, rises.get(branch, Rise(0.0, 0.0)))
        return replace(self, lease=None, rises=rises).lose_track(doubt, since)


@dataclass(frozen=True)
class Tombstone(Stored):
    """A deleted system's last version, so that an old `expected_version` can't match the next of that name."""

    version: int


@dataclass(frozen=True)
class Arrival:
    """When a state came in, and the system as it was then. Much can happen while the state waits and is solved."""

    at: float
    system: System
    read_at: float  # when the store had answered with `system`

    def overtaken(self, system: System) -> bool:
        """Say whether an action has ended since. The count of moves is right whatever the replicas' clocks say."""
        moved = (system.moves, system.moved_at) != (self.system.moves, self.system.moved_at)
        return moved or self.at < system.moved_at <= self.read_at

    def superseded(self, system: System) -> bool:
        """Say whether a state that came later has been taken since."""
        return system.observed_at != self.system.observed_at and system.observed_at > self.at


def _surviving(rises: Rises, violations: Vector | None) -> Rises:
    return {branch: rise for branch, rise in rises.items() if violations is None or branch in violations}
