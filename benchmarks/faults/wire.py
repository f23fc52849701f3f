"""HTTP calls to the replicas, each of them recorded. The standard library's client costs the least CPU."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from typing import Any

from deploy.local.process import LOOPBACK

HANG_S = 15  # a request with no answer by then counts as left hanging
GIVE_UP_S = 120
RETRY_S = 0.1


@dataclass(frozen=True, slots=True)
class Call:
    port: int
    path: str
    sent: float
    ended: float
    status: int | None  # None: the connection was refused or broken, or it hung
    served: bool  # a 200 that is neither a degraded route nor the gate's `fault`

    @property
    def hung(self) -> bool:
        return self.ended - self.sent >= HANG_S


class Caller:
    """One agent's connections. It takes the replicas in turn, as a load balancer would."""

    def __init__(self, ports: Sequence[int], token: str, record: Callable[[Call], None] = lambda call: None) -> None:
        self._connections = [HTTPConnection(LOOPBACK, port, timeout=HANG_S) for port in ports]
        self._headers = {"Authorization": f"Bearer {token}"}
        self._record = record

    def once(self, method: str, path: str, body: object = None) -> tuple[Call, Any]:
        connection = self._connections.pop(0)
        self._connections.append(connection)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        sent, status, reply = time.monotonic(), None, {}
        try:
            connection.request(method, path, data, self._headers)
            response = connection.getresponse()
            reply, status = json.loads(response.read()), response.status
        except (OSError, HTTPException):
            connection.close()
        served = status == 200 and not reply.get("degraded") and reply.get("code") != "fault"
        call = Call(connection.port, path, sent, time.monotonic(), status, served)
        self._record(call)
        return call, reply

    def insist(self, method: str, path: str, body: object = None) -> Any:
        """Send the same request until it is served. None if it is refused with a 4xx, which is final."""
        deadline = time.monotonic() + GIVE_UP_S
        while time.monotonic() < deadline:
            call, reply = self.once(method, path, body)
            if call.served:
                return reply
            if call.status and 400 <= call.status < 500:
                return None
            time.sleep(RETRY_S)
        raise TimeoutError(f"{method} {path} wasn't served in {GIVE_UP_S} s")

    def close(self) -> None:
        for connection in self._connections:
            connection.close()
