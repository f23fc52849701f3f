"""The supervised encoder's entry point. Its arguments: the config, the listening socket and the lifeline."""

import json
import os
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

from turnout_encoders.config import EncoderConfig
from turnout_encoders.process.server import run
from turnout_encoders.process.supervisor import PULSE
from turnout_encoders.types import EncoderError


def main() -> None:
    config = EncoderConfig(**json.loads(sys.argv[1]))
    listener, lifeline = (socket.socket(fileno=int(number)) for number in sys.argv[2:])

    path = Path(listener.getsockname())

    def end_with_parent() -> None:
        with suppress(OSError):
            lifeline.recv(1)
        with suppress(OSError):  # a parent that was killed has left these behind
            path.unlink()
            path.parent.rmdir()
        os._exit(0)

    def pulse() -> None:
        with suppress(OSError):  # the parent has gone, or is suspended and reads nothing
            lifeline.send(PULSE, socket.MSG_DONTWAIT)

    threading.Thread(target=end_with_parent, name="lifeline", daemon=True).start()
    try:
        run(config, listener, None, pulse)
    except EncoderError as error:
        lifeline.sendall(str(error).encode(errors="replace"))
        sys.exit(1)


if __name__ == "__main__":
    main()
