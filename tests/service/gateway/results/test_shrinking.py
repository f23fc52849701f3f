"""Structured content is shrunk so that it still fits its schema."""

import jsonschema
import pytest

from turnout.gateway.results.shrinking import NOTE_KEY, shrunken
from turnout.gateway.results.tokens import fits
from turnout.gateway.results.whole import json_text

LONG = "word " * 5000


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def first_that_fits(value, schema):
    jsonschema.validate(value, schema)
    return next(filter(jsonschema.Draft202012Validator(schema).is_valid, shrunken(value, schema, 1000, "NOTE")))


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        ({"a": LONG, "b": "last"}, closed(a={"minLength": 2000}, b={"enum": ["last"]})),
        ({"a": "ab" * 9000}, closed(a={"pattern": "^[a-f]+$"})),
        ({"a": [[0.5] * 3] * 9000}, closed(a={"items": {"minItems": 3}, "minItems": 20})),
        ({"a": {f"user {n}": {"x": n} for n in range(5000)}}, closed(a={"additionalProperties": closed(x={})})),
        (
            {**{f"k{n}": n for n in range(5000)}, "end": 1},
            {"required": ["end"], "additionalProperties": {"type": "integer"}},
        ),
        (
            {"a": [{"body": LONG, "tags": ["x"] * 999}] * 50},
            closed(a={"anyOf": [{"type": "null"}, {"items": closed(body={}, tags={})}]}),
        ),
    ],
    ids=["minLength", "pattern", "minItems", "a map", "a late key", "nested"],
)
def test_it_fits_the_schema_and_uses_the_room(value, schema):
    text = json_text(first_that_fits(value, schema))
    assert fits(text, 1000) and not fits(text, 700)


def test_it_says_that_it_is_cut_wherever_the_schema_leaves_a_place():
    assert first_that_fits({"a": [1] * 9000}, {"type": "object"})[NOTE_KEY] == "NOTE"
    assert first_that_fits({"a": LONG}, closed(a={}))["a"].endswith("… NOTE")
