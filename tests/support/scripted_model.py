"""The loopback model as recovery's tests need it: a script of raw replies, which may be malformed."""

import json

from tests.support.model_endpoint import Fault, ModelEndpoint
from tests.support.model_endpoint.chat import ChatCompletions


def call(tool, arguments, **more):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": "c1", "type": "function", "function": {"name": tool, "arguments": text}, **more}


def calls(*made):
    return {"role": "assistant", "content": None, "tool_calls": list(made)}


def generator(device, p):
    return calls(call("set_generator", {"device": device, "p": p, "q": 0}))


class ScriptedModel(ModelEndpoint):
    """A line of the script is a message, a (status, body), "drop" or "hang". The last line is repeated."""

    def play(self, *script):
        lines = list(map(_as_sent, script)) or [Fault("drop")]
        super().play(*lines, then=lines[-1])
        self.apis["completions"] = _LocalServer()

    @property
    def requests(self):
        return [
            prompt.body | {"path": prompt.path, "authorization": prompt.headers.get("authorization")}
            for prompt in self.prompts
        ]

    def told(self):
        return [request["messages"][-1]["content"] for request in self.requests]


class _LocalServer(ChatCompletions):
    """Also refuses what the chat template of an open model may fail on."""

    def read(self, prompt):
        super().read(prompt)
        messages = prompt.body["messages"]
        prompt.require(messages[-1]["role"] != "assistant", "The last message must not be the assistant's")
        for message in messages:
            prompt.require(isinstance(message["content"], str), "Content must be a string")
            for made in message.get("tool_calls", []):
                prompt.require(made["function"]["name"] in prompt.tools, "A call must be of a declared tool")
                prompt.require(isinstance(json.loads(made["function"]["arguments"]), dict), "Arguments are an object")


def _as_sent(line):
    if isinstance(line, dict):
        return Fault(200, json.dumps({"choices": [{"message": line}]}))
    return Fault(*line) if isinstance(line, tuple) else Fault(line)
