"""Running a flow with blocking I/O or with asyncio, and making a typed method of it."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import httpx

from turnout_client.blocks import Entered
from turnout_client.exchange import Channel, Flow

P = ParamSpec("P")
T = TypeVar("T")


class Driver:
    def __init__(self, http: httpx.Client, timeout_s: float, retries: int) -> None:
        self._http = http
        self._channel = Channel(http, timeout_s, retries)

    def close(self) -> None:
        self._http.close()

    def _run(self, flow: Flow[T]) -> T:
        try:
            need = next(flow)
            while True:
                try:
                    answer = self._http.send(need) if isinstance(need, httpx.Request) else time.sleep(need)  # type: ignore[func-returns-value]
                except Exception as error:
                    need = flow.throw(error)
                else:
                    need = flow.send(answer)
        except StopIteration as done:
            result: T = done.value
            return result


class AsyncDriver:
    def __init__(self, http: httpx.AsyncClient, timeout_s: float, retries: int) -> None:
        self._http = http
        self._channel = Channel(http, timeout_s, retries)
        self._reports: set[asyncio.Task[None]] = set()

    async def aclose(self) -> None:
        await asyncio.gather(*self._reports)
        await self._http.aclose()

    async def _run(self, flow: Flow[T]) -> T:
        try:
            need = next(flow)
            while True:
                try:
                    answer = await (self._http.send(need) if isinstance(need, httpx.Request) else asyncio.sleep(need))
                except Exception as error:
                    need = flow.throw(error)
                else:
                    need = flow.send(answer)
        except StopIteration as done:
            result: T = done.value
            return result

    async def _finish(self, flow: Flow[None]) -> None:
        """Run a report to its end even if the caller is cancelled meanwhile, so that no lease is left to run out."""
        await asyncio.shield(self._start(flow))

    def _start(self, flow: Flow[None]) -> asyncio.Task[None]:
        report = asyncio.create_task(self._run(flow))
        self._reports.add(report)
        report.add_done_callback(self._reports.discard)
        return report


class _Block(AbstractContextManager[T, None]):
    def __init__(self, driver: Driver, enter: Callable[[], Flow[Entered[T]]]) -> None:
        self._driver, self._enter = driver, enter

    def __enter__(self) -> T:
        self._entered = self._driver._run(self._enter())
        return self._entered.value

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._driver._run(self._entered.leave(error))


class _AsyncBlock(AbstractAsyncContextManager[T, None]):
    def __init__(self, driver: AsyncDriver, enter: Callable[[], Flow[Entered[T]]]) -> None:
        self._driver, self._enter = driver, enter

    async def __aenter__(self) -> T:
        self._entered = await self._driver._run(self._enter())
        return self._entered.value

    async def __aexit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        await self._driver._finish(self._entered.leave(error))


def method(flow: Callable[Concatenate[Channel, P], Flow[T]]) -> Callable[Concatenate[Driver, P], T]:
    @wraps(flow)
    def bound(self: Driver, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(flow(self._channel, *args, **kwargs))

    return bound


def async_method(
    flow: Callable[Concatenate[Channel, P], Flow[T]],
) -> Callable[Concatenate[AsyncDriver, P], Coroutine[Any, Any, T]]:
    @wraps(flow)
    async def bound(self: AsyncDriver, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(flow(self._channel, *args, **kwargs))

    return bound


def block(
    enter: Callable[Concatenate[Channel, P], Flow[Entered[T]]],
) -> Callable[Concatenate[Driver, P], AbstractContextManager[T, None]]:
    @wraps(enter)
    def bound(self: Driver, /, *args: P.args, **kwargs: P.kwargs) -> AbstractContextManager[T, None]:
        return _Block(self, lambda: enter(self._channel, *args, **kwargs))

    return bound


def async_block(
    enter: Callable[Concatenate[Channel, P], Flow[Entered[T]]],
) -> Callable[Concatenate[AsyncDriver, P], AbstractAsyncContextManager[T, None]]:
    @wraps(enter)
    def bound(self: AsyncDriver, /, *args: P.args, **kwargs: P.kwargs) -> AbstractAsyncContextManager[T, None]:
        return _AsyncBlock(self, lambda: enter(self._channel, *args, **kwargs))

    return bound
