"""Installing a distribution as a user would, with its dependencies borrowed from this environment."""

import os
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.machine import ROOT

# Git for Windows checks text out with CRLF, unless the repository says otherwise.
GIT_ON_WINDOWS = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.autocrlf", "GIT_CONFIG_VALUE_0": "true"}


def needed(requirements, extras=()):
    """Every distribution that installing these brings."""
    for requirement in map(Requirement, requirements or ()):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield canonicalize_name(requirement.name)
            yield from needed(metadata.requires(requirement.name), requirement.extras)


def borrow(requirements, site):
    """Link into `site` what pip would install for these, and nothing else. Returns its size in bytes."""
    size = 0
    for distribution in map(metadata.distribution, set(needed(requirements))):
        for file in distribution.files:
            if file.parts[0] != ".." and file.suffix != ".pyc":
                size += file.size or 0
                if not (top := site / file.parts[0]).exists():
                    top.symlink_to(distribution.locate_file(file.parts[0]))
    return size


def git(folder, *words):
    return subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True, encoding="utf-8").stdout


def repository(folder):
    """A git repository of the working tree as it is now."""
    for name in git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if name and not name.startswith("tests/") and (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "--quiet", "--message", "Test")
    return folder


def wheel(source, folder):
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--wheel-dir", folder, source], check=True)
    [built] = folder.glob("*.whl")
    return built


class Environment:
    """A new virtual environment, which holds `target` and what it asks for, and nothing else."""

    def __init__(self, folder, target):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
        self.site, self.scripts = Path(paths["purelib"]), Path(paths["scripts"])
        self.python = shutil.which("python", path=self.scripts)

        builder = folder / "builder"
        builder.mkdir()
        borrow(["setuptools"], builder)
        pip = [sys.executable, "-m", "pip", "--python", self.python, "install", "--quiet", "--no-compile", "--no-deps"]
        env = os.environ | {"PYTHONPATH": str(builder)} | GIT_ON_WINDOWS
        subprocess.run([*pip, "--no-build-isolation", target], env=env, check=True)

        [self.distribution] = metadata.distributions(path=[str(self.site)])
        self.size = sum(file.size or 0 for file in self.distribution.files)
        self.size += borrow(self.distribution.requires, self.site)
