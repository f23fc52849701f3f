"""Opens a link: the ends agree on a version, and each proves by HMAC that it has the token, without sending it."""

import hashlib
import hmac
import secrets
from asyncio import StreamReader, StreamWriter
from typing import Any, NamedTuple

from turnout_encoders.process import wire
from turnout_encoders.process.wire import BrokenLink, Kind
from turnout_encoders.types import EncoderError

TIMEOUT_S = 10
_MAX_FRAME = 8192  # bytes: all that a stranger can make either end hold


class About(NamedTuple):
    fingerprint: str  # the query encoder's
    runtime: str  # for the log


async def welcome(reader: StreamReader, writer: StreamWriter, token: str | None, about: About) -> None:
    """Do the encoder's half of the handshake. Raises EncoderError with what the caller should be told."""
    challenge = secrets.token_hex(16)
    writer.write(wire.pack(Kind.HELLO, value={"version": wire.VERSION, "challenge": challenge}))
    hello = await _hello(reader)
    challenges = f"{challenge} {hello.get('challenge')}"
    if not _proves(hello, _proof(token, "client", challenges)):
        raise EncoderError("The encoder refused the link: its token and this service's are not the same.")
    proof = _proof(token, "encoder", challenges)
    writer.write(wire.pack(Kind.HELLO, value={"version": wire.VERSION, "proof": proof, **about._asdict()}))


async def greet(reader: StreamReader, writer: StreamWriter, token: str | None) -> About:
    """Do the client's half of the handshake."""
    challenge = secrets.token_hex(16)
    challenges = f"{(await _hello(reader)).get('challenge')} {challenge}"
    proof = _proof(token, "client", challenges)
    writer.write(wire.pack(Kind.HELLO, value={"version": wire.VERSION, "challenge": challenge, "proof": proof}))
    hello = await _hello(reader)
    if not _proves(hello, _proof(token, "encoder", challenges)):
        raise EncoderError("The encoder didn't prove that it has this service's token.")
    return About(hello["fingerprint"], hello["runtime"])


async def _hello(reader: StreamReader) -> dict[str, Any]:
    match frame := await wire.read(reader, _MAX_FRAME):
        case wire.Frame(Kind.ERROR, _, [str(), str()]):
            raise wire.unpack_error(frame)
        case wire.Frame(Kind.HELLO, _, {"version": wire.VERSION}):
            return dict(frame.value)
        case wire.Frame(Kind.HELLO, _, {"version": int(theirs)}):
            raise EncoderError(
                f"The ends of the encoder link speak versions {wire.VERSION} and {theirs}: run one release on both."
            )
    raise BrokenLink("it doesn't speak the encoder's protocol")


def _proof(token: str | None, role: str, challenges: str) -> str:
    return hmac.new((token or "").encode(), f"{role} {challenges!a}".encode(), hashlib.sha256).hexdigest()


def _proves(hello: dict[str, Any], proof: str) -> bool:
    return hmac.compare_digest(ascii(hello.get("proof")), ascii(proof))
