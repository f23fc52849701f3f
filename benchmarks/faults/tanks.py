"""The gated system: tanks whose levels agents change. Two fills that are each safe can overflow one together.

Its state counts the actions applied to it, so one that the gate lost or applied twice shows in the snapshot.
"""

import threading
import time

from turnout_gate.protocol.simulator import Action, Json, Simulator, exactly

CAPACITY = 100
START = {"north": 130, "middle": 90, "south": 60}


class Tanks(Simulator[Json]):
    """The gate's model."""

    actions = {  # noqa: RUF012
        "pump": exactly(tank={"enum": list(START)}, litres={"type": "integer"}),
        "settle": exactly(seconds={"type": "number", "minimum": 0, "maximum": 2}),  # keeps a request in flight
    }

    def load(self, state: Json) -> Json:
        return state

    def dump(self, model: Json) -> Json:
        return model

    def apply(self, fork: Json, action: Action) -> None:
        if action.tool == "settle":
            time.sleep(action.arguments["seconds"])
        else:
            fork["levels"][action.arguments["tank"]] += action.arguments["litres"]
            fork["pumped"] += 1

    def violations(self, model: Json) -> dict[str, float]:
        return {f"tank:{name}": abs(level - CAPACITY / 2) - CAPACITY / 2 for name, level in model["levels"].items()}


class Plant:
    """The live system, which the gate never sees. It judges each admitted action by what it really does."""

    def __init__(self) -> None:
        self._levels = dict(START)
        self._lock = threading.Lock()
        self._running = 0
        self.pumped = self.unsafe = self.overlaps = 0

    @property
    def state(self) -> Json:
        return {"levels": dict(self._levels), "pumped": self.pumped}

    def pump(self, tank: str, litres: int, seconds: float) -> None:
        with self._lock:
            before, after = self._levels[tank], self._levels[tank] + litres
            self.unsafe += after > max(before, CAPACITY) or after < min(before, 0)
            self.overlaps += self._running > 0
            self._levels[tank] = after
            self.pumped += 1
            self._running += 1
        time.sleep(seconds)
        with self._lock:
            self._running -= 1
