"""Takes credentials out of a call's arguments, by what they are called."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from turnout.secrets import MASK
from turnout.secrets.names import is_secret_argument

_LONGEST_NAME = 100  # characters; more is a text
_LABEL = re.compile(r"(?:name|key|field|header|label|selector|element|variable)$", re.IGNORECASE)
_VALUE = re.compile(r"(?:values?|^val|^text)$", re.IGNORECASE)


def without_named(value: Any) -> Any:
    """Mask all that stands under a credential's name in a JSON value, at any depth."""
    if isinstance(value, dict):
        # As in {"name": "Authorization", "value": ...}, or a form's {"field": "Password", "text": ...}.
        is_pair = any(_LABEL.search(key) and _names_one(item) for key, item in value.items())
        return {
            key: _hidden(item) if _names_one(key) or (is_pair and _VALUE.search(key)) else without_named(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        is_pair = len(value) == 2  # ["Authorization", ...]
        return [
            _hidden(item) if _names_one(before) and (is_pair or before.startswith("-")) else without_named(item)
            for before, item in zip(["", *value], value, strict=False)
        ]
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):  # it is no JSON, and is searched as text
            parsed = json.loads(value)
            return value if (safe := without_named(parsed)) == parsed else json.dumps(safe)
    return value


def each_text(value: Any, mask: Callable[[str], str]) -> Any:
    """Apply `mask` to each key and scalar of a JSON value."""
    if isinstance(value, dict):
        return {mask(key): each_text(item, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [each_text(item, mask) for item in value]
    text = value if isinstance(value, str) else str(value)  # a card's number may come as a number
    return value if (safe := mask(text)) == text else safe


def _names_one(name: Any) -> bool:
    return isinstance(name, str) and len(name) <= _LONGEST_NAME and is_secret_argument(name)


def _hidden(value: Any) -> Any:
    return value if value is None or isinstance(value, bool) else MASK
