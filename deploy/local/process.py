"""One of the stack's programs, which can be killed and started again."""

import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]
LOOPBACK = "127.0.0.1"
START_S = 280  # the first start downloads the model
STOP_S = 30


class StackError(Exception):
    pass


@dataclass
class Process:
    name: str
    port: int
    command: Sequence[object] = field(repr=False)
    environment: Mapping[str, str] = field(repr=False)
    log: Path
    probe: Callable[[], bool]  # may raise OSError
    child: subprocess.Popen[bytes] | None = None

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    @property
    def running(self) -> bool:
        return self.child is not None and self.child.poll() is None

    def start(self) -> None:
        try:
            socket.create_server((LOOPBACK, self.port)).close()  # or a stranger would answer the probe
            with self.log.open("ab") as log:
                command = [str(part) for part in self.command]
                self.child = subprocess.Popen(command, cwd=ROOT, env=self.environment, stdout=log, stderr=log)
        except OSError as error:
            raise StackError(f"{self.name} can't start on port {self.port}: {error.strerror}") from None

    def wait_ready(self) -> None:
        deadline = time.monotonic() + START_S
        while self.running and time.monotonic() < deadline:
            try:
                if self.probe():
                    return
            except OSError:
                pass
            time.sleep(0.1)
        tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-5:])
        raise StackError(f"{self.name} didn't get ready. {self.log} ends:\n{tail}")

    def stop(self, number: signal.Signals = signal.SIGTERM) -> int | None:
        """Its exit status. As under an orchestrator, it is killed if it takes too long."""
        if self.child is None:
            return None
        self.child.send_signal(number)
        try:
            return self.child.wait(STOP_S)
        except subprocess.TimeoutExpired:
            self.child.kill()
            return self.child.wait()
