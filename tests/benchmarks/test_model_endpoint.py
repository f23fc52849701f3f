"""The loopback model speaks to the providers' own SDKs, and refuses what the providers refuse."""

import json

import httpx
import pytest

from tests.support.model_endpoint import Call, ModelEndpoint, Step
from tests.support.model_endpoint.messages import ADDITION_BETA
from tests.support.sdk_types import sdk

CLAUDE, GPT = "claude-sonnet-5-5", "gpt-5.5"
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}
USER = {"role": "user", "content": "Refund order 7"}
REFUND = Step("refund", "give money back", {"order": 7})


@pytest.fixture(scope="module")
def model():
    with ModelEndpoint() as model:
        yield model


@pytest.fixture(scope="module")
def http(model):
    with httpx.Client(base_url=model.url) as http:
        yield http


def tool(name, **more):
    return {"name": name, "input_schema": SCHEMA, **more}


def function(name, **more):
    return {"type": "function", "name": name, "parameters": SCHEMA, **more}


def chat_tool(name, **more):
    return {"type": "function", "function": {"name": name, "parameters": SCHEMA, **more}}


def answered(*content):
    return [
        USER,
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t1", "name": "search_tools", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": list(content)}]},
    ]


REFERENCE = {"type": "tool_reference", "tool_name": "refund"}
ADDITION = {
    "role": "system",
    "content": [{"type": "tool_addition", "tool": {"type": "tool_reference", "name": "refund"}}],
}
DEFERRED = [tool("search_tools"), tool("refund", defer_loading=True)]
ADDED = {"type": "additional_tools", "role": "developer", "tools": [function("refund")]}
CALL = {"type": "function_call", "call_id": "c1", "name": "refund", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "c1", "output": "ok"}
CHAT_CALL = {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "refund", "arguments": "{}"}}]}
BASES = {
    "/messages": {"model": CLAUDE, "max_tokens": 9, "messages": [USER]},
    "/responses": {"model": GPT, "input": [USER]},
    "/chat/completions": {"model": GPT, "messages": [USER]},
}


@pytest.mark.parametrize(
    ("path", "fields", "refusal"),
    [
        ("/messages", {"tools": [tool("shop/refund")]}, "does not match"),
        ("/messages", {"tools": [tool("refund"), tool("refund")]}, "unique"),
        ("/messages", {"tools": DEFERRED[1:]}, "must not be deferred"),
        ("/messages", {"tools": DEFERRED, "model": "claude-3-haiku"}, "does not support defer_loading"),
        ("/messages", {"tools": DEFERRED[:1], "messages": answered(REFERENCE)}, "not found in available tools"),
        ("/messages", {"tools": DEFERRED, "messages": answered(REFERENCE, {"type": "text", "text": "a"})}, "mix"),
        ("/messages", {"messages": [*answered()[:2], USER]}, "needs its tool_result"),
        ("/messages", {"messages": answered()[2:]}, "has no tool_use"),
        ("/messages", {"tools": DEFERRED, "messages": [USER, ADDITION]}, "needs its beta"),
        ("/messages", {"tools": DEFERRED, "messages": [USER, ADDITION], "model": "claude-sonnet-5"}, "this model"),
        ("/messages", {"messages": [USER, {"role": "system", "content": "Be brief."}, USER]}, "must follow a user"),
        ("/responses", {"tools": [function(f"f{n}") for n in range(129)]}, "longer than 128"),
        ("/responses", {"tools": [function("refund", defer_loading=True)]}, "need tool_search"),
        ("/responses", {"tools": [{"type": "tool_search"}], "model": "gpt-4o"}, "does not support tool_search"),
        ("/responses", {"input": [USER, CALL]}, "No tool output"),
        ("/responses", {"input": [USER, OUTPUT]}, "No call found"),
        ("/responses", {"input": [USER, ADDED, CALL, OUTPUT]}, "Missing namespace"),
        ("/chat/completions", {"tools": [chat_tool(f"f{n}") for n in range(129)]}, "longer than 128"),
        ("/chat/completions", {"tools": [chat_tool("f" * 65)]}, "does not match"),
        ("/chat/completions", {"tools": [chat_tool("refund", strict=True)]}, "not strict"),
        ("/chat/completions", {"tools": []}, "empty"),
        ("/chat/completions", {"messages": [USER, CHAT_CALL, USER]}, "needs a tool message"),
        ("/chat/completions", {"messages": [{"content": "Hello"}]}, "malformed"),
    ],
)
def test_what_is_refused(model, http, path, fields, refusal):
    model.play()
    reply = http.post(path, json=BASES[path] | fields)
    assert reply.status_code == 400
    assert refusal in reply.json()["error"]["message"]


