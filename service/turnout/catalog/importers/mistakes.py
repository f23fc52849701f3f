"""Files that are sent in a catalog's place by mistake. Read as one, each would replace it with one tool, or none."""

from typing import Any

from turnout.schemas.values import brief, mapping, sequence

_CONVERT = "convert it to OpenAPI first"
# By the fields that give each away, folded.
_OTHER_FILES = {
    ("mcpservers",): "a list of MCP servers, not of their tools: give it to `turnout gateway --servers`",
    ("info", "item"): f"a Postman collection: {_CONVERT}",
    ("asyncapi",): "an AsyncAPI document, which describes messages and not tools",
    ("openrpc",): "an OpenRPC document: give each of its methods as a tool",
    ("swaggerversion",): f"a Swagger 1 document: {_CONVERT}",
    ("name", "skills", "capabilities"): "an A2A agent card: give each of its skills as a tool",
    ("nameformodel", "api"): "a plugin's manifest: give the OpenAPI document that its `api` names",
    ("name", "version", "dependencies"): "a package's manifest, not a tool list",
    ("name", "version", "scripts"): "a package's manifest, not a tool list",
    ("name", "version", "packages"): "a package's manifest, not a tool list",
    ("name", "version", "remotes"): "a registry's entry for an MCP server, not a list of its tools",
}


def is_discovery_document(fields: dict[str, Any]) -> bool:
    holds_methods = "resources" in fields and not fields.keys().isdisjoint(("rooturl", "baseurl"))
    return holds_methods or "discoveryversion" in fields or str(fields.get("kind")).startswith("discovery#")


def mistaken_for_a_catalog(fields: dict[str, Any]) -> str | None:
    """Say what the object with these folded fields is, if it is known to be neither a tool nor a list of them."""
    if is_discovery_document(fields):
        return f"a Google API discovery document: {_CONVERT}"
    if (error := _error(fields)) is not None:
        return f"{'a JSON-RPC error' if 'jsonrpc' in fields else 'an error reply'}, not a tool list: {brief(error)}"
    if any(isinstance(item, dict) for item in sequence(fields.get("tools"))):
        return None  # a manifest that does list its tools
    return next((what for marks, what in _OTHER_FILES.items() if all(mark in fields for mark in marks)), None)


def _error(fields: dict[str, Any]) -> Any:
    """Return the error's message, if this is the reply to a failed request."""
    if "name" in fields and "description" in fields:  # a tool may list its errors, or have a status
        return None
    said = fields.get("error") or fields.get("errors")
    status = str(fields.get("status", fields.get("statuscode", fields.get("code")))).lower()
    failed = fields.get("success") is False or fields.get("ok") is False or fields.get("iserror") is True
    failed |= status in ("error", "fail", "failed") or (len(status) == 3 and "400" <= status <= "599")
    if not (said or failed or (str(fields.get("name")).endswith("Error") and "message" in fields)):
        return None
    first = next(iter(sequence(said)), said)
    return mapping(first).get("message") or first or fields.get("message") or fields.get("detail") or "it failed"
