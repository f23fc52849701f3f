"""The stack's secrets, in one file that compose, kubectl and a shell can all read. Needs only Python itself."""

import os
import re
import secrets
from pathlib import Path

FILE = Path(__file__).parents[2] / "docker" / ".env"
ROLES = ("operator", "agent", "telemetry")
NAMES = (*(f"{role.upper()}_TOKEN" for role in ROLES), "ENCODER_TOKEN", "REDIS_PASSWORD", "GRAFANA_PASSWORD")
_LINE = re.compile(r"""^ *(?:export )?(\w+) *= *["']?([^\s"']+)""", re.MULTILINE)


def generate() -> dict[str, str]:
    return {name: secrets.token_hex(24) for name in NAMES}  # hex needs no escaping in a URL, JSON or a shell


def load(path: Path = FILE) -> dict[str, str]:
    """The file's secrets. It is created if absent, and never changed."""
    if not path.exists():
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.writelines(f"{name}={value}\n" for name, value in generate().items())
    found = dict(_LINE.findall(path.read_text(encoding="utf-8-sig")))
    if absent := [name for name in NAMES if name not in found]:
        raise SystemExit(f"{path} has no {', '.join(absent)}: add NAME=value lines, or delete it to get new secrets")
    return {name: found[name] for name in NAMES}


if __name__ == "__main__":
    load()
    print(f"The secrets are in {FILE}")