@pytest.mark.parametrize(
    "change", [{"tools": DEFERRED}, {"system": "Be brief."}, {"messages": [{"role": "user", "content": "Hello"}]}]
)
def test_nothing_may_change_before_a_thinking_block(model, http, change):
    model.play()
    first = BASES["/messages"] | {"tools": DEFERRED[:1]}
    later = [{"role": "assistant", "content": http.post("/messages", json=first).json()["content"]}, USER]
    assert http.post("/messages", json=first | {"messages": [USER, *later]}).status_code == 200
    assert not model.changes
    changed = first | change
    reply = http.post("/messages", json=changed | {"messages": changed["messages"] + later})
    assert "bound to a different conversation" in reply.text
    assert len(model.changes) == 1


def test_a_deferred_tool_is_shown_and_paid_for_only_once_it_is_revealed(model, http):
    model.play(REFUND)
    first = BASES["/messages"] | {"tools": DEFERRED}
    for messages in ([USER], answered(REFERENCE), [USER, ADDITION]):
        http.post("/messages", json=first | {"messages": messages}, headers={"anthropic-beta": ADDITION_BETA})
    assert [list(prompt.tools) for prompt in model.prompts] == [["search_tools"], *[["search_tools", "refund"]] * 2]
    assert ["".join(prompt.read).count("input_schema") for prompt in model.prompts] == [1, 2, 2]
    assert (model.agent.searched, model.agent.missed, model.refusals) == ([REFUND], [], [])


@pytest.mark.parametrize(
    ("text", "made"),
    [(json.dumps([tool("refund")]), {"name": "refund", "arguments": {"order": 7}}), ('{"name": "refund"}', None)],
)
def test_a_definition_in_text_is_called_through_the_dispatcher(model, http, text, made):
    model.play(REFUND)
    dispatcher = chat_tool("call_tool", parameters={"type": "object", "properties": {"name": {}, "arguments": {}}})
    request = {"model": GPT, "tools": [dispatcher], "messages": [{"role": "user", "content": text}]}
    calls = http.post("/chat/completions", json=request).json()["choices"][0]["message"].get("tool_calls")
    assert (calls and json.loads(calls[0]["function"]["arguments"])) == made
    assert model.agent.missed == ([] if made else [REFUND])


def test_the_agent_searches_once_for_a_step(model, http):
    model.play(REFUND, "Sorry.")
    request = BASES["/chat/completions"] | {"tools": [chat_tool("search_tools")]}
    search, answer = (http.post("/chat/completions", json=request).json()["choices"][0]["message"] for _ in range(2))
    assert json.loads(search["tool_calls"][0]["function"]["arguments"]) == {"query": REFUND.query}
    assert answer["content"] == "Sorry."
    assert model.agent.missed == [REFUND]


def test_the_sdks_read_its_streams(model):
    anthropic = sdk("anthropic").Anthropic(base_url=model.origin, api_key="none")
    openai = sdk("openai").OpenAI(base_url=model.url, api_key="none")
    model.play(then=Call("refund", {"order": 7}))
    with anthropic.messages.stream(**BASES["/messages"]) as stream:
        assert stream.get_final_message().content[-1].input == {"order": 7}
    with openai.responses.stream(**BASES["/responses"]) as stream:
        assert stream.get_final_response().output[-1].arguments == '{"order":7}'
    with openai.chat.completions.stream(**BASES["/chat/completions"]) as stream:
        assert stream.get_final_completion().choices[0].message.tool_calls[0].function.arguments == '{"order":7}'
    model.play()
    with anthropic.messages.stream(**BASES["/messages"]) as stream:
        assert stream.get_final_text() == "Done."
    with openai.responses.stream(**BASES["/responses"]) as stream:
        assert stream.get_final_response().output_text == "Done."


def test_text_is_paid_for_without_the_escapes_of_the_wire(model, http):
    model.play()
    text = 'It said:\n{"path": "C:\\\\new"}'
    http.post("/chat/completions", json={"model": GPT, "messages": [{"role": "user", "content": text}]})
    assert text in model.prompts[0].read[0]
