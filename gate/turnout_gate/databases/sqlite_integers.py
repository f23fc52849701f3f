"""Decide whether a parameter that is a string of digits means text, or a wide integer that a result gave that way.

Beside a column with a type affinity, SQLite converts as needed. Elsewhere text never equals a number, so the two
readings can have different outcomes. Then what the database holds says which is meant.
"""

import re
from collections.abc import Callable, Collection
from typing import Any

from turnout_gate.databases.connection import Rows
from turnout_gate.databases.statement import quoted
from turnout_gate.protocol.errors import InvalidAction
from turnout_gate.protocol.in_place import Change
from turnout_gate.protocol.numbers import is_wide


def spelt_integer(value: Any) -> int | None:
    """Read a string as a 64-bit integer that is too wide for JavaScript. Return None for any other value."""
    if not isinstance(value, str) or not re.fullmatch(r"-?[1-9][0-9]{15,18}", value):
        return None
    number = int(value)
    return number if is_wide(number) and -(2**63) <= number < 2**63 else None


def agree(one: Change, other: Change) -> bool:
    """Compare two outcomes. A write's rows are left out, since they often hold a random key or the time."""
    return one.effects == other.effects and (bool(one.effects) or one.result == other.result)


def as_stored(value: Any, columns: Collection[tuple[str, str]], ask: Callable[..., Rows]) -> Any:
    """Choose the integer or its digits, whichever these columns hold. Raises InvalidAction for both, or neither."""
    if (number := spelt_integer(value)) is None:
        return value
    kinds: set[str] = set()
    for table, column in columns:
        holding = f"select typeof({quoted(column)}) from {quoted(table)} where {quoted(column)} in (?, ?) limit 1"
        kinds.update(kind for [kind] in ask(holding, number, value))
    if len(kinds) != 1:
        raise InvalidAction(
            f"the parameter {value} gives one outcome as text and another as a number; "
            "write cast(? as integer), or cast(? as text), to say which is meant"
        )
    return value if kinds == {"text"} else number
