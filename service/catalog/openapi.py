"""OpenAPI 3 and Swagger 2: one tool an operation."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson

from service.catalog.entries import identifier
from service.catalog.limits import MAX_BYTES, MAX_TOOLS, mebibytes
from service.catalog.openapi_schemas import Components
from service.catalog.references import Schema, followed
from service.catalog.tool import Tool
from service.catalog.values import brief, mapping, portable, sequence, text
from service.errors import Invalid, TooLarge

# Bytes of referenced schemas that one tool, and all the tools of a document, may carry.
_TOOL_ALLOWANCE = 256 * 2**10
_DOCUMENT_ALLOWANCE = 32 * 2**20

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_READING = ("get", "head")
_IGNORED_HEADERS = ("accept", "content-type", "authorization")  # as OpenAPI prescribes
_NOT_SCHEMA = ("name", "in", "required", "style", "explode", "collectionFormat", "allowEmptyValue", "allowReserved")


@dataclass(frozen=True, slots=True)
class _Operation:
    method: str
    path: str
    fields: dict[str, Any]
    path_item: dict[str, Any]

    @property
    def place(self) -> str:
        return f"{self.method.upper()} {self.path}"

    @property
    def words(self) -> str:
        """`get_pets_by_petId` for `GET /pets/{petId}`."""
        return "_".join([self.method, *re.findall(r"[^\W_]+", self.path[:400].replace("{", "/by/"))])


def read_openapi(document: dict[str, Any], source: str) -> Iterator[tuple[str, Tool]]:
    """Each operation's tool, with its method and path. Webhooks and callbacks are no tools: the API makes those."""
    version = document.get("openapi", document.get("swagger"))
    if str(version).partition(".")[0] not in ("2", "3"):
        raise Invalid(f"OpenAPI version {brief(version)} is not supported: 3 and Swagger 2 are")
    operations = _operations(document)
    components = Components(document)
    allowance = min(_TOOL_ALLOWANCE, _DOCUMENT_ALLOWANCE // max(len(operations), 1))
    size = 0
    for operation, name in zip(operations, _names(operations), strict=True):
        try:
            arguments, request = _arguments(document, operation)
            schema = components.self_contained(arguments, allowance)
            tool = _tool(operation, identifier(name, "operationId"), source, schema, request)
            size += len(orjson.dumps(tool))
        except Invalid as problem:
            raise Invalid(f"{operation.place}: {problem}") from None
        if size > MAX_BYTES:
            raise TooLarge(f"the operations' schemas expand to more than the limit of {mebibytes(MAX_BYTES)}")
        yield operation.place, tool


def _operations(document: dict[str, Any]) -> list[_Operation]:
    operations = []
    for path, written in _object(document.get("paths"), "paths").items():
        if path.startswith("x-"):
            continue
        item = followed(document, _object(written, f"the path {brief(path)}"))
        _require_whole(item, f"the path {brief(path)}")
        for method in _METHODS:
            if (key := method if method in item else method.upper()) in item:
                fields = followed(document, _object(item[key], f"{method.upper()} {path}"))
                _require_whole(fields, f"{method.upper()} {path}")
                operations.append(_Operation(method, path, fields, item))
        if len(operations) > MAX_TOOLS:
            raise TooLarge(f"the document has more than the limit of {MAX_TOOLS:,} operations")
    return operations


def _object(value: Any, place: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise Invalid(f"{place} must be an object")
    return value or {}


def _require_whole(item: dict[str, Any], place: str) -> None:
    """A schema that can't be followed only loosens a tool. A path that can't would make tools go missing."""
    if "$ref" in item and item.keys().isdisjoint(_METHODS):
        raise Invalid(f"{place} refers to {brief(item['$ref'])}, which is not in this file: bundle the document first")


def _names(operations: list[_Operation]) -> list[str]:
    """Operations that share a name all get a longer one, so that no name depends on their order in the file."""
    names = [str(operation.fields.get("operationId") or "").strip() or operation.words for operation in operations]
    for suffix in (_words_suffix, _digest_suffix):
        uses = Counter(names)
        names = [
            name + suffix(op, name) if uses[name] > 1 else name for name, op in zip(names, operations, strict=True)
        ]
    return names


def _words_suffix(operation: _Operation, name: str) -> str:
    return "" if name == operation.words else f"_{operation.words}"


def _digest_suffix(operation: _Operation, _: str) -> str:
    return f"_{hashlib.sha256(operation.place.encode()).hexdigest()[:8]}"


def _tool(operation: _Operation, name: str, source: str, schema: Schema, request: dict[str, Any]) -> Tool:
    parts = _description(operation.fields) or _description(operation.path_item)
    return Tool(
        id=f"{source}/{name}",
        name=name,
        source=source,
        description="\n\n".join(parts) or operation.place,
        input_schema=schema,
        tags=tuple(str(tag) for tag in sequence(operation.fields.get("tags")) if isinstance(tag, str | int)),
        read_only=operation.method in _READING,
        annotations={"http": {"method": operation.method.upper(), "path": operation.path, "arguments": request}},
    )


def _description(fields: dict[str, Any]) -> list[str]:
    summary, description = text(fields.get("summary")).strip(), text(fields.get("description")).strip()
    return [part for part in ("" if description.startswith(summary) else summary, description) if part]


def _arguments(document: dict[str, Any], operation: _Operation) -> tuple[Schema, dict[str, Any]]:
    """The schema of the operation's arguments, and where in the request each of them goes."""
    properties: dict[str, Any] = {}
    request: dict[str, Any] = {}
    required = []
    for (location, name), parameter in _parameters(document, operation).items():
        argument = re.sub(r"[^A-Za-z0-9_.-]+", "_", name)[:48]  # the property names that Anthropic accepts
        if argument in properties:
            argument = f"{location[:8]}_{argument}"
        while argument in properties:
            argument = f"{argument}_{len(properties)}"
        properties[argument] = _schema(parameter)
        request[argument] = {"in": location} if location == "body" else {"in": location, "name": name}
        if location == "path" or str(parameter.get("required")).lower() in ("true", "yes"):
            required.append(argument)
    schema = {"type": "object", "properties": properties} | ({"required": required} if required else {})
    return portable(schema), request


def _parameters(document: dict[str, Any], operation: _Operation) -> dict[tuple[str, str], dict[str, Any]]:
    """By location and name. The body counts as one, and an operation's own replace those of its path."""
    found: dict[tuple[str, str], dict[str, Any]] = {}
    for written in sequence(operation.path_item.get("parameters")) + sequence(operation.fields.get("parameters")):
        parameter = followed(document, written)
        location, name = text(parameter.get("in")), str(parameter.get("name") or "")
        if location == "body":
            found["body", "body"] = parameter
        elif location and name and not (location == "header" and name.lower() in _IGNORED_HEADERS):
            found[location, name] = parameter
    if body := followed(document, operation.fields.get("requestBody")):
        found["body", "body"] = body
    for name in re.findall(r"\{([^{}]+)\}", operation.path):
        found.setdefault(("path", name), {"type": "string"})
    return found


def _schema(parameter: dict[str, Any]) -> Schema:
    if "content" in parameter:
        content = mapping(parameter["content"])
        media_type = min(content, key=lambda kind: ("json" not in kind, "form" not in kind), default="")
        schema = mapping(mapping(content.get(media_type)).get("schema"))
    elif "schema" in parameter:
        schema = mapping(parameter["schema"])
    else:  # Swagger 2 writes the schema's keywords on the parameter itself
        schema = {key: value for key, value in parameter.items() if key not in _NOT_SCHEMA}
    return schema | {"description": description} if (description := text(parameter.get("description"))) else schema
