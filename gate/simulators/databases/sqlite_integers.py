"""Take back a wide integer that a result gave as a string of digits.

Beside a column of a numeric type SQLite converts it by itself. Elsewhere, text never equals a number.
"""

import re
from collections.abc import Callable, Collection
from typing import Any

from gate.protocol.numbers import is_wide
from gate.simulators.databases.connection import Rows
from gate.simulators.databases.statement import quoted

AMBIGUOUS = (
    "a string of digits matches nothing as text, and would match as a number; "
    "write cast(? as integer), or cast(? as text), to say which is meant"
)
_IS_UNTYPED = "select 1 from pragma_table_xinfo(?) where name = ? and upper(type) in ('', 'ANY', 'BLOB')"


def spelt_integer(value: Any) -> int | None:
    """The wide integer of 64 bits that this string spells, if it does."""
    if not isinstance(value, str) or not re.fullmatch(r"-?[1-9][0-9]{15,18}", value):
        return None
    return number if is_wide(number := int(value)) and -(2**63) <= number < 2**63 else None


def as_stored(value: Any, columns: Collection[tuple[str, str]], ask: Callable[..., Rows]) -> Any:
    """The integer in place of its digits, if one of these columns has no type and holds that integer."""
    number = spelt_integer(value)
    for table, column in columns if number else ():
        holds = f"select 1 from {quoted(table)} where {quoted(column)} = ? limit 1"
        if ask(_IS_UNTYPED, table, column) and ask(holds, number):
            return number
    return value
