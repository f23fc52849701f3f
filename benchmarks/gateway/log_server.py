"""A server whose one tool returns a log of 10 MB: over stdio, or with a port as MCP over HTTP and as a REST API."""

import json
import random
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

LOG_BYTES = 10_000_000


def log_text(size: int) -> str:
    chance = random.Random(0)
    paths = ("/cart", "/checkout", "/orders", "/login", "/search")
    lines = (
        f"2026-03-01T{number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02}Z INFO handled request "
        f"id={chance.getrandbits(48):012x} path={chance.choice(paths)} status=200 ms={chance.randrange(900)}\n"
        for number in range(size // 80)
    )
    return "".join(lines)[:size]


def answer(request: dict[str, Any], log: str) -> bytes:
    about = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "", "version": ""}}
    called = {"content": [{"type": "text", "text": log}]}
    tools = {"tools": [{"name": "log", "inputSchema": {"type": "object"}}]}
    result = {"initialize": about, "tools/list": tools, "tools/call": called}.get(request["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}).encode()


class Handler(BaseHTTPRequestHandler):
    log = ""

    def do_GET(self) -> None:
        if self.path == "/log":
            self._send(200, "text/plain", self.log.encode())
        else:
            self._send(405, "text/plain", b"")

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "id" in request:
            self._send(200, "text/event-stream", b"event: message\ndata: %b\n\n" % answer(request, self.log))
        else:
            self._send(202, "text/plain", b"")

    def _send(self, status: int, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    Handler.log = log_text(LOG_BYTES)
    if ports := sys.argv[1:]:
        ThreadingHTTPServer.request_queue_size = 64
        ThreadingHTTPServer(("127.0.0.1", int(ports[0])), Handler).serve_forever()
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            sys.stdout.buffer.write(answer(message, Handler.log) + b"\n")
            sys.stdout.flush()
