"""Turn parameters from JSON into what PostgreSQL wants in their places. A list may be meant as an array, or as JSON."""

import json
from decimal import Decimal
from typing import Any, Literal

from psycopg.types.json import Jsonb
from psycopg.types.numeric import Int4

Wanted = Literal["json", "json[]", "text"] | None

# What each of the given types takes. A domain takes what the type beneath it does.
WANTED = """
    with recursive beneath(place, id) as (
        select place, id from unnest(%s::oid[]) with ordinality as given(id, place)
        union all select place, typbasetype from beneath join pg_type on oid = id where typtype = 'd')
    select case when typname in ('json', 'jsonb') then 'json' when typname in ('_json', '_jsonb') then 'json[]'
        when typcategory = 'S' then 'text' end
    from beneath join pg_type on oid = id where typtype <> 'd' order by place"""


def adapted(value: Any, wanted: Wanted = None) -> Any:
    """A string has no type, so the server reads it as its place requires: as JSON text, say, or a wide integer."""
    if value is None or isinstance(value, str):
        return value
    if wanted == "json" or (wanted == "text" and isinstance(value, list)):
        return json.dumps(value, ensure_ascii=False)
    if wanted == "json[]" and isinstance(value, list):
        return [adapted(each, "json") for each in value]
    return _as_literal(value)


def _as_literal(value: Any) -> Any:
    """Typed as the same value in the statement's text would be: 0.1 is exact, and 300 * 300 doesn't overflow."""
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
