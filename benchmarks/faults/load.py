"""Agents that route, report and act, and the ledger of what the servers acknowledged to them."""

import json
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.faults import tanks
from benchmarks.faults.wire import Call, Caller
from deploy.local.stack import Stack
from turnout_gate.protocol.simulator import Json

SYSTEM = "tanks"
VARIABLES = {"TURNOUT_SIMULATORS": json.dumps({"tanks": {"factory": f"{tanks.__name__}:Tanks"}})}
LEASE_S = 300  # longer than any outage here, so that every action's outcome can still be reported
FAILURE_RATE = 0.03
RESEND_RATE = 0.1


@dataclass(frozen=True)
class Audit:
    feedback: int
    feedback_lost: int
    feedback_doubled: int
    admissions: int
    refusals: int
    admissions_lost: int
    admissions_doubled: int
    unsafe: int
    overlaps: int
    snapshot_matches: bool


class Load:
    def __init__(self, stack: Stack, catalog: Path, queries: Sequence[str]) -> None:
        self.stack = stack
        self.calls: list[Call] = []
        self.plant = tanks.Plant()
        self.queries = queries
        self._feedback: list[Json] = []
        self._refusals: list[str] = []
        self._operator = Caller([replica.port for replica in stack.replicas], stack.token("operator"))
        system = {"simulator": "tanks", "state": self.plant.state, "lease_s": LEASE_S}
        for path, body in ((f"/catalogs/{catalog.stem}", catalog.read_bytes()), (f"/systems/{SYSTEM}", system)):
            if self._operator.insist("PUT", path, body) is None:
                raise RuntimeError(f"PUT {path} was refused")

    def agent(self, ports: Sequence[int] = ()) -> Caller:
        ports = ports or [replica.port for replica in self.stack.replicas]
        return Caller(ports, self.stack.token("agent"), self.calls.append)

    def route_and_report(self, agent: Caller, rng: random.Random) -> None:
        query = f"{rng.choice(self.queries)} #{rng.getrandbits(24)}"  # new to the cache of query vectors
        call, route = agent.once("POST", "/route", {"query": query})
        if not (call.served and route["selected"]):
            return
        outcome = "error" if rng.random() < FAILURE_RATE else "success"
        report = {"route_id": route["route_id"], "tool": route["selected"], "outcome": outcome}
        if agent.insist("POST", "/feedback", report):
            self._feedback.append(report)
        if rng.random() < RESEND_RATE:  # as after a reply that was lost on its way
            agent.insist("POST", "/feedback", report)

    def ask_and_act(self, agent: Caller, rng: random.Random, action_s: float = 0) -> None:
        arguments = {"tank": rng.choice(list(tanks.START)), "litres": rng.randint(-50, 70)}
        action = {"tool": "pump", "arguments": arguments}
        request = {"system": SYSTEM, "action": action, "request_id": rng.randbytes(12).hex()}
        decision = agent.insist("POST", "/admit", request)
        if decision and decision["admitted"]:
            self.plant.pump(**decision["applied"]["arguments"], seconds=action_s)
            for _ in range(1 + (rng.random() < RESEND_RATE)):
                agent.insist("POST", f"/decisions/{decision['decision_id']}/outcome", {"outcome": "executed"})
        elif decision and decision["verdict"] == "fail":
            self._refusals.append(decision["reason"])

    def audit(self) -> Audit:
        """Compare the store with the ledger. Every request was repeated until served, so the two must be equal."""
        reported = Counter((report["tool"], report["outcome"]) for report in self._feedback)
        stored: Counter[tuple[str, str]] = Counter()
        cursor = ""
        while cursor is not None:
            page = self._operator.insist("GET", f"/tools?limit=1000&cursor={cursor}")
            for tool in page["tools"]:
                stored[tool["id"], "success"] = tool["health"]["successes"]
                stored[tool["id"], "error"] = tool["health"]["failures"]
            cursor = page["next_cursor"]
        # In the counts, a lost report and a doubled one could cancel out. A stored one is known when it comes again.
        again = (self._operator.insist("POST", "/feedback", report) for report in self._feedback)
        forgotten = sum(reply is None or reply["applied"] for reply in again)

        system = self._operator.insist("GET", f"/systems/{SYSTEM}")
        pumped = system["state"]["pumped"] if system else 0
        return Audit(
            feedback=len(self._feedback),
            feedback_lost=max((reported - stored).total(), forgotten),
            feedback_doubled=(stored - reported).total(),
            admissions=self.plant.pumped,
            refusals=len(self._refusals),
            admissions_lost=max(self.plant.pumped - pumped, 0),
            admissions_doubled=max(pumped - self.plant.pumped, 0),
            unsafe=self.plant.unsafe,
            overlaps=self.plant.overlaps,
            snapshot_matches=bool(system)
            and (system["state"], system["pending"], system["stale"]) == (self.plant.state, None, False),
        )
