"""The peers' own searches, run in an environment of their own so that their dependencies stay out of ours."""

import json
import shutil
import subprocess
import sys
import venv
from collections.abc import Sequence
from pathlib import Path

from turnout.catalog.tool import Tool
from turnout_encoders.models import BASE_MODEL, resolve

REQUIREMENTS = ("fastmcp==4.2.10", "ratel-ai==0.12.0")


class Peers:
    def __init__(self, folder: Path) -> None:
        self.python, self._model = folder / "bin" / "python", folder / "model"
        installed = folder / "installed"
        if not installed.is_file() or installed.read_text().split() != list(REQUIREMENTS):
            print(f"Installing {' and '.join(REQUIREMENTS)} in {folder}", file=sys.stderr)
            venv.create(folder, with_pip=True, clear=True)
            subprocess.run([self.python, "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True)
            installed.write_text("\n".join(REQUIREMENTS))

    def model(self) -> Path:
        """The public model, without its padding to 128 tokens. Ratel then gives the same scores, six times as fast."""
        shutil.copytree(resolve(BASE_MODEL)[0].folder, self._model, dirs_exist_ok=True)
        tokenizer = self._model / "tokenizer.json"
        tokenizer.write_text(json.dumps(json.loads(tokenizer.read_bytes()) | {"padding": None}))
        return self._model.resolve()

    def rank(self, peer: str, tools: Sequence[Tool], queries: Sequence[str], model: Path | None) -> list[list[str]]:
        job = {
            "tools": [
                {"id": t.id, "name": t.name, "description": t.description, "input_schema": t.input_schema or {}}
                for t in tools
            ],
            "queries": queries,
            "model": model and str(model),
        }
        command = [self.python, "-I", Path(__file__).with_name("peer_search.py"), peer]
        return json.loads(subprocess.check_output(command, input=json.dumps(job), text=True))
