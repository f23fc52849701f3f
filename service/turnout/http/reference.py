"""`/docs`: the server's OpenAPI document as one page of plain HTML.

It shares an origin with the console, where a token is kept. So it runs no script, and loads nothing.
"""

import base64
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from html import escape
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

router = APIRouter(include_in_schema=False)

Json = dict[str, Any]

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; --line: light-dark(#dde3e6, #313b41); }
body { display: grid; grid-template-columns: 21rem minmax(0, 56rem); gap: 2rem; margin: 0; }
nav { position: sticky; top: 0; height: 100vh; overflow: auto; padding: 0 1rem; border-right: 1px solid var(--line); }
nav a { display: block; }
main { padding: 0 1rem 3rem; }
section { margin-top: 1.5rem; border-top: 1px solid var(--line); }
a { color: light-dark(#0f6e78, #52bcc6); text-decoration: none; }
h2::first-letter, h4::first-letter { text-transform: uppercase; }
code, nav a { font: 0.9em/1.6 ui-monospace, Menlo, Consolas, monospace; }
table { width: 100%; margin: 0.5rem 0; border-collapse: collapse; table-layout: fixed; }
caption { font-weight: 600; text-align: left; }
td { padding: 0.3rem 1rem 0.3rem 0; border-top: 1px solid var(--line); vertical-align: top; overflow-wrap: anywhere; }
td:last-child { width: 45%; }
small { color: light-dark(#586872, #9aaab3); }
@media (max-width: 60rem) { body { display: block; } nav { position: static; height: auto; border: 0; } }
"""
_STYLE_DIGEST = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_DIGEST}'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
# A schema's other keywords, such as `default` and `maximum`, are listed as they are.
_IN_THE_TYPE = {"type", "$ref", "anyOf", "oneOf", "enum", "const", "items", "additionalProperties"}
_SHOWN_APART = {"title", "description", "properties", "required"}


@router.get("/docs")
def reference(request: Request) -> HTMLResponse:
    return HTMLResponse(page(request.app.openapi()), headers=_HEADERS)


def page(document: Json) -> str:
    """Every operation, grouped by its tag, and then every schema."""
    types = _Types(document.get("components", {}).get("schemas", {}))
    links: defaultdict[str, str] = defaultdict(str)
    sections: defaultdict[str, str] = defaultdict(str)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            tag, anchor = operation.get("tags", ["other"])[0], operation["operationId"]
            heading = f"{method.upper()} {path}"
            links[tag] += _link(anchor, heading)
            sections[tag] += _section(anchor, heading, _operation(operation, types))
    for name, body in sorted(types.described()):
        links["schemas"] += _link(name, name)
        sections["schemas"] += _section(name, name, body)
    info = document["info"]
    title = escape(f"{info['title']} {info['version']}")
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}: the HTTP API</title><style>{_STYLE}</style>"
        f"<nav>{''.join(f'<h4>{escape(tag)}</h4>{listed}' for tag, listed in links.items())}</nav>"
        f"<main><h1>{title}</h1><p>{_prose(info.get('summary', ''))}</p>"
        "<p>Send a token as <code>Authorization: Bearer TOKEN</code>. "
        'This page is made from <a href="openapi.json">openapi.json</a>.</p>'
        f"{''.join(f'<h2>{escape(tag)}</h2>{body}' for tag, body in sections.items())}</main></html>"
    )


class _Types:
    """Writes schemas as HTML. An object is a link to its own section, also if the document writes it in place."""

    def __init__(self, named: Json) -> None:
        self._waiting = list(named.items())
        self._names = set(named)

    def described(self) -> Iterator[tuple[str, str]]:
        """Each named schema, with its fields."""
        while self._waiting:
            name, schema = self._waiting.pop()
            required = schema.get("required", ())
            fields = [self.row(key, one, key in required) for key, one in schema.get("properties", {}).items()]
            body = _table("", fields) if fields else f"<p>{self.type_of(schema)}</p>"
            yield name, f"<p>{_prose(schema.get('description', ''))}</p>{body}"

    def row(self, name: str, schema: Json, required: bool, place: str = "") -> list[str]:
        marks = ", ".join(filter(None, (place, "required" if required else "")))
        label = f"<code>{escape(name)}</code> <small>{escape(marks)}</small>"
        return [label, self.type_of(schema), _prose(schema.get("description", ""))]

    def type_of(self, schema: Json) -> str:
        rules = {key: value for key, value in schema.items() if key not in _IN_THE_TYPE | _SHOWN_APART}
        listed = ", ".join(f"{escape(key)} {_code(value)}" for key, value in rules.items())
        return self._kind(schema) + (f" <small>({listed})</small>" if listed else "")

    def _kind(self, schema: Json) -> str:
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            return _link(name, name)
        if schema.get("properties"):
            name = schema.get("title") or f"Object{len(self._names)}"
            if name not in self._names:
                self._names.add(name)
                self._waiting.append((name, schema))
            return _link(name, name)
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return " or ".join(map(self.type_of, choices))
        if "enum" in schema or "const" in schema:
            return " or ".join(map(_code, schema.get("enum") or [schema["const"]]))
        if items := schema.get("items"):
            return f"array of {self.type_of(items)}"
        if isinstance(values := schema.get("additionalProperties"), dict):
            return f"object of {self.type_of(values)}"
        return escape(str(schema.get("type", "any")))


def _operation(operation: Json, types: _Types) -> str:
    def contents(holder: Json) -> str:
        return " or ".join(types.type_of(one.get("schema", {})) for one in holder.get("content", {}).values())

    given = [
        types.row(one["name"], one["schema"], one.get("required", False), one["in"])
        for one in operation.get("parameters", ())
    ]
    if body := operation.get("requestBody"):
        given.append(["body", contents(body), _prose(body.get("description", ""))])
    replies = [
        [escape(status), contents(reply), _prose(reply.get("description", ""))]
        for status, reply in operation["responses"].items()
    ]
    return f"<p>{_prose(operation.get('description', ''))}</p>{_table('Request', given)}{_table('Replies', replies)}"


def _section(anchor: str, heading: str, body: str) -> str:
    return f'<section id="{escape(anchor)}"><h3>{escape(heading)}</h3>{body}</section>'


def _link(anchor: str, label: str) -> str:
    return f'<a href="#{escape(anchor)}">{escape(label)}</a>'


def _table(caption: str, rows: Iterable[list[str]]) -> str:
    """`rows` hold HTML. Without any there is no table."""
    body = "".join(f"<tr><td>{'<td>'.join(cells)}" for cells in rows)
    return f"<table><caption>{caption}</caption>{body}</table>" if body else ""


def _code(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer()  # FastAPI writes an integer's bounds as floats
    return f"<code>{escape(json.dumps(int(value) if whole else value, ensure_ascii=False))}</code>"


def _prose(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
