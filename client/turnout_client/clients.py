"""The blocking client and the asyncio one."""

import os
from typing import Any, Self

import httpx

from turnout_client import blocks, operations
from turnout_client.drivers import AsyncDriver, Driver, async_block, async_method, block, method

_DEFAULT_URL = "http://127.0.0.1:8700"


def _http_options(url: str | None, token: str | None) -> dict[str, Any]:
    url = url or os.environ.get("TURNOUT_URL") or _DEFAULT_URL
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError(f"Turnout's URL must start with http:// or https://, as in {_DEFAULT_URL}")
    token = (os.environ.get("TURNOUT_TOKEN", "") if token is None else token).strip()
    if not (token.isascii() and token.isprintable()):  # httpx would say so too, but quote the token
        raise ValueError("the token has a character that an HTTP header can't carry")
    return {
        "base_url": url,
        "headers": {"Authorization": f"Bearer {token}"} if token else {},
        # A server may close a connection after 5 s idle. Closing first means that no request is sent into that.
        "limits": httpx.Limits(max_connections=100, keepalive_expiry=3.0),
    }


class Client(Driver):
    """Safe to share between threads. `url` and `token` default to `TURNOUT_URL` and `TURNOUT_TOKEN`.

    `timeout_s` covers a request and its `retries` together. `transport` is for a private CA, a socket or a test.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout_s: float = 10.0,
        retries: int = 2,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        super().__init__(httpx.Client(**_http_options(url, token), transport=transport), timeout_s, retries)

    route = method(operations.route)
    call = block(blocks.call)
    feedback = method(operations.feedback)
    gated = block(blocks.gated)
    admit = method(operations.admit)
    admit_batch = method(operations.admit_batch)
    end_lease = method(operations.end_lease)
    approvals = method(operations.approvals)
    answer = method(operations.answer)
    decision = method(operations.decision)
    wait_for_approval = method(operations.wait_for_approval)
    system = method(operations.system)
    put_state = method(operations.put_state)
    put_catalog = method(operations.put_catalog)
    tool = method(operations.tool)
    tools = method(operations.tools)
    me = method(operations.me)
    delete_catalog = method(operations.delete_catalog)
    report = method(operations.report)
    calls = method(operations.calls)
    put_notes = method(operations.put_notes)
    delete_notes = method(operations.delete_notes)
    notes = method(operations.notes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(AsyncDriver):
    """`Client` for asyncio: await its methods, and enter its blocks with `async with`."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout_s: float = 10.0,
        retries: int = 2,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        super().__init__(httpx.AsyncClient(**_http_options(url, token), transport=transport), timeout_s, retries)

    route = async_method(operations.route)
    call = async_block(blocks.call)
    feedback = async_method(operations.feedback)
    gated = async_block(blocks.gated)
    admit = async_method(operations.admit)
    admit_batch = async_method(operations.admit_batch)
    end_lease = async_method(operations.end_lease)
    approvals = async_method(operations.approvals)
    answer = async_method(operations.answer)
    decision = async_method(operations.decision)
    wait_for_approval = async_method(operations.wait_for_approval)
    system = async_method(operations.system)
    put_state = async_method(operations.put_state)
    put_catalog = async_method(operations.put_catalog)
    tool = async_method(operations.tool)
    tools = async_method(operations.tools)
    me = async_method(operations.me)
    delete_catalog = async_method(operations.delete_catalog)
    report = async_method(operations.report)
    calls = async_method(operations.calls)
    put_notes = async_method(operations.put_notes)
    delete_notes = async_method(operations.delete_notes)
    notes = async_method(operations.notes)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
