"""A plain loop on Anthropic's Messages API, with Turnout as Claude's tool search.

Needs `pip install anthropic`, ANTHROPIC_API_KEY, and `turnout serve`.
"""

import os
import sys

import shop
from anthropic import Anthropic

from turnout_client import Client, Toolbox

MODEL = os.environ.get("MODEL", "claude-sonnet-5-5")
MAX_STEPS = 10


def answer(toolbox: Toolbox, anthropic: Anthropic, question: str) -> str:
    messages = [{"role": "user", "content": question}]
    for _ in range(MAX_STEPS):
        request = toolbox.request(messages)
        reply = anthropic.messages.create(max_tokens=4096, cache_control={"type": "ephemeral"}, **request)
        if not toolbox.run(messages, reply):
            return "".join(block.text for block in reply.content if block.type == "text")
    return f"No answer in {MAX_STEPS} steps."


if __name__ == "__main__":
    with Client() as turnout, Anthropic() as anthropic:
        toolbox = Toolbox(turnout, shop.CATALOG, shop.TOOLS, api="anthropic", model=MODEL, k=2)
        print(answer(toolbox, anthropic, " ".join(sys.argv[1:]) or "Where is the parcel for order 1182?"))
