"""An agent of each framework, and a plain loop, behind one interface. Their models are the loopback endpoint's.

`Rig(endpoint, turnout, catalog, functions, model, **options).ask(question, *script)` goes on with the conversation. A
model is an API and a name. Between two questions the history is saved as JSON and read again, as by a restart.
"""

import asyncio
import json
from functools import cache

from tests.support.model_endpoint import Call
from tests.support.sdk_types import sdk

RULE = "Be brief."
PICTURE = "iVBORw0KGgo="

CHAT = ("openai", "gpt-5.4")
RESPONSES = ("openai-responses", "gpt-5.4")
OLD_RESPONSES = ("openai-responses", "gpt-4.1")  # has no tool_search
OTHER_RESPONSES = ("openai-responses", "llama-4")
CLAUDE = ("anthropic", "claude-sonnet-5-5")
OLD_CLAUDE = ("anthropic", "claude-sonnet-5")  # has no tool_addition
OTHER_CLAUDE = ("anthropic", "kimi-k2")


class Rig:
    def __init__(self, endpoint, turnout, catalog, functions, model=CHAT, *, stream=False, **options):
        self.endpoint, self.stream, (self.api, self.name) = endpoint, stream, model
        self.history = []
        self.build(turnout, catalog, functions, options)
        endpoint.play()

    def ask(self, question, *script):
        """Return the requests that were made for this question. None is a message with only a picture."""
        start = len(self.endpoint.prompts)
        self.endpoint.agent.__init__(script, "Done.")
        self.history = json.loads(json.dumps(self.run(question)))
        assert not self.endpoint.refusals
        assert not self.endpoint.changes
        return self.endpoint.prompts[start:]

    def forget(self):
        """Begin another conversation."""
        self.history = []
        self.endpoint.play()


def shown(prompt):
    """Return the agent's tools that a request lets the model call, in whichever way."""
    lines = (line for text in prompt.texts for line in text.splitlines() if line.startswith('{"name":'))
    names = {*prompt.tools, *(json.loads(line)["name"] for line in lines)}
    return names - {"search_tools", "tool_search", "call_tool"}


@cache
def openai_client(url, *, awaited=True):
    openai = sdk("openai")
    return (openai.AsyncOpenAI if awaited else openai.OpenAI)(base_url=url, api_key="none", max_retries=0)


@cache
def anthropic_client(origin, *, awaited=True):
    anthropic = sdk("anthropic")
    return (anthropic.AsyncAnthropic if awaited else anthropic.Anthropic)(
        base_url=origin, api_key="none", max_retries=0
    )


@cache
def _chat_model(origin, api, name):
    if api == "anthropic":
        return sdk("langchain_anthropic").ChatAnthropic(model=name, base_url=origin, api_key="none", max_tokens=99)
    responses = api == "openai-responses"
    return sdk("langchain_openai").ChatOpenAI(
        model=name, base_url=f"{origin}/v1", api_key="none", use_responses_api=responses, max_retries=0
    )


class LangChain(Rig):
    def build(self, turnout, catalog, functions, options):
        sdk("langchain")
        from langchain.agents import create_agent

        from turnout_client.adapters.langchain import TurnoutMiddleware

        self.middleware = TurnoutMiddleware(turnout, catalog, **options)
        self.agent = create_agent(self.model(), functions, system_prompt=RULE, middleware=[self.middleware])

    def model(self):
        return _chat_model(self.endpoint.origin, self.api, self.name)

    def run(self, question):
        from langchain_core.messages import messages_from_dict, messages_to_dict

        content = question or [{"type": "image", "base64": PICTURE, "mime_type": "image/png"}]
        state = {"messages": [*messages_from_dict(self.history), {"role": "user", "content": content}]}
        return messages_to_dict(self.invoke(state)["messages"])

    def invoke(self, state):
        if not self.stream:
            return self.agent.invoke(state)
        events = self.agent.stream(state, stream_mode=["messages", "values"])
        return [value for mode, value in events if mode == "values"][-1]


class AsyncLangChain(LangChain):
    def invoke(self, state):
        return asyncio.run(self.agent.ainvoke(state))


class LangGraph(LangChain):
    def build(self, turnout, catalog, functions, options):
        super().build(turnout, catalog, [], options)
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.prebuilt import tools_condition

        model = self.middleware.bind_tools(self.model(), functions)
        graph = StateGraph(MessagesState).add_node("tools", self.middleware.tool_node(functions))
        graph.add_node("model", lambda state: {"messages": [model.invoke([("system", RULE), *state["messages"]])]})
        graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
        self.agent = graph.compile()


