"""A plain loop on OpenAI's Responses API, on asyncio, with Turnout as the model's tool search.

Needs `pip install openai`, OPENAI_API_KEY, and `turnout serve`.
"""

import asyncio
import os
import sys

import shop
from openai import AsyncOpenAI

from turnout_client import AsyncClient, AsyncToolbox

MODEL = os.environ.get("MODEL", "gpt-5.4-mini")
MAX_STEPS = 10


async def answer(toolbox: AsyncToolbox, openai: AsyncOpenAI, question: str) -> str:
    messages = [{"role": "user", "content": question}]
    for _ in range(MAX_STEPS):
        reply = await openai.responses.create(**await toolbox.request(messages))
        if not await toolbox.run(messages, reply):
            return str(reply.output_text)
    return f"No answer in {MAX_STEPS} steps."


async def main(question: str) -> None:
    async with AsyncClient() as turnout, AsyncOpenAI() as openai:
        toolbox = AsyncToolbox(turnout, shop.CATALOG, shop.TOOLS, api="openai-responses", model=MODEL, k=2)
        print(await answer(toolbox, openai, question))


if __name__ == "__main__":
    asyncio.run(main(" ".join(sys.argv[1:]) or "Where is the parcel for order 1182?"))
