"""Rules about a change: a condition over each changed row's `old` and `new`, and what to do where it holds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from turnout_gate.databases.statement import Statement, tokens
from turnout_gate.protocol.errors import InvalidAction, InvalidState

# The query that judges a row has these two flags beside `old` and `new`.
HAS_OLD, HAS_NEW = "turnout_has_old", "turnout_has_new"
_IS_NULL = {("is", "null"): True, ("isnull",): True, ("is", "not", "null"): False, ("notnull",): False}


@dataclass(frozen=True)
class ChangeRule:
    table: str
    when: str  # SQL over `old`, which is null in an insert, and `new`, which is null in a delete
    then: Literal["refuse", "ask", "allow"]


def checked_rule(name: str, given: ChangeRule | Mapping[str, str], dialect: re.Pattern[str]) -> ChangeRule:
    """Check what can be checked without the database, and raise InvalidState if it is wrong."""
    fields: Mapping[str, Any] = vars(given) if isinstance(given, ChangeRule) else given
    try:
        if set(fields) != {"table", "when", "then"} or not all(isinstance(each, str) for each in fields.values()):
            raise InvalidAction("it needs a `table`, a `when` and a `then`, as strings, and nothing else")
        if fields["then"] not in ("refuse", "ask", "allow"):
            raise InvalidAction("its `then` must be refuse, ask or allow")
        when = fields["when"].strip().rstrip(";")
        if not Statement(f"select {when}", (), dialect).is_query or not when:
            raise InvalidAction("its `when` must be a condition that changes and locks nothing")
    except InvalidAction as error:
        raise wrong_rule(name, error) from None
    return ChangeRule(fields["table"], when, fields["then"])


def wrong_rule(name: str, error: Exception) -> InvalidState:
    return InvalidState(f"the rule {name}, about changes, is wrong: {error}")


def no_table(rule: ChangeRule) -> InvalidAction:
    return InvalidAction(f"there is no table {rule.table} (a view or a partition won't do)")


def condition(when: str, dialect: re.Pattern[str]) -> str:
    """Put a rule's condition in brackets, with `old is null` and the like asking whether there is such a row.

    SQLite has no value for a whole row. In PostgreSQL, `old is not null` is false for a row with any null in it.
    """
    found = list(tokens(when, dialect))
    for at in reversed(range(len(found))):
        if not found[at].is_word("old", "new") or (at and found[at - 1].is_sign(".")):
            continue
        for words, is_null in _IS_NULL.items():
            test = found[at + 1 : at + 1 + len(words)]
            if tuple(token.value for token in test if token.kind == "word") == words:
                flag = HAS_OLD if found[at].value == "old" else HAS_NEW
                when = f"{when[: found[at].start]}({'not ' if is_null else ''}{flag}){when[test[-1].end :]}"
    return f"(\n{when}\n)"
