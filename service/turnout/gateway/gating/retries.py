"""Request ids for writes that came without one, so that a call which lost its answer isn't committed again.

An id is open from before its write is tried until the gate's answer is on its way to the agent. It stays open if the
call is cancelled, the gateway dies, or the commit is in doubt. The same write by the same owner then takes that id.
"""

import logging
import secrets
from collections.abc import Awaitable, Callable

import orjson

from turnout_bandit import StoreError
from turnout_bandit.stores.contract import Store, too_busy
from turnout_base.attempts import Attempts
from turnout_gate import Action, Decision
from turnout_gate.live.journal import KEEP_S, UNSETTLED
from turnout_gate.live.records import action_digest, digest

log = logging.getLogger(__name__)


class OpenRequests:
    def __init__(self) -> None:
        self._running: set[str] = set()  # their callers still listen, so an equal write beside them is no retry

    async def send(
        self, store: Store, system: str, action: Action, owner: str, send: Callable[[str], Awaitable[Decision]]
    ) -> Decision:
        key = f"gateway:open:{digest([system, action_digest(action), owner])}"
        request_id = await self._take(store, key)
        try:
            decision = await send(request_id)
            if decision.code == "repeated" or decision.code not in (*UNSETTLED, "in_doubt"):
                await _close(store, key, request_id)
            return decision
        finally:
            self._running.discard(request_id)

    async def _take(self, store: Store, key: str) -> str:
        async for _ in Attempts(too_busy):
            version, ids = await _read(store, key)
            request_id = next((id for id in ids if id not in self._running), None) or secrets.token_hex(16)
            self._running.add(request_id)
            taken = False
            try:
                # Also for an id that is there: it may have been closed since it was read.
                if taken := await _write(store, key, version, list(dict.fromkeys([*ids, request_id]))):
                    break
            finally:
                if not taken:
                    self._running.discard(request_id)
        return request_id


async def _close(store: Store, key: str, request_id: str) -> None:
    try:
        async for _ in Attempts(too_busy):
            version, ids = await _read(store, key)
            if await _write(store, key, version, [id for id in ids if id != request_id]):
                return
    except StoreError as error:
        log.warning("The next write like this one will be taken for its retry: %s", error)


async def _read(store: Store, key: str) -> tuple[int, list[str]]:
    [(version, value)] = await store.get([key])
    return version, orjson.loads(value or b"[]")


async def _write(store: Store, key: str, version: int, ids: list[str]) -> bool:
    return await store.swap({key: version}, {key: orjson.dumps(ids) if ids else None}, ttl_s={key: KEEP_S})
