"""How the accepted definitions lie in the store: one record for each server, by its name and its entry."""

from dataclasses import dataclass, replace
from typing import Any

import orjson

from turnout.catalog.published import of_server
from turnout.catalog.tool import Tool
from turnout.gateway.definitions.comparing import Definitions, definition_of
from turnout.gateway.offers.secrets import Secrets
from turnout.gateway.providers.rest.integers import taking_digits
from turnout.gateway.providers.sizes import shown_schema
from turnout.gateway.servers import Server
from turnout_bandit.stores.contract import Store
from turnout_gate.live.records import digest


@dataclass(frozen=True, slots=True)
class Question:
    decision_id: str
    changes: Definitions  # those that the person is shown, and so all that their answer accepts


@dataclass(frozen=True, slots=True)
class AcceptanceRecord:
    accepted: Definitions
    question: Question | None = None  # the one that is open
    denied: Question | None = None


class AcceptanceStore:
    """Gateways that start a server in the same way share its record. Two servers under one name have one each."""

    def __init__(self, server: Server, secrets: Secrets) -> None:
        self._name = server.name
        entry = [list(server.command), dict(server.env), server.cwd, server.url, server.openapi, server.base_url]
        self._prefix = f"gateway:accepted:{digest(server.name)[:16]}:"
        self._key = self._prefix + digest(secrets.for_reply([*entry, dict(server.headers)]))[:16]

    async def read(self, store: Store) -> tuple[int, AcceptanceRecord | None]:
        [(version, value)] = await store.get([self._key])
        return version, _record(value) if value else None

    async def write(self, store: Store, version: int, record: AcceptanceRecord) -> bool:
        return await store.swap({self._key: version}, {self._key: orjson.dumps(record)}, durability="synced")

    async def precedents(self, store: Store) -> list[Definitions]:
        """What was accepted under this name with other entries, as before a version in its command was raised.

        Failing that, the tools in its published catalog, which is all that a store may have from before acceptance.
        """
        if keys := await store.keys(self._prefix):
            return [_record(value).accepted for _, value in await store.get(keys) if value]
        tools = await of_server(store, self._name)
        return [Definitions({tool.name: definition_of(_as_offered(tool)) for tool in tools})]


def _as_offered(published: Tool) -> Tool:
    """An earlier release published a REST operation without the strings of digits that the gateway takes for it."""
    if not published.http:
        return published
    return replace(published, input_schema=shown_schema(taking_digits(published.input_schema or {})))


def _record(value: bytes) -> AcceptanceRecord:
    fields = orjson.loads(value)
    return AcceptanceRecord(
        _definitions(fields["accepted"]), _question(fields["question"]), _question(fields["denied"])
    )


def _question(fields: dict[str, Any] | None) -> Question | None:
    return Question(fields["decision_id"], _definitions(fields["changes"])) if fields else None


def _definitions(fields: dict[str, Any]) -> Definitions:
    return Definitions(fields["tools"], fields["about"])
