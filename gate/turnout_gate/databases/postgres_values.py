"""Turn parameters from JSON into what PostgreSQL wants in their places. A list may be meant as an array, or as JSON."""

import json
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from psycopg.postgres import types
from psycopg.types.json import Jsonb
from psycopg.types.numeric import Int4

Wanted = Literal["json", "json[]", "text"] | None
# Asks the server what each parameter's place wants. It takes a value for each parameter whose type is settled, and None
# for the rest. It returns None if the statement makes no sense with those types.
Describe = Callable[[Sequence[Any]], list[Wanted] | None]

# What each of the given types takes. A domain takes what the type beneath it does.
WANTED = """
    with recursive beneath(place, id) as (
        select place, id from unnest(%s::oid[]) with ordinality as given(id, place)
        union all select place, typbasetype from beneath join pg_type on oid = id where typtype = 'd')
    select case when typname in ('json', 'jsonb') then 'json' when typname in ('_json', '_jsonb') then 'json[]'
        when typcategory = 'S' then 'text' end
    from beneath join pg_type on oid = id where typtype <> 'd' order by place"""
_MOST_LISTS = 8  # of a statement's parameters, since each list costs a question to the server


class Typed(NamedTuple):
    """A value with a type that psycopg wouldn't give it."""

    value: Any
    oid: int


def literal(value: Any) -> Any:
    """Give a value the type that it would have in the statement's text: 0.1 is exact, 300 * 300 doesn't overflow.

    A string has no type, so the server reads it as its place requires: as JSON text, say, or a wide integer.
    """
    if type(value) is int and abs(value) < 2**31:
        return Int4(value)
    if isinstance(value, float):
        return Decimal(repr(value))
    kinds = set(map(type, value)) if isinstance(value, list) else set()
    if isinstance(value, dict) or dict in kinds:
        return Jsonb(value)
    if str in kinds:  # as when ids from a result are mixed, the wide ones being strings
        return [str(each) if type(each) in (int, float) else each for each in value]
    if float in kinds:
        return [Decimal(repr(each)) if type(each) in (int, float) else each for each in value]
    return value


def as_wanted(given: Sequence[Any], describe: Describe) -> list[Any]:
    """Convert each parameter to what its place wants. If no types fit, send literals, so that the server says why."""
    for settled in _guesses(given):
        if (wanted := describe(settled)) is not None:
            break
    else:
        return list(map(literal, given))
    values = [
        fixed if isinstance(fixed, Typed) else _converted(value, place)
        for value, fixed, place in zip(given, settled, wanted, strict=True)
    ]
    # Text is also what the server says where it can't tell, as in `select $1`, or has a choice, as in `labels - $1`.
    unclear_lists = [at for at, value in enumerate(given) if isinstance(value, list) and wanted[at] == "text"]
    for at in unclear_lists[:_MOST_LISTS]:
        for reading in (Jsonb(given[at]), _array(given[at])):
            if describe([*settled[:at], reading, *settled[at + 1 :]]) is not None:
                values[at] = reading
                break
    return values


def _guesses(given: Sequence[Any]) -> Iterator[list[Any]]:
    """Yield the parameters with ever more types settled: `$1 * $2` needs its numbers', and `unnest($3)` its list's."""
    yield [None] * len(given)
    numbers = [literal(value) if isinstance(value, int | float) else None for value in given]
    yield numbers
    for at in [at for at, value in enumerate(given) if isinstance(value, list)][:_MOST_LISTS]:
        yield [*numbers[:at], _array(given[at]), *numbers[at + 1 :]]
    yield list(map(literal, given))


def _converted(value: Any, wanted: Wanted) -> Any:
    if value is None or isinstance(value, str):
        return value
    if wanted == "json" or (wanted == "text" and isinstance(value, list)):
        return json.dumps(value, ensure_ascii=False)
    if wanted == "json[]" and isinstance(value, list):
        return [_converted(each, "json") for each in value]
    return literal(value)


def _array(value: list[Any]) -> Any:
    array = literal(value)
    is_text = isinstance(array, list) and all(each is None or isinstance(each, str) for each in array)
    return Typed(array, types["text"].array_oid) if is_text else array
