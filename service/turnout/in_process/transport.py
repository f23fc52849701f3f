"""Carries a client's requests to the server's thread, and its answers back."""

import asyncio
from concurrent.futures import wait

import httpx

from turnout.in_process.thread import ServerThread


class ThreadTransport(httpx.BaseTransport, httpx.AsyncBaseTransport):
    """As over a network, a request whose caller stops waiting may still be served."""

    def __init__(self, server: ServerThread) -> None:
        self._server = server

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        answer = self._server.send(request)
        if not wait([answer], request.extensions["timeout"]["read"]).done:
            raise httpx.ReadTimeout("timed out", request=request)
        return answer.result()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if not self._server.ready.done():
            await asyncio.wrap_future(self._server.ready)
        answer = asyncio.wrap_future(self._server.send(request))
        await asyncio.wait([answer], timeout=request.extensions["timeout"]["read"])
        if not answer.done():
            raise httpx.ReadTimeout("timed out", request=request)
        return answer.result()
