"""Rewrite a rule's query where SQLite would otherwise measure it wrongly."""

import functools

from turnout_gate.databases.statement import SQLITE, tokens

_CLOCKS = {"current_timestamp": "datetime(?1)", "current_date": "date(?1)", "current_time": "time(?1)"}
_DATES = {"date", "time", "datetime", "julianday", "unixepoch", "strftime", "timediff"}


@functools.cache
def with_strict_names(query: str) -> str:
    """Quote names with backticks, so that a misspelt one is an error.

    SQLite reads a misspelt "name" as a string, and the rule would then never be broken.
    """
    for token in reversed(list(tokens(query, SQLITE))):
        if token.kind == "quoted" and query[token.start] == '"':
            query = f"{query[: token.start]}`{token.value.replace('`', '``')}`{query[token.end :]}"
    return query


@functools.cache
def with_one_time(query: str) -> tuple[str, bool]:
    """Put the parameter ?1 wherever the query reads the clock. Also tell whether it reads it anywhere.

    SQLite's clock runs on within a transaction. A rule such as "days overdue" would be worse after every statement.
    """
    changes, previous = [], ""
    inside = [""]  # for each open bracket, the word before it
    for token in tokens(query, SQLITE):
        if token.is_sign("("):
            inside.append(previous)
        elif token.is_sign(")") and len(inside) > 1:
            if inside.pop() in _DATES and previous == "(":  # as in date()
                changes.append((token.start, token.start, "?1"))
        elif token.is_word(*_CLOCKS):
            changes.append((token.start, token.end, _CLOCKS[token.value]))
        elif inside[-1] in _DATES and token.value.lower() == "'now'":
            changes.append((token.start, token.end, "?1"))
        previous = token.value
    for start, end, text in reversed(changes):
        query = f"{query[:start]} {text} {query[end:]}"
    return query, bool(changes)
