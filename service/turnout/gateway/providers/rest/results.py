"""An API's response as a tool's result, or as the failure that its status means."""

import base64
import codecs
import re
from contextlib import suppress
from urllib.parse import quote

import httpx2
from mcp import types

from turnout.gateway.providers.provider import CUT, Failure
from turnout.gateway.providers.rest.bodies import BYTES, is_json
from turnout.gateway.providers.rest.endpoints import Endpoint
from turnout.gateway.providers.rest.integers import Numbers, with_wide_quoted
from turnout.gateway.providers.rest.transfer import Transfer
from turnout.gateway.providers.sizes import cut_text
from turnout.schemas.values import portable
from turnout_client.outcomes import outcome_of, wait_of

_LIKE_JSON = re.compile(r'\s*(?:\[\s*)*(?:\{\s*"|(?<=\[)-?\d+\s*(?:,|\]\s*$))')  # whatever its media type says
_TO_GO_ON = ("location", "link")  # the new thing, and the next page
_OF_A_HEAD = ("content-type", "content-length", "last-modified", "etag")


def result_of(
    endpoint: Endpoint, response: httpx2.Response, transfer: Transfer, numbers: Numbers
) -> types.CallToolResult:
    """Raises Failure. The status decides, as it does in the client: never the body."""
    status = f"HTTP {response.status_code} {httpx2.codes.get_reason_phrase(response.status_code)}".strip()
    text = text_of(response, transfer, numbers)
    if response.status_code >= 400:
        error = httpx2.HTTPStatusError(status, request=response.request, response=response)
        if response.request.method != endpoint.method:
            status = f"its {endpoint.method} may have acted, but the page that it then led to answered {status}"
        said = f"{status}: {text}{' [cut]' if transfer.over_limit else ''}" if text else status
        raise Failure(outcome_of(error), said, retry_after_s=wait_of(error))

    content: list[types.ContentBlock] = []
    if text:
        content.append(types.TextContent(text=text))
    elif text is None and not transfer.over_limit:
        content.append(_binary(endpoint, response, transfer.content))
    shown = endpoint.reply_headers.union(_TO_GO_ON, _OF_A_HEAD if endpoint.method == "HEAD" else ()) - {"set-cookie"}
    headers = [f"{name}: {value}" for name, value in response.headers.items() if name in shown]
    if response.request.method != endpoint.method:
        status = f"Its {endpoint.method} was answered with 303 See Other, and this is {response.request.url.path}"
    if headers or not content or response.request.method != endpoint.method:
        content.append(types.TextContent(text="\n".join([status, *headers])))
    cut = {CUT: "other" if text is None else "text"} if transfer.over_limit else None
    return types.CallToolResult(content=content, _meta=cut)


def text_of(response: httpx2.Response, transfer: Transfer, numbers: Numbers) -> str | None:
    """The body as far as it was read, or None if it isn't text."""
    kind = _media_type(response)
    text = None
    if kind.startswith("text/") or kind.endswith(("xml", "yaml")) or is_json(kind) or response.charset_encoding:
        with suppress(LookupError, UnicodeError):  # a charset that is none
            text = transfer.content.decode(response.charset_encoding or "utf-8", errors="replace")
    if text is None and not kind.startswith(("image/", "audio/")) and b"\0" not in transfer.content:
        with suppress(UnicodeError):
            text = codecs.utf_8_decode(transfer.content, "strict", not transfer.over_limit)[0]
    if text is None:
        return None if transfer.content else ""
    text = portable(text.removeprefix("\ufeff"))
    text = cut_text(text, len(transfer.content)) if transfer.over_limit else text
    return with_wide_quoted(text, numbers) if "json" in kind or _LIKE_JSON.match(text) else text


def _media_type(response: httpx2.Response) -> str:
    return response.headers.get("content-type", BYTES).partition(";")[0].strip().lower()


def _binary(endpoint: Endpoint, response: httpx2.Response, content: bytes) -> types.ContentBlock:
    kind, data = _media_type(response), base64.b64encode(content).decode()
    if kind.startswith("image/"):
        return types.ImageContent(data=data, mime_type=kind)
    if kind.startswith("audio/"):
        return types.AudioContent(data=data, mime_type=kind)
    uri = f"turnout:response/{quote(endpoint.tool.id)}"  # the request's own URL may hold a key
    return types.EmbeddedResource(resource=types.BlobResourceContents(uri=uri, mime_type=kind, blob=data))