class OpenAIAgents(Rig):
    def build(self, turnout, catalog, functions, options):
        agents = sdk("agents")
        from turnout_client.adapters.openai_agents import TurnoutAgent

        agents.set_tracing_disabled(True)
        tools = [tool if isinstance(tool, agents.FunctionTool) else agents.function_tool(tool) for tool in functions]
        self.agent = TurnoutAgent(
            name=catalog, instructions=RULE, model=self.model(), tools=tools, turnout=turnout, **options
        )

    def model(self):
        agents = sdk("agents")
        kind = agents.OpenAIChatCompletionsModel if self.api == "openai" else agents.OpenAIResponsesModel
        return kind(self.name, openai_client(self.endpoint.url))

    def run(self, question):
        content = question or [{"type": "input_image", "image_url": f"data:image/png;base64,{PICTURE}"}]
        return asyncio.run(self.result([*self.history, {"role": "user", "content": content}])).to_input_list()

    async def result(self, given, **options):
        from agents import Runner

        if not self.stream:
            return await Runner.run(self.agent, given, **options)
        result = Runner.run_streamed(self.agent, given, **options)
        self.events = [event async for event in result.stream_events()]
        return result


class PydanticAI(Rig):
    def build(self, turnout, catalog, functions, options):
        pydantic_ai = sdk("pydantic_ai")
        from turnout_client.adapters.pydantic_ai import TurnoutCapability

        self.capability = TurnoutCapability(turnout, catalog, **options)
        self.agent = pydantic_ai.Agent(self.model(), instructions=RULE, tools=functions, capabilities=[self.capability])

    def model(self):
        if self.api == "anthropic":
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            provider = AnthropicProvider(anthropic_client=anthropic_client(self.endpoint.origin))
            return AnthropicModel(self.name, provider=provider, settings={"max_tokens": 99})
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        kind = OpenAIChatModel if self.api == "openai" else OpenAIResponsesModel
        return kind(self.name, provider=OpenAIProvider(openai_client=openai_client(self.endpoint.url)))

    def run(self, question):
        from pydantic_ai import BinaryContent, ModelMessagesTypeAdapter

        prompt = question or [BinaryContent(b"a broken kettle", media_type="image/png")]
        history = ModelMessagesTypeAdapter.validate_json(json.dumps(self.history))
        return json.loads(asyncio.run(self._result(prompt, history)).all_messages_json())

    async def _result(self, prompt, history):
        if not self.stream:
            return await self.agent.run(prompt, message_history=history)
        async with self.agent.run_stream(prompt, message_history=history) as result:
            await result.get_output()
        return result


class Loop(Rig):
    awaited = False

    def build(self, turnout, catalog, functions, options):
        from turnout_client import AsyncToolbox, Toolbox

        kind = AsyncToolbox if self.awaited else Toolbox
        self.toolbox = kind(turnout, catalog, functions, api=self.api, model=self.name, **options)

    def run(self, question):
        url = f"data:image/png;base64,{PICTURE}"
        picture = {
            "anthropic": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PICTURE}},
            "openai-responses": {"type": "input_image", "image_url": url},
            "openai": {"type": "image_url", "image_url": {"url": url}},
        }
        messages = [*self.history, {"role": "user", "content": question or [picture[self.api]]}]
        self.loop(messages)
        return messages

    def loop(self, messages):
        while self.toolbox.run(messages, self.reply(self.toolbox.request(messages))):
            pass

    def reply(self, request):
        if self.api == "anthropic":
            api, final = anthropic_client(self.endpoint.origin, awaited=self.awaited).messages, "get_final_message"
            request["max_tokens"] = 99
        elif self.api == "openai":
            api, final = openai_client(self.endpoint.url, awaited=self.awaited).chat.completions, "get_final_completion"
        else:
            api, final = openai_client(self.endpoint.url, awaited=self.awaited).responses, "get_final_response"
        if not self.stream:
            return api.create(**request)
        with api.stream(**request) as stream:
            return getattr(stream, final)()


class AsyncLoop(Loop):
    awaited = True

    def loop(self, messages):
        async def loop():
            while await self.toolbox.run(messages, await self.reply(await self.toolbox.request(messages))):
                pass

        asyncio.run(loop())


def refund_order(order_id: int) -> str:
    """Give a customer their money back."""
    return f"refunded {order_id}"


def track_parcel(order_id: int) -> str:
    """Find where an order's parcel is."""
    raise ConnectionError("the carrier is down")


def forecast(city: str) -> str:
    """Forecast the weather in a city."""
    return "rain"


def translate(text: str) -> str:
    """Translate text into French."""
    return "oui"


def add_vectors(collection: str) -> dict[str, str]:
    """Store embeddings for similarity search."""
    return {"status": "There is no such place. Please create the collection first."}


def create_collection(name: str) -> str:
    """Set up an empty table."""
    return "created"


def book_room(room_id: str) -> str:
    """Reserve a meeting room. Its id comes from floor_plan."""
    return "booked"


def floor_plan() -> str:
    """Describe the building."""
    return "r1, r2"


TOOLS = [refund_order, track_parcel, forecast, translate]
MORE_TOOLS = [*TOOLS, add_vectors, create_collection, book_room, floor_plan]
NAMES = {tool.__name__ for tool in TOOLS}
REFUND = Call("refund_order", {"order_id": 1182})


def spares(count):
    """Make tools of no use."""
    functions = [lambda: "spare" for _ in range(count)]
    for number, function in enumerate(functions):
        function.__name__, function.__doc__ = f"spare_{number}", "Nothing of use."
    return functions
