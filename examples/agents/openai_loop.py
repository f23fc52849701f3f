"""A plain loop on Chat Completions, which works with any model that can call tools.

Needs `pip install openai`, OPENAI_API_KEY (and OPENAI_BASE_URL for another provider), and `turnout serve`.
"""

import os
import sys

import shop
from openai import OpenAI

from turnout_client import Client, Toolbox

MODEL = os.environ.get("MODEL", "gpt-5.4-mini")
MAX_STEPS = 10


def answer(toolbox: Toolbox, openai: OpenAI, question: str) -> str:
    messages = [{"role": "user", "content": question}]
    for _ in range(MAX_STEPS):
        reply = openai.chat.completions.create(**toolbox.request(messages))
        if not toolbox.run(messages, reply):
            return reply.choices[0].message.content or ""
    return f"No answer in {MAX_STEPS} steps."


if __name__ == "__main__":
    with Client() as turnout, OpenAI() as openai:
        toolbox = Toolbox(turnout, shop.CATALOG, shop.TOOLS, api="openai", model=MODEL, k=2)
        print(answer(toolbox, openai, " ".join(sys.argv[1:]) or "Where is the parcel for order 1182?"))
