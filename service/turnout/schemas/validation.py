"""Checks a value against a schema with no regard for time, and the child process that does so under a limit."""

import contextlib
import sys
from functools import lru_cache
from typing import Any, TypedDict

import jsonschema_rs
import orjson

from turnout.schemas.mending import or_null, with_objects
from turnout.schemas.references import Schema, anchored, rewritten
from turnout_base.children import Parent, time_limit
from turnout_base.process import point_at_nothing

TIME_LIMIT_S = 1.0
_MEMORY_LIMIT = 2 * 2**30
_MAX_MESSAGE = 300
# A match that gives up counts as no match, which would blame the value. The clock is the limit instead.
_PATTERNS = jsonschema_rs.FancyRegexOptions(backtrack_limit=2**40)
_DRAFTS = ("draft-04", "draft-06", "draft-07", "2019-09", "2020-12")
_NEGATING = frozenset({"oneOf", "not", "then", "else", "maxContains"})  # accepting more inside these can refuse more


class Finding(TypedDict, total=False):
    """The result of a check, which is empty if the value fits."""

    violation: str
    broken: str  # what is wrong with the schema itself


class CompiledSchema:
    """A schema that is ready to check values. Raises ValueError if it is not a valid one."""

    def __init__(self, schema: Any) -> None:
        self._partial = False
        schema = rewritten(schema, self._local, with_objects)
        if isinstance(schema, dict) and rewritten(schema, or_null) != schema:
            schema = rewritten(anchored(schema), or_null)
        try:
            self._validator = _validator(schema)
        except ValueError:
            if not isinstance(schema, dict) or "$schema" in schema:
                raise
            # Many generators write draft 7, with its tuples under `items`, and don't say so.
            self._validator = _validator(schema | {"$schema": "http://json-schema.org/draft-07/schema#"})

    def _local(self, node: Schema) -> Schema:
        """Drop references to other documents, which then accept anything, and any unknown `$schema`."""
        for keyword in ("$ref", "$dynamicRef"):
            if isinstance(node.get(keyword), str) and not node[keyword].startswith("#"):
                del node[keyword]
                self._partial = True
        if "$schema" in node:
            declared = str(node["$schema"])
            if "//json-schema.org/" not in declared or not any(draft in declared for draft in _DRAFTS):
                del node["$schema"]
        return node

    def accepts(self, value: Any) -> bool:
        return self._validator.is_valid(value)

    def violation(self, value: Any) -> str | None:
        if self.accepts(value):
            return None
        if self._partial:  # the first error may come of what was left out. Only then is the slow search for all needed.
            errors = self._validator.iter_errors(value)
            certain = (error for error in errors if _NEGATING.isdisjoint(map(str, error.evaluation_path)))
            return next(map(_sentence, certain), None)
        try:
            self._validator.validate(value)
        except jsonschema_rs.ValidationError as error:
            return _sentence(error)
        return None


def _validator(schema: Any) -> jsonschema_rs.Validator:
    # Values can be large, or secret: the mask keeps them out of messages.
    return jsonschema_rs.validator_for(
        schema, offline=True, validate_formats=False, mask="the value", pattern_options=_PATTERNS
    )


def _sentence(error: ValueError) -> str:
    steps = getattr(error, "instance_path", ())
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    message = getattr(error, "message", str(error))
    return " ".join(_cut(part) for part in (f"{place}:" if place else "", message) if part)


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_MESSAGE else f"{text[:_MAX_MESSAGE]}..."


@lru_cache(maxsize=256)
def checker(schema: bytes) -> CompiledSchema | str:
    """Compile a schema, or say what is wrong with it."""
    parsed = orjson.loads(schema)
    if not isinstance(parsed, dict | bool):
        return "it is not an object"
    try:
        return CompiledSchema(parsed)
    except ValueError as error:
        return _sentence(error)


def _check(schema: bytes, value: bytes) -> Finding:
    compiled = checker(schema)
    if isinstance(compiled, str):
        return {"broken": compiled}
    violation = compiled.violation(orjson.loads(value))
    return {"violation": violation} if violation else {}


def serve(parent: Parent) -> None:
    """Answer each schema and value with a finding. A check that passes a limit ends the process."""
    if sys.platform == "linux":  # macOS and Windows have no such limit, so only the clock bounds memory there
        with contextlib.suppress(ImportError, OSError, ValueError):
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_LIMIT, _MEMORY_LIMIT))
    point_at_nothing(2)  # a crash's message may quote the value
    parent.send("ready")
    while True:
        schema, value = parent.receive()
        with time_limit(TIME_LIMIT_S):
            finding = _check(schema, value)
        parent.send(finding)
