from turnout.catalog.documents import document
from turnout.catalog.tool import Tool
from turnout_encoders.types import Document


def parameters(schema):
    return document(Tool("s/t", "t", "s", input_schema=schema)).parameters


def test_a_document_has_what_retrieval_ranks_and_filters_on():
    schema = {"properties": {"order": {"description": "Its number"}, "why": True}}
    tool = Tool("shop/refund", "refund", "shop", "", schema, tags=("money",), examples=("undo it",), read_only=True)
    found = (("order", "Its number"), ("why", ""))
    assert document(tool) == Document("shop/refund", "refund", "", "shop", found, ("money",), ("undo it",), True)


def test_a_body_gives_its_fields_through_references():
    definitions = {
        "Pet": {"allOf": [{"$ref": "#/$defs/Named"}, {"properties": {"parent": {"$ref": "#/$defs/Pet"}}}]},
        "Named": {"properties": {"name": {"$ref": "#/$defs/Name"}}},
        "Name": {"description": "What it answers to"},
    }
    body = {"type": "array", "items": {"$ref": "#/$defs/Pet"}}
    found = parameters({"properties": {"shop": {}, "body": body}, "$defs": definitions})
    assert dict(found) == {"shop": "", "name": "What it answers to", "parent": ""}


def test_a_lone_object_argument_gives_its_fields():
    assert parameters({"properties": {"request": {"properties": {"city": {}}}}}) == (("city", ""),)


def test_a_body_that_is_text_is_a_parameter_like_any_other():
    assert parameters({"properties": {"body": {"description": "The email"}}}) == (("body", "The email"),)


def test_circles_end():
    assert parameters({"anyOf": [{"$ref": "#"}, {"$ref": "#"}], "properties": {"a": {}, "b": {}}}) == (
        ("a", ""),
        ("b", ""),
    )
    assert parameters({"$ref": "#"}) == ()
