"""A health check: `python -m turnout_encoders.process.check ADDRESS`, with any token in TURNOUT_ENCODER_TOKEN."""

import asyncio
import os
import sys
import time
from contextlib import suppress

from turnout_encoders.process.client import connect
from turnout_encoders.types import EncoderError, Overloaded, Query, UnknownIndex


async def check(address: str, token: str | None = None) -> None:
    """Raise EncoderError unless the encoder accepts the token and encodes a new text. A full queue is healthy."""
    client = await connect(address, token, patience_s=0)
    try:
        with suppress(UnknownIndex, Overloaded):
            await client.search("", Query(str(time.time_ns())))
    finally:
        await client.close()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        asyncio.run(check(sys.argv[1], os.environ.get("TURNOUT_ENCODER_TOKEN")))
    except EncoderError as error:
        sys.exit(str(error))
