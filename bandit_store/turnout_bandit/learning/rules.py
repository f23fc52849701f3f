"""Every constant of availability. `make bench-outage ARGS="--parts ablation"` takes the rules out one by one."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Rules:
    cooldown_s: float = 30.0  # the operator's setting, and the unit of `longest_hold` and `quiet`

    shortest_run: int = 3  # failures in a row that hold a tool back
    longest_run: int = 6  # for a tool that is known to be noisy
    false_alarm: float = 0.001  # the chance that noise alone makes such a run
    noise_memory: int = 50  # calls

    backoff: int = 3  # each failed probe multiplies the hold by this
    longest_hold: int = 10  # cooldowns
    stale_s: float = 3600.0  # after the longest hold, failures that nothing has confirmed are dropped
    longest_rate_limit_s: float = 900.0

    incident_tools: int = 3  # of one source, that keep failing
    stalls: int = 2  # failed probes in a row, after which an incident's tools take turns
    suspicion_tools: int = 3  # of one source, that have failed since its last success
    quiet: float = 1.0  # cooldowns for which such a source must have had no success

    @property
    def probe_s(self) -> float:
        """How long one route has a probe to itself."""
        return min(5.0, self.cooldown_s)

    def hold_s(self, nth: int) -> float:
        """Return the length of a tool's nth hold in a row."""
        cooldowns: int = min(self.backoff ** min(max(nth - 1, 0), self.longest_hold), self.longest_hold)
        return self.cooldown_s * cooldowns
