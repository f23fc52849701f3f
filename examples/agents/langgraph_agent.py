"""A LangGraph agent with Turnout's middleware, which reveals its tools as they are needed and reports how they did.

Needs `pip install langchain langchain-openai`, OPENAI_API_KEY, and `turnout serve`. Any chat model with tools will do.
"""

import asyncio
import os
import sys

import shop
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_openai import ChatOpenAI

from turnout_client import AsyncClient
from turnout_client.adapters.langchain import TurnoutMiddleware

MODEL = os.environ.get("MODEL", "gpt-5.4-mini")


async def main(question: str) -> None:
    async with AsyncClient() as turnout:
        # The first hands a tool's exception to the model. Turnout's comes after it, and so sees the exception itself.
        middleware = [ToolRetryMiddleware(max_retries=0), TurnoutMiddleware(turnout, shop.CATALOG, k=2)]
        agent = create_agent(ChatOpenAI(model=MODEL), shop.TOOLS, middleware=middleware)
        state = await agent.ainvoke({"messages": question}, {"recursion_limit": 30})
    print(state["messages"][-1].text)


if __name__ == "__main__":
    asyncio.run(main(" ".join(sys.argv[1:]) or "Where is the parcel for order 1182?"))
