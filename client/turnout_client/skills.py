"""Find and read the SKILL.md files in a folder. The server parses them, and reads its own folders with this too.

client/typescript/src/skills.ts follows the same rules.
"""

import ntpath
import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

MAX_FILE_BYTES = 2**20
MAX_FOLDERS = 100_000  # searched for skills
_SKILL_FILE = "skill.md"  # in any letter case
INSTALLED = ("node_modules", "site-packages")  # some packages bring skills, which nobody chose


class Unreadable(Exception):
    """A file of a skill can't or mustn't be read. The message is a clause that says why."""


class Found(NamedTuple):
    """A SKILL.md, or with `problem` a place that couldn't be searched."""

    path: str  # from the searched folder's own name on, with slashes: skills/pdf/SKILL.md
    file: Path
    problem: str = ""

    def read(self) -> dict[str, str]:
        """Read it as an item of a catalog's `skill_files`: its `path`, and its `text` or a `problem`."""
        if self.problem:
            return {"path": self.path, "problem": self.problem}
        try:
            content = read_file(within(self.file.parent, self.file.name))
            return {"path": self.path, "text": content.decode("utf-8-sig")}
        except Unreadable as reason:
            return {"path": self.path, "problem": str(reason)}
        except UnicodeDecodeError:
            return {"path": self.path, "problem": "it is not UTF-8: save it in that encoding"}


def find_skills(folder: Path) -> Iterator[Found]:
    """Find each SKILL.md at any depth, the shallowest first. Links to folders are followed, but not from a skill."""
    folder = Path(os.path.abspath(folder.expanduser()))  # noqa: PTH100  (resolving would lose a link's name)
    waiting = deque([(folder, False)])  # each with whether it lies in a skill
    seen: set[str] = set()

    def found(place: Path, problem: str = "") -> Found:
        return Found(place.relative_to(folder.parent).as_posix(), place, problem)

    while waiting:
        here, in_skill = waiting.popleft()
        if (real := os.path.realpath(here)) in seen:
            continue
        if len(seen) == MAX_FOLDERS:
            yield found(here, f"the search ends here, at the limit of {MAX_FOLDERS:,} folders")
            return
        seen.add(real)
        try:
            # A folder comes before a link to it, so that a skill keeps its own name.
            entries = sorted(os.scandir(here), key=lambda entry: (entry.is_symlink(), entry.name))
        except OSError as error:
            yield found(here, f"it can't be read ({error.strerror})")
            continue
        if name := next((entry.name for entry in entries if entry.name.lower() == _SKILL_FILE), None):
            yield found(here / name)
            in_skill = here != folder  # or a stray file at the top would hide every linked skill
        for entry in entries:
            place = here / entry.name
            if entry.name in INSTALLED or (in_skill and (entry.is_symlink() or entry.name.startswith("."))):
                continue
            if entry.name.startswith("."):  # a project keeps its skills in .claude/skills, or the like
                place /= "skills"
            elif entry.is_symlink() and not os.path.exists(place):  # noqa: PTH110  (Path's may raise)
                yield found(place, "it is a link that leads nowhere")
            # A link back up would bring in whatever lies beside the folder.
            if os.path.isdir(place) and not Path(real).is_relative_to(os.path.realpath(place)):  # noqa: PTH112
                waiting.append((place, in_skill))


def within(skill: Path, name: str) -> Path:
    """Resolve a path in a skill's folder. Refuses one that is hidden or leads outside, whether or not it exists."""
    written = PureWindowsPath(ntpath.normpath(name))  # takes both kinds of slash, and knows a drive
    if not (written.anchor or "\0" in name or _is_hidden(written.parts)):
        folder = Path(os.path.realpath(skill))
        real = Path(os.path.realpath(folder.joinpath(*written.parts)))
        # Past a loop of links `realpath` only tidies the text, and may leave a link in it.
        resolved = os.path.realpath(real) == str(real)
        if resolved and real.is_relative_to(folder) and not _is_hidden(real.relative_to(folder).parts):
            return real
    raise Unreadable("it is hidden, or leads outside the skill's folder")


def read_file(file: Path, most_bytes: int = MAX_FILE_BYTES) -> bytes:
    """Read a plain file of limited size. Opening anything else, such as a named pipe, could hang."""
    try:
        if not file.is_file():
            raise Unreadable("there is no such file")
        with file.open("rb") as opened:
            content = opened.read(most_bytes + 1)
    except OSError as error:
        raise Unreadable(f"it can't be read ({error.strerror})") from None
    if len(content) > most_bytes:
        raise Unreadable(f"it is over the limit of {most_bytes >> 20} MiB")
    return content


def _is_hidden(parts: tuple[str, ...]) -> bool:
    return any(part.startswith(".") for part in parts)
