"""A plain tool loop on Chat Completions. The model sees only the tools that Turnout picked.

Needs `pip install openai`, OPENAI_API_KEY (and OPENAI_BASE_URL for another provider), and `turnout serve`.
"""

import json
import os
import sys
from typing import cast

import shop
from openai import OpenAI, omit
from openai.types.chat import ChatCompletionMessageFunctionToolCall, ChatCompletionMessageParam

from turnout_client import Client, Route

MODEL = os.environ.get("MODEL", "gpt-5.4-mini")
MAX_TURNS = 10


def run_tool(turnout: Client, route: Route, request: ChatCompletionMessageFunctionToolCall) -> str:
    if (tool := route.find(request.function.name)) is None:
        return "Error: there is no such tool."
    try:
        arguments = json.loads(request.function.arguments)
        with turnout.call(route, tool.id, call_id=request.id) as call:
            call.output = shop.FUNCTIONS[tool.name](**arguments)
    except Exception as error:  # Turnout has been told; now the model is
        return f"Error: {error}"
    return json.dumps(call.output)


def answer(turnout: Client, openai: OpenAI, question: str) -> str:
    messages: list[ChatCompletionMessageParam] = [{"role": "user", "content": question}]
    for _ in range(MAX_TURNS):
        # A new route each turn, so that a tool that is held back makes room for its stand-in.
        route = turnout.route(question, k=2, sources=[shop.CATALOG], format="openai")
        notes: list[ChatCompletionMessageParam] = [{"role": "system", "content": route.note}] if route.note else []
        reply = openai.chat.completions.create(model=MODEL, messages=notes + messages, tools=route.definitions or omit)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content or ""
        messages.append(cast(ChatCompletionMessageParam, message.to_dict()))
        for request in message.tool_calls:
            if request.type == "function":
                result = run_tool(turnout, route, request)
                messages.append({"role": "tool", "tool_call_id": request.id, "content": result})
    return f"No answer in {MAX_TURNS} turns."


if __name__ == "__main__":
    with Client() as turnout, OpenAI() as openai:
        turnout.put_catalog(shop.CATALOG, shop.DEFINITIONS)
        print(answer(turnout, openai, " ".join(sys.argv[1:]) or "Where is the parcel for order 1182?"))
