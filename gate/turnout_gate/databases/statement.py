"""Split an agent's statement into tokens, as its engine would. Nothing here parses SQL: the engine does that."""

import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from turnout_gate.protocol.errors import InvalidAction

_LETTER = r"A-Za-z_\x80-\U0010ffff"
_WORD = rf"(?P<word>[{_LETTER}][{_LETTER}0-9$]*+)"
_REST = r"(?P<mark>\$\d+|%s\b|\?\d*) | \d+\.?\d*(?:[eE][-+]?\d+)? | %% | ."
_CONTINUED = r"'(?:[ \t\f\v]|--[^\n\r]*+)*+[\n\r](?:\s|--[^\n\r]*+[\n\r])*+'"  # a string goes on, on a later line
_FLAGS = re.VERBOSE | re.DOTALL | re.ASCII
POSTGRESQL = re.compile(
    rf"""(?P<space>\s+|--[^\n\r]*+) | (?P<nested>/\*) | (?P<escaped>[uU]&")
    | (?P<text>[eE]'(?:[^'\\]|\\.|''|{_CONTINUED})*+'? | '(?:[^']|'')*+'?
        | (?P<tag>\$(?:[{_LETTER}][{_LETTER}0-9]*+)?\$).*?(?:(?P=tag)|\Z))
    | (?P<quoted>"(?:[^"]|"")*+"?) | {_WORD} | {_REST}""",
    _FLAGS,
)
SQLITE = re.compile(
    rf"""(?P<space>\s+|--[^\n]*+|/\*.*?(?:\*/|\Z)) | (?P<text>'(?:[^']|'')*+'?)
    | (?P<quoted>"(?:[^"]|"")*+"? | `(?:[^`]|``)*+`? | \[[^\]]*+\]?) | {_WORD} | {_REST}""",
    _FLAGS,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_READS, _WRITES = {"select", "with", "values", "table", "("}, {"insert", "update", "delete", "merge", "replace"}
_CHANGES = _WRITES - {"replace"} | {"into"}  # `replace` is also a function, and REPLACE has an INTO
_ALLOWED = _READS | _WRITES | {"explain", "show", "pragma"}
_SEVERAL = (
    'list them in the action\'s `statements`, as [{"statement": ..., "parameters": [...]}, ...], '
    "with no BEGIN or COMMIT: they are committed together or not at all"
)
_WHY_NOT = {
    "begin start commit end rollback abort savepoint release": (
        f"the gate begins and ends the transaction itself. To run several statements in one, {_SEVERAL}"
    ),
    "create alter drop grant revoke comment": "the gate doesn't change a database's definitions",
    "truncate": "the rows that it removes can't be counted, so use DELETE",
    "do call prepare execute copy": "the gate can't see what it would do",
}


class SqlToken(NamedTuple):
    kind: str | None  # word, quoted (a name), text (a string) or mark (a placeholder); None for signs and numbers
    value: str  # a word in lower case; a quoted name without its quotes
    start: int
    end: int

    def is_word(self, *words: str) -> bool:
        return self.kind == "word" and self.value in words

    def is_sign(self, *signs: str) -> bool:
        return self.kind is None and self.value in signs

    @property
    def nesting(self) -> int:
        """By how much it changes the depth of brackets."""
        return {"(": 1, ")": -1}.get(self.value, 0) if self.kind is None else 0


class Write(NamedTuple):
    """An INSERT, UPDATE, DELETE or the like in a statement's text."""

    verb: str
    table: str  # without its schema
    only_inserts: bool


def tokens(text: str, dialect: re.Pattern[str]) -> Iterator[SqlToken]:
    position = 0
    while found := dialect.match(text, position):
        kind, value, position = found.lastgroup, found.group(), found.end()
        if kind == "nested":
            position = _comment_end(text, position)
        elif kind == "escaped":
            raise InvalidAction('write names without U&"..." escapes')
        elif kind == "word":
            yield SqlToken(kind, value.translate(_ASCII_LOWER), found.start(), position)
        elif kind == "quoted":
            quote = value[0]
            yield SqlToken(kind, value[1:-1].replace(quote + quote, quote), found.start(), position)
        elif kind != "space":
            yield SqlToken(kind, value, found.start(), position)


def looks_like_a_read(text: str, dialect: re.Pattern[str]) -> bool:
    """Guess from its verb whether a statement only reads. If it does write, the engine stops it."""
    words = (token.value for token in tokens(text.removeprefix("\ufeff"), dialect) if token.kind in ("word", None))
    verb = next(words, None)
    return not _CHANGES.intersection(words) if verb == "with" else verb in _ALLOWED - _WRITES


def _comment_end(text: str, position: int) -> int:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(text, position):
        depth += 1 if edge.group() == "/*" else -1
        if not depth:
            return edge.end()
    return len(text)


def _check_explained(text: Sequence[SqlToken]) -> None:
    """Refuse EXPLAIN of what makes a table. With ANALYZE, PostgreSQL runs that even in a read-only transaction."""
    for before, token in pairwise(text):
        is_select_into = token.is_word("into") and not before.is_word(*_WRITES, "ignore", "abort", "fail", "rollback")
        is_other_verb = before.is_word("refresh", "execute", "declare") and token.kind in ("word", "quoted")
        if token.is_word("create") or is_select_into or is_other_verb:
            raise InvalidAction("it would create, alter or truncate something, and the gate only changes rows")


def _writes_in(text: Sequence[SqlToken]) -> list[Write]:
    """Find a statement's own write, and those of its CTEs."""
    writes: list[Write] = []
    for at, token in enumerate(text):
        before = text[at - 1] if at else None
        if writes and before and before.is_word("do") and token.is_word("update"):
            writes[-1] = writes[-1]._replace(only_inserts=False)
        begins = before is None or before.is_sign("(", ")") or before.is_word("analyze", "verbose")
        if not (begins and token.is_word(*_WRITES)):
            continue
        rest = list(text[at + 1 : at + 12])
        if rest and rest[0].is_word("or"):  # as in UPDATE OR REPLACE
            rest = rest[2:]
        if not rest or not (token.value == "update" or rest[0].is_word("into", "from")):
            continue
        while len(rest) > 1 and (
            rest[0].is_word("into", "from", "only") or rest[0].is_sign("(", ".") or rest[1].is_sign(".")
        ):
            del rest[0]
        if rest[0].kind:
            writes.append(Write(token.value, rest[0].value, token.value == "insert"))
    return writes


class Statement:
    """One statement, with its placeholders as the engine wants them. Raises InvalidAction if it can't be tried."""

    def __init__(self, text: str, parameters: Sequence[Any], dialect: re.Pattern[str]) -> None:
        if re.search("[\0\ud800-\udfff]", text):
            raise InvalidAction("the statement holds a NUL or half a character")
        text = text.removeprefix("\ufeff")
        found = list(tokens(text + "\n;", dialect))  # an open quote or comment swallows the added semicolon
        if not found or not found.pop().is_sign(";"):
            raise InvalidAction("a quote or a comment is never closed")
        while found and found[-1].is_sign(";"):
            text = text[: found.pop().start]
        if not found:
            raise InvalidAction("the statement is empty")
        self.tokens, self.parameters = found, list(parameters)
        self.words = {token.value for token in found if token.kind == "word"}
        self.verb = found[0].value
        if self.verb not in _ALLOWED:
            why = next((why for verbs, why in _WHY_NOT.items() if self.verb in verbs.split()), None)
            why = why or "only SELECT, INSERT, UPDATE, DELETE and the like can be tried and undone"
            raise InvalidAction(f"{self.verb[:40].upper()} is refused: {why}")
        if self.verb == "explain":
            _check_explained(found)
        if any(token.is_sign(";") for token in found):
            raise InvalidAction(f"this text holds several statements; {_SEVERAL}")
        depths = list(accumulate(token.nesting for token in found))
        if min(depths) < 0 or depths[-1]:
            raise InvalidAction("its brackets don't match")
        self.writes = _writes_in(found)
        changed = [write.table for write in self.writes if not write.only_inserts]
        if twice := next((table for table, times in Counter(changed).items() if times > 1), None):
            raise InvalidAction(
                f"it changes {twice[:100]} twice, and one of two changes to a row would be dropped without a word. "
                f"Write a statement for each, and {_SEVERAL}"
            )
        self.text = self._numbered(text, "$" if dialect is POSTGRESQL else "?")

    @property
    def is_query(self) -> bool:
        """Whether nothing in its own text writes."""
        return self.verb in _READS and not self.words & _CHANGES

    def _numbered(self, text: str, sign: str) -> str:
        """Rewrite the placeholders as `$1, $2` or `?1, ?2`, by `sign`.

        Agents write `$1`, `%s` or `?`. The last two are also operators, so only one style counts: the first of these
        three that the statement has.
        """
        marks = [token for token in self.tokens if token.kind == "mark"]
        style = next((each for each in "$%?" if any(mark.value[0] == each for mark in marks)), None)
        if not self.parameters and style != "$":
            return text
        parts, position, highest = [], 0, 0
        for token in self.tokens:
            if token.kind == "mark" and token.value[0] == style:
                number = int(token.value[1:9]) if token.value[1:].isdigit() else highest + 1
                highest, spelt = max(highest, number), f" {sign}{number} "
            elif style == "%" and "%%" in token.value:  # whoever writes %s doubles each other %, in quotes too
                spelt = text[token.start : token.end].replace("%%", "%")
            else:
                continue
            parts += [text[position : token.start], spelt]
            position = token.end
        if highest != len(self.parameters):
            raise InvalidAction(
                f"the statement takes {highest} parameters, and {len(self.parameters)} were given; "
                "mark each with ?, $1 or %s, outside quotes"
            )
        return "".join(parts) + text[position:]


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
