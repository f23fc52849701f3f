"""Checks a value against a type of a model provider's own SDK."""

import importlib
from collections.abc import Iterator
from functools import cache

import orjson
from pydantic import BaseModel, TypeAdapter

from tests.support.machine import missing


def sdk(module):
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        missing(f"{module} is not installed")


@cache
def _adapter(path):
    module, _, name = path.rpartition(".")
    return TypeAdapter(getattr(sdk(module), name))


def _plain(value):
    """Pydantic checks an Iterable only as it is read."""
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True, exclude_unset=True)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | Iterator) else value


def check(path, value):
    """The value as JSON, if it fits the type at `path` and has no field that the type doesn't know."""
    assert _plain(_adapter(path).validate_python(value)) == value
    return orjson.dumps(value)
