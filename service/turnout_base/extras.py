"""What to tell a user whose work needs one of Turnout's extras."""

import sys
from importlib.util import find_spec


def missing_extra(work: str, module: str, extra: str) -> str | None:
    """Say in one sentence how to install `module`, which `work` needs. Returns None if it is installed.

    The second command names the package and this interpreter, so it works from any folder and needs no clone.
    """
    if find_spec(module):
        return None
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    install = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    package = module.replace("_", "-")
    return f'{work} needs an extra: run pip install ".[{extra}]" in a clone of Turnout, or {install} {package}'
