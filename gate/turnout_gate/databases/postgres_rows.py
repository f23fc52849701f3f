"""Have PostgreSQL refuse a row that is too large before it sends it, since libpq takes each row in whole."""

from turnout_gate.databases.results import MOST_ROW_BYTES
from turnout_gate.databases.statement import POSTGRESQL, tokens

TOO_LARGE = "turnout: too large"
# Plain SQL can't raise, so a row that is too large is made to fail a cast, whose error then quotes TOO_LARGE.
_CHECKED = f"""select * from (select * from {{}} offset 0) as turnout_row
    where case when pg_column_size(turnout_row) <= {MOST_ROW_BYTES} then true
        else ('{TOO_LARGE} ' || pg_column_size(turnout_row))::bool end"""
_QUERIES, _WRITES = {"select", "values", "table"}, {"insert", "update", "delete"}


def checked_query(text: str) -> str:
    return _CHECKED.format(f"(\n{text}\n) as given")


def checked_write(text: str) -> tuple[str, bool]:
    """Wrap a statement in the check of its rows. Also tell whether it returns one row for each row that it changes.

    A write can be a subquery only as a CTE at the top, so it joins the statement's own CTEs. One that returns no rows
    stays as it is.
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
    writes = words[main] in _WRITES and "returning" in words[main:]
    if not writes and words[main] not in _QUERIES:
        return text, False
    head, body = text[: outer[main].start], text[outer[main].start :]
    return f"{head}\n{',' if main else 'with'} turnout_given as (\n{body}\n) {_CHECKED.format('turnout_given')}", writes
