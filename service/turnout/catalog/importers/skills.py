"""Agent Skills as tools. A SKILL.md is YAML front matter that describes the skill, and then its instructions."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from turnout.catalog.importers.entries import folded, identifier
from turnout.catalog.importers.yaml_reader import read_yaml
from turnout.catalog.tool import Tool
from turnout.errors import Invalid, Problem, TooLarge
from turnout.limits import MAX_BYTES, MAX_SKILL_BYTES, MAX_TOOLS, mebibytes
from turnout.schemas.values import mapping, portable, text

MAX_DESCRIPTION = 4_000  # characters. The format allows 1,024, which not every publisher keeps to.

LeftOut = Callable[[str], None]
"""Called with a sentence that names a file, and says why it is no skill."""

_OPENING = re.compile(r"(?:[\s\ufeff]+|<!--.*?-->)*+---+[ \t]*\n", re.DOTALL)  # a licence may stand before it
_CLOSING = re.compile(r"^(?:---+|\.\.\.)[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"""^["']?([\w-]+)["']?[ \t]*:(?!//)""", re.MULTILINE)
_BLOCK_STYLE = re.compile(r"\A[ \t]*[|>][-+\d]*[ \t]*\n")
_COMMENT = re.compile(r"^#.*|[ \t]#[ \t].*", re.MULTILINE)  # to YAML "post to #general" has one too
_PARAGRAPH = re.compile(r"^(?=.*\w)[ \t]*[^\s#].*(?:\n[ \t]*[^\s#].*)*", re.MULTILINE)


def read_skills(files: Iterable[Any], source: str, left_out: LeftOut) -> Iterator[tuple[str, Tool]]:
    """Read each skill, with its path. A file is `{"path", "text"}`, or `{"path", "problem"}` if it couldn't be read.

    A path only names the skill, and is never opened. Of several skills with one name, the first has the usual id, a
    mere copy is dropped, and any other has its path in its id.
    """
    source = identifier(source, "source")
    ids: set[str] = set()
    seen: set[tuple[str, str, str]] = set()
    size = 0
    for count, file in enumerate(map(mapping, files)):
        if count == MAX_TOOLS:
            raise TooLarge(f"there are more skills than the limit of {MAX_TOOLS:,}")
        path, content = text(file.get("path")), text(file.get("text"))
        if (size := size + len(content)) > MAX_BYTES:
            raise TooLarge(f"the skills are larger than the limit of {mebibytes(MAX_BYTES)}")
        try:
            if problem := text(file.get("problem")):
                raise Invalid(problem[:200])
            folders = path.split("/")[:-1]
            skill = _skill(identifier(folders[-1] if folders else "", "its folder's name"), source, content)
            if (whole := (skill.name, skill.description, skill.instructions)) in seen:
                continue
            skill = replace(skill, id=_free_id(source, folders, ids))
        except Problem as error:
            left_out(f"{path[:1000]!r} is left out: {error}")
        else:
            seen.add(whole)
            ids.add(skill.id)
            yield path, skill


def _free_id(source: str, folders: list[str], taken: set[str]) -> str:
    for parts in (folders[-1:], folders[1:], folders):
        if parts and (tool_id := "/".join([source, *parts])) not in taken:
            return identifier(tool_id, "its id")
    raise Invalid("another skill has the same path")


def _skill(name: str, source: str, content: str) -> Tool:
    if len(content) > MAX_SKILL_BYTES:
        raise Invalid(f"it is over the limit of {mebibytes(MAX_SKILL_BYTES)}")
    if "\0" in content or portable(name) != name:
        raise Invalid("it, or its folder's name, is not UTF-8 text")
    front_matter, body = _split(re.sub(r"\r\n?", "\n", content))
    fields = _fields(front_matter)
    if str(fields.get("disablemodelinvocation")).lower() in ("true", "yes"):
        raise Invalid("it sets disable-model-invocation, so only a person may choose it")
    description = " ".join(filter(None, (text(fields.get(key)).strip() for key in ("description", "whentouse"))))
    if not description and (paragraph := _PARAGRAPH.search(body)):
        description = " ".join(paragraph[0].split())
    if not description:
        raise Invalid("it has neither a description nor instructions")
    return Tool(
        id=f"{source}/{name}",
        name=name,
        source=source,
        description=description[:MAX_DESCRIPTION],
        read_only=True,
        kind="skill",
        instructions=body,
    )


def _split(content: str) -> tuple[str, str]:
    """Split a file into its front matter, which it may lack, and its body."""
    if not (opening := _OPENING.match(content)):
        return "", content.strip()
    if not (closing := _CLOSING.search(content, opening.end())):
        raise Invalid("its front matter has no closing line, ---")
    return content[opening.end() : closing.start()], content[closing.end() :].strip()


def _fields(front_matter: str) -> dict[str, Any]:
    """Read the front matter a key at a time, so that one that is no valid YAML spoils no other.

    Hosts accept `description: Use when: ...`, so publishers write it. Such a value is taken as plain text.
    """
    fields: dict[str, Any] = {}
    if not (keys := list(_KEY.finditer(front_matter))):  # it may be indented, or in braces
        return folded(mapping(_yaml(front_matter)))
    for key, end in zip(keys, [*(later.start() for later in keys[1:]), None], strict=True):
        [name] = folded({key[1]: ""})
        if name in ("description", "whentouse", "disablemodelinvocation") and name not in fields:
            fields[name] = _value(front_matter[key.end() : end].strip())
    return fields


def _yaml(written: str) -> Any:
    """Read YAML, or return None if it isn't valid."""
    try:
        return next((value for _, value in list(read_yaml(written))), None)
    except Problem:
        return None


def _value(written: str) -> str:
    """Read a quoted or a block value as YAML does, if it is valid. Any other is plain text."""
    if written.startswith(tuple("\"'|>")) and isinstance(value := mapping(_yaml(f"a: {written}")).get("a"), str):
        return value
    words = " ".join(_COMMENT.sub("", _BLOCK_STYLE.sub("", written)).split())
    is_quoted = len(words) > 1 and words[0] == words[-1] and words[0] in "\"'"
    return words[1:-1] if is_quoted else words
