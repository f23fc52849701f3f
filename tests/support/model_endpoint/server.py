"""Serves the three APIs on one port."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from typing import Any, Self

import orjson

from tests.support.model_endpoint.agent import Fault, Line, ScriptedAgent, line_of
from tests.support.model_endpoint.chat import ChatCompletions
from tests.support.model_endpoint.messages import Messages
from tests.support.model_endpoint.prompts import Json, Prompt
from tests.support.model_endpoint.responses import Responses


class ModelEndpoint(ThreadingHTTPServer):
    """Plays one conversation at a time. A `lenient` one notes what a provider would refuse, and answers anyway."""

    def __init__(self, *, lenient: bool = False) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.lenient = lenient
        self.origin = f"http://127.0.0.1:{self.server_port}"  # the base URL for Anthropic's SDK
        self.url = f"{self.origin}/v1"  # for OpenAI's
        self.environment = {
            "ANTHROPIC_BASE_URL": self.origin,
            "ANTHROPIC_API_KEY": "none",
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": "none",
        }
        self.closing = threading.Event()
        self.play()

    def play(self, *script: Line, then: Line = "Done.") -> None:
        """Begin a conversation. When the script has run out, each request gets `then`."""
        self.agent = ScriptedAgent(script, then)
        self.prompts: list[Prompt] = []
        self.apis = {"messages": Messages(), "responses": Responses(), "completions": ChatCompletions()}

    @property
    def refusals(self) -> list[str]:
        return [refusal for prompt in self.prompts for refusal in prompt.refusals]

    @property
    def changes(self) -> list[str]:
        """For each request that isn't the one before with something added, the first thing that it changed."""
        return [
            next(f"{old[:300]} -> {new[:300]}" for old, new in zip(a.sent, [*b.sent, ""], strict=False) if old != new)
            for a, b in pairwise(self.prompts)
            if not b.extends(a)
        ]

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ModelEndpoint

    def do_PUT(self) -> None:
        """`play`, for a test in another language."""
        self.server.play(*map(line_of, self._body()))
        self._send(200, b"{}")

    def do_GET(self) -> None:
        """What came of that, and what the last request held."""
        model, last = self.server, self.server.prompts[-1]
        seen = {
            "refusals": model.refusals,
            "changes": model.changes,
            "searched": [step.tool for step in model.agent.searched],
            "missed": [step.tool for step in model.agent.missed],
            "tools": list(last.tools),
            "texts": last.texts,
            "results": last.results,
            "last": last.body,
        }
        self._send(200, orjson.dumps(seen))

    def do_POST(self) -> None:
        body = self._body()
        prompt = Prompt(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        api = self.server.apis[self.path.partition("?")[0].rpartition("/")[2]]
        try:
            api.read(prompt)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            prompt.refusals.append(f"The request is malformed: {error!r}")
        self.server.prompts.append(prompt)
        if prompt.refusals and not self.server.lenient:
            refusal = {"type": "invalid_request_error", "message": prompt.refusals[0], "param": None, "code": None}
            self._send(400, orjson.dumps({"type": "error", "error": refusal}))
        elif isinstance(reply := self.server.agent.reply(prompt), Fault):
            self._fail(reply)
        elif body.get("stream"):
            events = b"".join(map(_event, api.stream(api.write(prompt, reply))))
            end = b"data: [DONE]\n\n" if isinstance(api, ChatCompletions) else b""
            self._send(200, events + end, "text/event-stream")
        else:
            self._send(200, orjson.dumps(api.write(prompt, reply)))

    def _body(self) -> Any:
        return orjson.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def _fail(self, fault: Fault) -> None:
        if fault.status == "hang":
            self.server.closing.wait()
        elif fault.status != "drop":
            self._send(fault.status, fault.body.encode())

    def _send(self, status: int, body: bytes, content_type: str = "application/json") -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(body)


def _event(event: Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return name.encode() + b"data: " + orjson.dumps(event) + b"\n\n"
