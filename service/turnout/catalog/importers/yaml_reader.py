"""YAML read as the JSON that it stands for, as OpenAPI prescribes: version 1.2, and every key a string.

PyYAML's own loaders read 1.1, where `NO` is false, `2024-01-01` a date and `12:30` the number 750. They also recurse
in C without a limit, and don't count what aliases expand to. So values are built here, from the parser's events.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from turnout.errors import Invalid, Problem, TooLarge
from turnout.limits import MAX_ALIAS_BYTES, MAX_DEPTH, mebibytes, too_deep
from turnout.schemas.values import brief, integer, portable

_WORDS: dict[str, Any] = {
    spelling: value
    for word, value in {"": None, "~": None, "null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(
    r"(?P<integer>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)|(?P<special>[-+]?\.(?i:inf|nan))"
    r"|(?P<real>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
)
_NODE_BYTES = 8  # counted for each value besides its text, so that empty ones aren't free


@dataclass(frozen=True, slots=True)
class _Anchor:
    value: Any
    size: int


def read_yaml(text: str) -> Iterator[tuple[int, Any]]:
    """Read each document that isn't empty, with the line that it starts on."""
    builder = _Builder(text)
    try:
        yield from builder.documents()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line, start = (mark.line + 1, mark.index) if mark else (builder.line, 0)
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and so may meet its own limit before ours
            raise Invalid(f"line {line}: {too_deep()}") from None
        near = brief(text[start : start + 20])
        raise Invalid(f"line {line} is neither JSON nor valid YAML: {error.problem}, near {near}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Invalid(f"line {line} is neither JSON nor valid YAML: {error.reason}") from None
    except Problem as problem:
        raise type(problem)(f"line {builder.line}: {problem}") from None


class _Builder:
    def __init__(self, text: str) -> None:
        self._events = yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        self._anchors: dict[str, _Anchor] = {}
        self._size = 0  # of all that has been read, with aliases expanded
        self._aliased = 0  # the part of it that aliases stand for
        self.line = 1

    def documents(self) -> Iterator[tuple[int, Any]]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                line = event.start_mark.line + 1 if event.start_mark else self.line
                if (value := self._value(event, 1)) is not None:
                    self.line = line
                    yield line, portable(value)

    def _value(self, event: Any, depth: int) -> Any:
        self.line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor))
        before = self._size
        self._size += _NODE_BYTES
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = _scalar(event)
        elif depth > MAX_DEPTH:
            raise too_deep()
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._children()]
        else:
            value = self._mapping(depth)
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(value, self._size - before)
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        members: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._children():
            key = self._value(event, depth + 1)
            if isinstance(key, dict | list):
                raise Invalid("a key must be text (put quotes around it if it has braces or brackets)")
            key = event.value if isinstance(event, yaml.ScalarEvent) else str(key)
            line = self.line
            value = self._value(next(self._events), depth + 1)
            if key == "<<":
                for base in value if isinstance(value, list) else [value]:
                    if not isinstance(base, dict):
                        raise Invalid("only mappings can be merged with <<")
                    for name, item in base.items():
                        merged.setdefault(name, item)
            elif key in members and portable(members[key]) != portable(value):
                self.line = line
                raise Invalid(f"the key {brief(key)} is given twice, with different values")
            else:
                members[key] = value
        return merged | members if merged else members

    def _alias(self, name: str) -> Any:
        if name not in self._anchors:
            raise Invalid(f"the alias {brief(name)} is undefined or inside its own anchor (use $ref for recursion)")
        anchor = self._anchors[name]
        self._size += anchor.size
        self._aliased += anchor.size
        if self._aliased > MAX_ALIAS_BYTES:
            raise TooLarge(f"YAML aliases expand to more than the limit of {mebibytes(MAX_ALIAS_BYTES)}")
        return anchor.value


def _scalar(event: yaml.ScalarEvent) -> Any:
    written: str = event.value
    if not (event.implicit[0] or (event.tag or "").endswith((":int", ":float", ":bool", ":null"))):
        return written
    number = _NUMBER.fullmatch(written)
    match number and number.lastgroup:
        case "integer":
            return integer(written)
        case "based":
            return int(written, 0)
        case "real":
            return float(written)
        case "special":
            return float(written.replace(".", ""))
    return _WORDS.get(written, written)
