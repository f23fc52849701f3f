"""Wrap a statement so that PostgreSQL itself keeps it within two limits.

It refuses a row that is too large before it sends it, since libpq takes each row in whole. And it stops a write near
the limit on rows where the gate's trigger isn't there to do that.
"""

from typing import NamedTuple

from turnout_gate.databases.results import MOST_ROW_BYTES
from turnout_gate.databases.statement import POSTGRESQL, tokens

TOO_LARGE, TOO_MANY_ROWS = "turnout: too large", "turnout: too many rows"
# Plain SQL can't raise, so a row that is too large is made to fail a cast, whose error then quotes TOO_LARGE.
_CHECKED = f"""select * from (select * from {{}} offset 0) as turnout_row
    where case when pg_column_size(turnout_row) <= {MOST_ROW_BYTES} then true
        else ('{TOO_LARGE} ' || pg_column_size(turnout_row))::bool end"""
_GIVEN = "turnout.given"  # a setting that counts the rows; a window function would need their columns' names
_COUNTED = f"""turnout_given
    where case when set_config('{_GIVEN}', (current_setting('{_GIVEN}')::bigint + 1)::text, true)::bigint <= {{}}
        then true else ('{TOO_MANY_ROWS} ' || current_setting('{_GIVEN}'))::bool end"""
START_COUNT = f"set local {_GIVEN} = 0"
_QUERIES, _WRITES = {"select", "values", "table"}, {"insert", "update", "delete"}


def checked_query(text: str) -> str:
    return _CHECKED.format(f"(\n{text}\n) as given")


class Wrapped(NamedTuple):
    text: str
    returns_changes: bool = False  # it returns one row for each row that it changes
    is_silent: bool = False  # the statement itself returns nothing, so those rows aren't its result


def checked_write(text: str, most_rows: int | None) -> Wrapped:
    """Wrap a statement in the check of its rows' size, and with `most_rows`, of their number.

    A write can be a subquery only as a CTE at the top, so it joins the statement's own CTEs. One that needs neither
    check stays as it is.
    """
    outer, depth = [], 0
    for token in tokens(text, POSTGRESQL):
        depth += token.nesting
        if depth == 0 and token.kind != "text":
            outer.append(token)
    words = [token.value if token.kind != "quoted" else None for token in outer]
    main = 0  # the place of the main verb
    if words[0] == "with":  # its CTEs end at the first bracket that neither AS nor a comma follows
        ends = (at for at in range(1, len(words)) if words[at - 1] == ")" and words[at] not in ("as", ","))
        main = next(ends, 0)
    writes, returns = words[main] in _WRITES, words[main] in _QUERIES or "returning" in words[main:]
    counts = writes and most_rows is not None
    if not counts and not (returns and words[main] in _WRITES | _QUERIES):
        return Wrapped(text)
    head, body = text[: outer[main].start], text[outer[main].start :] + ("" if returns else "\nreturning 1")
    rows = _CHECKED.format(_COUNTED.format(most_rows) if counts else "turnout_given")
    return Wrapped(f"{head}\n{',' if main else 'with'} turnout_given as (\n{body}\n) {rows}", writes, not returns)
