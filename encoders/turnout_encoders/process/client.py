"""The client of an encoder process."""

import asyncio
import logging
import time
from collections.abc import Sequence

from turnout_encoders.languages.second import settled
from turnout_encoders.process import handshake, wire
from turnout_encoders.process.address import Address
from turnout_encoders.process.connection import EncoderConnection
from turnout_encoders.process.wire import Kind
from turnout_encoders.types import Document, EncoderError, EncoderUnavailable, Found, Progress, Query

log = logging.getLogger(__name__)

SEARCH_TIMEOUT_S = 30.0
_RETRY_S = 0.1
_UPLOAD_PAUSE_S = 0.001  # after each chunk of documents, so that routes keep most of the event loop


async def connect(address: str, token: str | None = None, patience_s: float = 300.0) -> "EncoderClient":
    """Wait for the encoder to load its model, giving up if nothing has listened at `address` for `patience_s`."""
    where = Address.parse(address, token)
    deadline, announced = time.monotonic() + patience_s, False
    while True:
        try:
            return EncoderClient(where, token, *await _open(where, token))
        except OSError as error:
            if time.monotonic() >= deadline:
                cause = "nothing listens there" if error.errno else str(error) or "it doesn't answer"
                raise EncoderUnavailable(f"The encoder at {address} can't be reached: {cause}.") from error
            if not announced:
                log.warning("Waiting for the encoder at %s", address)
                announced = True
        await asyncio.sleep(_RETRY_S)


async def _open(address: Address, token: str | None) -> tuple[EncoderConnection, handshake.About]:
    async with asyncio.timeout(handshake.TIMEOUT_S):
        reader, writer = await address.open()
        try:
            return EncoderConnection(reader, writer), await handshake.greet(reader, writer, token)
        except BaseException:
            writer.close()
            raise


class EncoderClient:
    """A `Retriever` that reconnects by itself. While the link is down, every call fails at once. Made by `connect`."""

    def __init__(self, address: Address, token: str | None, link: EncoderConnection, about: handshake.About) -> None:
        self._address, self._token, self._link, self._fingerprint = address, token, link, about.fingerprint
        log.info("The encoder runs on %s", about.runtime)
        self._task = asyncio.create_task(self._stay_connected())

    @property
    def fingerprint(self) -> str:
        return self._fingerprint

    @property
    def connected(self) -> bool:
        return self._link.open

    async def search(self, index: str, query: Query) -> Found:
        return await settled(lambda: self._search(index, query))

    async def _search(self, index: str, query: Query) -> Found:
        link = self._link
        try:
            with link.request() as (number, answer):
                link.send(wire.pack_search(number, index, query))
                async with asyncio.timeout(SEARCH_TIMEOUT_S):
                    return wire.unpack_found(await answer)
        except TimeoutError:
            raise EncoderUnavailable(f"The encoder gave no answer within {SEARCH_TIMEOUT_S:g} s.") from None

    async def load(self, index: str, documents: Sequence[Document], progress: Progress | None = None) -> None:
        link = self._link
        with link.request() as (number, answer):
            link.send(wire.pack(Kind.HOLDS, number, index))
            if (await answer).value:
                return
        with link.request(progress) as (number, answer):
            for chunk in wire.pack_documents(number, documents):
                if answer.done():
                    break
                link.send(chunk)
                await asyncio.sleep(_UPLOAD_PAUSE_S)
                while link.unsent:  # or searches would queue behind the catalog
                    await asyncio.sleep(_UPLOAD_PAUSE_S)
            link.send(wire.pack(Kind.LOAD, number, index))
            await answer

    async def close(self) -> None:
        self._task.cancel()
        self._link.close()
        await asyncio.wait([self._task])

    async def _stay_connected(self) -> None:
        while True:
            await self._link.run()
            log.warning("Lost the encoder at %s", self._address.url)
            self._link = await self._reopen()
            log.info("The encoder at %s is back", self._address.url)

    async def _reopen(self) -> EncoderConnection:
        reported = None
        while True:
            await asyncio.sleep(_RETRY_S)
            try:
                link, about = await _open(self._address, self._token)
                if about.fingerprint == self._fingerprint:
                    return link
                link.close()
                # Its vectors would be scored against, and then spoil, what was learned in the old space.
                raise EncoderError("The encoder came back with another model: restart this service to use it.")
            except OSError:
                pass
            except EncoderError as error:
                if str(error) != reported:
                    log.error("%s", reported := str(error))
                await asyncio.sleep(10 * _RETRY_S)
