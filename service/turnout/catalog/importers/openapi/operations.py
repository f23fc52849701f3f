"""OpenAPI 3 and Swagger 2: one tool an operation."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson

from turnout.catalog.importers.entries import folded, identifier
from turnout.catalog.importers.markup import plain
from turnout.catalog.importers.openapi.arguments import Argument, input_schema, read_arguments
from turnout.catalog.importers.openapi.schemas import Components
from turnout.catalog.tool import Tool
from turnout.errors import Invalid, TooLarge
from turnout.limits import MAX_BYTES, MAX_TOOLS, mebibytes
from turnout.schemas.references import Schema, followed
from turnout.schemas.values import brief, sequence, text

# Bytes of referenced schemas that one tool, and all the tools of a document, may carry.
_TOOL_ALLOWANCE = 256 * 2**10
_DOCUMENT_ALLOWANCE = 32 * 2**20

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_READING = ("GET", "HEAD")


@dataclass(frozen=True, slots=True)
class Operation:
    method: str  # as it is sent
    path: str
    fields: dict[str, Any]
    path_item: dict[str, Any]

    @property
    def place(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def words(self) -> str:
        """`get_pets_by_petId` for `GET /pets/{petId}`."""
        return "_".join([self.method.lower(), *re.findall(r"[^\W_]+", self.path[:400].replace("{", "/by/"))])


def read_openapi(
    document: dict[str, Any], source: str, tool_allowance: int = MAX_BYTES
) -> Iterator[tuple[Operation, dict[str, Argument], Tool]]:
    """Read each operation, its arguments and its tool. Webhooks and callbacks are no tools: the API makes those."""
    fields = folded(document)
    version = fields.get("openapi", fields.get("swagger"))
    if str(version).partition(".")[0] not in ("2", "3"):
        raise Invalid(f"OpenAPI version {brief(version)} is not supported: 3 and Swagger 2 are")
    operations = _operations(document, _object(fields.get("paths"), "paths"))
    if not operations:  # as when it was cut short, or its server hides them from a caller who hasn't signed in
        raise Invalid("the OpenAPI document has no paths with an operation")
    components = Components(document)
    allowance = min(tool_allowance, _TOOL_ALLOWANCE, _DOCUMENT_ALLOWANCE // max(len(operations), 1))
    size = 0
    for operation, name in zip(operations, _names(operations), strict=True):
        try:
            arguments = read_arguments(document, operation.path, operation.path_item, operation.fields)
            schema = input_schema(arguments, components, allowance)
            tool = _tool(operation, identifier(name, "operationId"), source, schema, arguments)
            size += len(orjson.dumps(tool))
        except Invalid as problem:
            raise Invalid(f"{operation.place}: {problem}") from None
        if size > MAX_BYTES:
            raise TooLarge(f"the operations' schemas expand to more than the limit of {mebibytes(MAX_BYTES)}")
        yield operation, arguments, tool


def _operations(document: dict[str, Any], paths: dict[str, Any]) -> list[Operation]:
    operations = []
    for path, written in paths.items():
        if path.startswith("x-"):
            continue
        item = followed(document, _object(written, f"the path {brief(path)}"))
        _require_whole(item, f"the path {brief(path)}")
        methods = {key.upper(): item[key] for name in _METHODS for key in (name.upper(), name) if key in item}
        for method, given in (_object(item.get("additionalOperations"), "additionalOperations") | methods).items():
            fields = followed(document, _object(given, f"{method} {path}"))
            _require_whole(fields, f"{method} {path}")
            operations.append(Operation(method, path, fields, item))
        if len(operations) > MAX_TOOLS:
            raise TooLarge(f"the document has more than the limit of {MAX_TOOLS:,} operations")
    return operations


def _object(value: Any, place: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise Invalid(f"{place} must be an object")
    return value or {}


def _require_whole(item: dict[str, Any], place: str) -> None:
    """Refuse a path whose reference can't be followed. Its tools would go missing, where a schema only loosens one."""
    if "$ref" in item and item.keys().isdisjoint(_METHODS):
        raise Invalid(f"{place} refers to {brief(item['$ref'])}, which is not in this file: bundle the document first")


def _names(operations: list[Operation]) -> list[str]:
    """Name the operations. All that share a name get a longer one, so that none depends on the file's order."""
    names = [str(operation.fields.get("operationId") or "").strip() or operation.words for operation in operations]
    for suffix in (_words_suffix, _digest_suffix):
        uses = Counter(names)
        names = [
            name + suffix(op, name) if uses[name] > 1 else name for name, op in zip(names, operations, strict=True)
        ]
    return names


def _words_suffix(operation: Operation, name: str) -> str:
    return "" if name == operation.words else f"_{operation.words}"


def _digest_suffix(operation: Operation, _: str) -> str:
    return f"_{hashlib.sha256(operation.place.encode()).hexdigest()[:8]}"


def _tool(operation: Operation, name: str, source: str, schema: Schema, arguments: dict[str, Argument]) -> Tool:
    request = {key: {"in": argument.location, "name": argument.name} for key, argument in arguments.items()}
    parts = _description(operation.fields) or _description(operation.path_item)
    return Tool(
        id=f"{source}/{name}",
        name=name,
        source=source,
        description="\n\n".join(parts) or operation.place,
        input_schema=schema,
        tags=tuple(str(tag) for tag in sequence(operation.fields.get("tags")) if isinstance(tag, str | int)),
        read_only=operation.method in _READING,
        annotations={"http": {"method": operation.method, "path": operation.path, "arguments": request}},
        deprecated=str(operation.fields.get("deprecated")).lower() in ("true", "yes"),
    )


def _description(fields: dict[str, Any]) -> list[str]:
    summary, description = (plain(text(fields.get(key))).strip() for key in ("summary", "description"))
    return [part for part in ("" if description.startswith(summary) else summary, description) if part]
