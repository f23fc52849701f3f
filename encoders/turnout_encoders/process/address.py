"""Where an encoder listens: `unix:///path` or `tcp://host:port`."""

import asyncio
import os
import socket
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from turnout_base.process import is_loopback
from turnout_encoders.types import EncoderError


@dataclass(frozen=True, slots=True)
class Address:
    url: str
    path: str = ""
    host: str = ""
    port: int = 0

    @classmethod
    def parse(cls, url: str, token: str | None) -> "Address":
        if url.startswith("unix:///"):
            if not hasattr(socket, "AF_UNIX"):
                raise EncoderError(f"This system has no Unix sockets: use tcp://127.0.0.1:PORT in place of {url}.")
            return cls(url, path=url.removeprefix("unix://"))
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port
        except ValueError:
            host = port = None
        if not (host and port and parts.scheme == "tcp"):
            raise EncoderError(f"The encoder's address {url!r} is neither unix:///path nor tcp://host:port.")
        if not (token or is_loopback(host)):
            raise EncoderError(f"The encoder's address {url} is beyond loopback, so the link needs a token.")
        return cls(url, host=host, port=port)

    def bind(self) -> socket.socket:
        """Bind a socket without listening, so that it refuses connections until there is a model to answer them."""
        if self.path and hasattr(socket, "AF_UNIX"):
            listener = socket.socket(socket.AF_UNIX)
        else:
            listener = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET)
        try:
            if self.path:
                self._remove_stale_file(listener.family)
                listener.bind(self.path)
                Path(self.path).chmod(0o600)
            else:
                if os.name == "posix":  # on Windows this would let two processes have the port
                    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # accepted sockets inherit it
                listener.bind((self.host, self.port))
        except OSError as error:
            listener.close()
            raise EncoderError(f"The encoder can't listen on {self.url}: {error.strerror or error}.") from error
        return listener

    async def open(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if self.path and hasattr(asyncio, "open_unix_connection"):
            return await asyncio.open_unix_connection(self.path)
        return await asyncio.open_connection(self.host, self.port)

    def _remove_stale_file(self, family: int) -> None:
        with socket.socket(family) as caller:
            if Path(self.path).is_socket() and caller.connect_ex(self.path):
                Path(self.path).unlink()
