"""Under steady load, a primary dies or freezes, and Sentinel or the cluster promotes its replica."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from redis.crc import key_slot

from benchmarks.faults.drill import seconds_until_served, under_load
from benchmarks.faults.load import VARIABLES, Audit, Load
from deploy.local.stack import Stack
from tests.support.machine import wait_for
from tests.support.redis_groups import Cluster, Sentinels, is_primary
from turnout_bandit.stores.groups import group_of

NOTICED_MS = 3000  # as in deploy/kubernetes/sentinel
CALM_S = 4


@dataclass(frozen=True)
class Failover:
    name: str
    promotion_s: float  # from the signal
    resumed_s: float | None  # from the promotion until each API replica has saved a route, a report and an admission
    routes: int
    routes_failed: int
    routes_degraded: int
    audit: Audit

    def targets(self) -> dict[str, bool]:
        audit = self.audit
        return {
            f"{self.name}: no route fails": self.routes > 0 == self.routes_failed,
            f"{self.name}: writes resume within 5 s": self.resumed_s is not None and self.resumed_s <= 5,
            f"{self.name}: nothing counts twice": audit.feedback > 0 == audit.feedback_doubled,
            f"{self.name}: no admission lost, doubled or beside another": audit.admissions > 0 == audit.overlaps
            and audit.snapshot_matches,
        }


def run(folder: Path, catalog: Path, queries: Sequence[str], announce: Callable[[str], None]) -> Iterator[Failover]:
    for kind in ("Sentinel", "a shard"):
        for fault, number in (("killed", signal.SIGKILL), ("frozen", signal.SIGSTOP)):
            announce(name := f"{kind}, {fault}")
            (here := folder / name.replace(",", "").replace(" ", "-")).mkdir(parents=True)
            with _group(kind, here / "redis") as group, Stack(here, variables=VARIABLES, store=group.url) as stack:
                yield _fail_over(name, Load(stack, catalog, queries), group, number)


def _group(kind: str, folder: Path) -> Sentinels | Cluster:
    if kind == "Sentinel":
        return Sentinels(folder, replicas=2, sentinels=3, down_after_ms=NOTICED_MS)
    return Cluster(folder, replicas=True, node_timeout_ms=NOTICED_MS)


def _fail_over(name: str, load: Load, group: Sentinels | Cluster, number: signal.Signals) -> Failover:
    if isinstance(group, Cluster):
        primary = group.primary_of(key_slot(b"%d" % group_of("gate:")))  # the shard that has the leases
        heirs = [group.replicas[group.primaries.index(primary)]]
    else:
        primary, *heirs = group.servers
    with under_load(load):
        time.sleep(CALM_S)
        signalled = time.monotonic()
        primary.process.send_signal(number)
        wait_for(lambda: any(map(is_primary, heirs)))
        promoted = time.monotonic()
        resumed_s = seconds_until_served(load, promoted)
        time.sleep(CALM_S)
    routes = [call for call in load.calls if call.path == "/route"]
    failed = sum(call.status != 200 for call in routes)
    degraded = sum(not call.served for call in routes) - failed
    return Failover(name, promoted - signalled, resumed_s, len(routes), failed, degraded, load.audit())
