"""What a server sends, made safe before the SDK parses it: bounded in size, and without half a surrogate pair.

The SDK holds a message several times over, whatever its size, and refuses all of it for one such half.
"""

import codecs
import json
import re
from collections.abc import AsyncIterator
from typing import Any

import httpx2
import orjson
import pydantic_core
from mcp import types

from turnout.config.gateway import MAX_RESULT_BYTES
from turnout.gateway.providers.provider import CUT
from turnout.gateway.providers.spool import Spool
from turnout.schemas.values import mapping, sequence

_TAIL_BYTES = 1024  # of a message past the limit: its id may come last
_HALF = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPES = re.compile(rb"(?i)\\\\|\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|(\\ud[89a-f][\da-f]{2})")
_LAST_ID = re.compile(rb'"id"\s*:\s*(\d+|"[^"]*")\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$')
_IS_ERROR = re.compile(rb'"isError"\s*:\s*true')


class Messages:
    """Takes bytes as they come, and gives back whole messages: each line, or with `lines` false the whole input."""

    def __init__(self, *, lines: bool = True, limit: int = MAX_RESULT_BYTES) -> None:
        self._lines, self._limit = lines, limit
        self._head = Spool()
        self._tail: bytes | None = None  # None while the message is within the limit

    def feed(self, chunk: bytes) -> bytes:
        whole = []
        for part in chunk.splitlines(keepends=True) if self._lines else (chunk,):
            room = self._limit - self._head.size
            self._head.write(part[:room])
            if len(part) > room:
                self._tail = ((self._tail or b"") + part[room:])[-_TAIL_BYTES:]
            if self._lines and part.endswith((b"\n", b"\r")):
                whole.append(self.end())
        return b"".join(whole)

    async def turn(self, chunk: bytes | None = None) -> None:
        """Wait for a large message's turn, if this chunk ends it. None is the end of the input."""
        if chunk is None or (self._lines and (b"\n" in chunk or b"\r" in chunk)):
            await self._head.turn()

    def end(self) -> bytes:
        message, tail = self._head.take(), self._tail
        self._head, self._tail = Spool(), None
        if tail is not None:
            tail = (message[-_TAIL_BYTES:] + tail)[-_TAIL_BYTES:]
        if _HALF.search(message):
            message = _ESCAPES.sub(lambda found: rb"\ufffd" if found[1] else found[0], message)
        if not message.isascii():
            message = message.decode(errors="replace").encode()
        if tail is None:
            return message
        start = max(message.find(b"{", 0, _TAIL_BYTES), 0)  # after an event's "data: "
        stand_in = _stand_in(message[start:], tail)
        return (message[:start] + stand_in if stand_in else b"") + tail[len(tail.rstrip(b"\r\n")) :]


def _stand_in(head: bytes, tail: bytes) -> bytes | None:
    """For a reply past the limit, so that its request is answered. Any other message that large is dropped."""
    try:
        message = mapping(pydantic_core.from_json(head, allow_partial="trailing-strings"))
        request = message["id"] if "id" in message else json.loads(_LAST_ID.findall(tail)[0])
    except (ValueError, IndexError):
        return None
    if "method" in message:
        return None
    result = mapping(message.get("result"))
    key = "contents" if "contents" in result else "content"
    if key not in result and "structuredContent" not in result:
        error = {"code": types.INTERNAL_ERROR, "message": f"the answer is over {MAX_RESULT_BYTES:,} bytes"}
        return orjson.dumps({"jsonrpc": "2.0", "id": request, "error": error})
    blocks, cut = sequence(result.get(key)), "other"
    if blocks and next(reversed(result)) == key:  # the limit fell in the last block
        last = mapping(blocks.pop())
        last = mapping(last.get("resource", last))
        if isinstance(text := last.get("text"), str):
            blocks.append({"type": "text", "uri": last.get("uri", ""), "mimeType": last.get("mimeType"), "text": text})
            cut = "text"
    kept: dict[str, Any] = {key: blocks, "isError": bool(result.get("isError") or _IS_ERROR.search(tail))}
    kept |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", "_meta": {CUT: cut}}
    # In ASCII: the SDK copies it as text, where one emoji would make every character take four bytes.
    return json.dumps({"jsonrpc": "2.0", "id": request, "result": kept}).encode()


class _Decoder(codecs.IncrementalDecoder):
    def __init__(self, errors: str = "replace") -> None:
        super().__init__(errors)
        self._messages = Messages()

    def decode(self, input: Any, final: bool = False) -> str:
        return self._messages.feed(input).decode()


# An encoding is the SDK's one way in between a child's output and its parser.
STDIO_ENCODING = "turnout_messages"
_CODEC = codecs.CodecInfo(codecs.utf_8_encode, codecs.utf_8_decode, incrementaldecoder=_Decoder, name=STDIO_ENCODING)
codecs.register({STDIO_ENCODING: _CODEC}.get)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        messages = Messages(lines="text/event-stream" in self._response.headers.get("content-type", "").lower())
        async for chunk in self._response.aiter_bytes():
            await messages.turn(chunk)
            if whole := messages.feed(chunk):
                yield whole
        await messages.turn()
        yield messages.end()

    async def aclose(self) -> None:
        await self._response.aclose()


def bounded(response: httpx2.Response) -> httpx2.Response:
    """The same response, whose body goes through `Messages`."""
    headers = [pair for pair in response.headers.multi_items() if pair[0] not in ("content-encoding", "content-length")]
    same = httpx2.Response(response.status_code, headers=headers, stream=_Body(response), request=response.request)
    same.next_request = response.next_request
    return same
