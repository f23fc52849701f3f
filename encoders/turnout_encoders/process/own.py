"""An encoder process of one's own, restarted whenever it dies or freezes."""

import asyncio
import os
import secrets
import socket
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from turnout_base.children import Child, ChildError, Parent, Supervisor
from turnout_base.children.parent import exit_now
from turnout_encoders.config import EncoderConfig
from turnout_encoders.process.address import Address
from turnout_encoders.process.client import EncoderClient, connect
from turnout_encoders.process.server import serve
from turnout_encoders.types import EncoderError, ModelError

FROZEN_S = 30


@dataclass(frozen=True, slots=True)
class OwnEncoder:
    address: str
    token: str | None
    loaded: Future[None]

    async def connect(self) -> EncoderClient:
        """Wait for the model, however long its download takes. Raises the reason if it can't be loaded."""
        try:
            await asyncio.wrap_future(self.loaded)
        except ChildError as error:
            raise ModelError(f"The encoder process {error}, while loading the model.") from None
        return await connect(self.address, self.token)


@contextmanager
def own_encoder(config: EncoderConfig, token: str | None = None) -> Iterator[OwnEncoder]:
    """Start an encoder process without waiting for it. It is killed at the end: it holds nothing but caches."""
    with _private_address() as address:
        if address.startswith("tcp:"):  # which other users of this machine can reach
            token = token or secrets.token_hex(16)
        start = partial(Child, f"{__name__}:_serve", config, address, token, env={"MALLOC_ARENA_MAX": "2"})
        supervisor = Supervisor("encoder process", start, FROZEN_S)
        try:
            yield OwnEncoder(address, token, supervisor.ready)
        finally:
            supervisor.stop()
            supervisor.join()


@contextmanager
def _private_address() -> Iterator[str]:
    """Choose a Unix socket in a folder of our own, or a free port of loopback where there are no such sockets."""
    if hasattr(socket, "AF_UNIX"):
        fits = len(os.fsencode(tempfile.gettempdir())) < 70  # a socket's path may have only about 100 bytes
        with tempfile.TemporaryDirectory(prefix="turnout-", dir=None if fits else "/tmp") as folder:
            yield f"unix://{folder}/encoder"
    else:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        yield f"tcp://127.0.0.1:{port}"


def _serve(parent: Parent, config: EncoderConfig, address: str, token: str | None) -> None:
    """Run in the child."""

    def clean_up_and_exit() -> None:
        if path := Address.parse(address, token).path:
            with suppress(OSError):  # a parent that was killed has left these behind
                Path(path).unlink(missing_ok=True)
                Path(path).parent.rmdir()
        exit_now()

    parent.on_exit = clean_up_and_exit
    try:
        serve(config, address, token, heartbeat=partial(parent.send, None))
    except EncoderError as error:
        parent.send(ModelError(str(error)))
