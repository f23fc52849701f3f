"""The changelog's command, run on programs that were written for 0.2."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.machine import PACKAGES, ROOT
from turnout_gate import Plugin

[COMMAND] = re.findall(r'```sh\n(python -c ".*?)```', (ROOT / "CHANGELOG.md").read_text("utf-8"), re.DOTALL)
SHELL = ["pwsh", "-NoProfile", "-Command"] if sys.platform == "win32" else ["sh", "-c"]

# Each prints True.
PROGRAMS = {
    "the_gates_page": """
from gate import Action, Checker, Plugin

grid = Plugin("anm6").build()
check = Checker(grid).check(grid.example_state, Action("set_generator", {"device": 2, "p": 18, "q": 0}))
print(check.verdict == "safe_progress")
""",
    "the_grpo_example": """
from gate import Action, Check, Checker, NoSolution, advantages
from gate.simulators.anm6 import Anm6
print(bool(Checker(Anm6()) and advantages([1.0, 2.0])))
""",
    "the_bandits_docstring": """
import asyncio
import bandit_store
from bandit_store import Bandit, Candidate, open_store

async def main():
    store = await bandit_store.open_store("sqlite:///:memory:")
    print(isinstance(Bandit(store, space="my-encoder"), bandit_store.Bandit))
    await store.close()
asyncio.run(main())
""",
    "a_variable_named_gate": """
import gate
from types import SimpleNamespace

class Folder(gate.InPlace): ...

def count(gate):
    return gate.errors + gate.simulator + gate.simulators.count
print(count(SimpleNamespace(errors=1, simulator=2, simulators=SimpleNamespace(count=3))) == 6)
""",
    "aliases_and_lists": """
import gate as g
import os, gate, encoders as e, bandit_store  # all at once
import gate.simulators.anm6 as grid; import gate.simulators.deep_copy
try: import encoders.training
except ImportError: raise
def later():
    import bandit_store as b
    return b
print(g is gate and e is encoders and later() is bandit_store and callable(encoders.training.train)
      and issubclass(grid.Anm6, g.Simulator) and gate.simulators.deep_copy.DeepCopy is g.DeepCopy)
""",
    "deleted_modules": """
import gate.errors
from gate.errors import InvalidAction
from gate.simulator import (
    Simulator,
)
from bandit_store.store import Contents, Record, Store, StoreError
print(gate.errors.InvalidAction is InvalidAction is gate.InvalidAction and Simulator is gate.Simulator)
""",
    "moved_databases": """
import gate
from gate.simulators.databases import Database
print(Database is gate.Database is gate.simulators.databases.Database)
""",
    "a_factory_in_python": """
from gate import Plugin, Simulator
print(isinstance(Plugin('gate.simulators.anm6:Anm6').build(), Simulator))
""",
    "written_on_windows": "\ufeffimport gate\r\n# Zürich\r\nimport encoders\r\nprint(bool(gate.Gate))\r\n",
}

UNRELATED = """
import gateway, gates.x, my.gate, other as gate
from email import encoders
from . import gate
from .gate import Gate
from my.gate.errors import Busy
from gate_keeper import bandit_store
# import gate
note = "a call from gate: 5", "gate:Open", "gate.py:Mine", gate.errors, bandit_store.store
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def read(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_bytes().decode()
        for file in folder.rglob("*.*")
        if file.is_file()
    }


def upgrade(folder):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run([*SHELL, COMMAND], cwd=folder, env=env, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    write(folder, {f"{name}.py": code for name, code in PROGRAMS.items()})
    upgrade(folder)
    return folder


@pytest.mark.parametrize("name", PROGRAMS)
def test_an_upgraded_program_runs(upgraded, name):
    env = os.environ | {"PYTHONPATH": os.pathsep.join(str(package.parent) for package in PACKAGES)}
    done = subprocess.run([sys.executable, f"{name}.py"], cwd=upgraded, env=env, capture_output=True, text=True)
    assert done.stdout == "True\n", done.stderr


def test_a_second_run_changes_nothing_and_line_ends_are_kept(upgraded):
    before = read(upgraded)
    assert (upgrade(upgraded), read(upgraded)) == ("", before)
    assert before["written_on_windows.py"].startswith("\ufeffimport turnout_gate as gate\r\n# Zürich\r\n")


def test_configs_manifests_and_notebooks(tmp_path):
    probe = 'command: [python, -m, encoders.process.check, "tcp://127.0.0.1:8701"]'
    factories = ["gate.simulators.anm6:Anm6", "gate.simulators.databases:Database", "gate:Database"]
    cells = json.dumps({"source": ["import gate\n", "from gate import Action"]}, indent=1)
    write(
        tmp_path, {"turnout.toml": f"factories = {json.dumps(factories)}", "k8s/encoder.yaml": probe, "a.ipynb": cells}
    )
    upgrade(tmp_path)
    files = read(tmp_path)
    grid, *databases = tomllib.loads(files["turnout.toml"])["factories"]
    assert Plugin(grid).build().example_state
    assert databases == ["turnout_gate.databases:Database", "turnout_gate:Database"]
    assert files["k8s/encoder.yaml"] == probe.replace("encoders.", "turnout_encoders.")
    assert json.loads(files["a.ipynb"])["source"] == [
        "import turnout_gate as gate\n",
        "from turnout_gate import Action",
    ]


def test_what_is_not_ours_stays(tmp_path):
    files = {"app.py": UNRELATED, "store.db": "import gate", ".tox/a.py": "import gate"}
    files["env/lib/site-packages/a.py"] = "import gate"
    write(tmp_path, files)
    assert (upgrade(tmp_path), read(tmp_path)) == ("", files)


@pytest.mark.parametrize("own", ["gate.py", "app/gate.py", "gate/__init__.py", "src/gate.py"])
def test_a_users_own_gate_is_left_and_named(tmp_path, own):
    write(tmp_path, {own: "", "app/main.py": "from gate import mine\nfrom encoders import EncoderConfig"})
    assert "main.py: left alone, since you have your own gate" in upgrade(tmp_path)
    assert read(tmp_path)["app/main.py"] == "from gate import mine\nfrom turnout_encoders import EncoderConfig"


def test_a_gate_inside_the_users_package_hides_nothing(tmp_path):
    write(tmp_path, {"app/__init__.py": "", "app/gate.py": "from gate import Gate"})
    upgrade(tmp_path)
    assert read(tmp_path)["app/gate.py"] == "from turnout_gate import Gate"


def test_no_shell_expands_anything_in_the_command():
    code = COMMAND.strip().removeprefix('python -c "').removesuffix('"')
    assert re.findall(r'["$`!]|\\[\\\n]', code) == []
