"""An agent of each framework behind one interface, with a model that follows a script.

`Rig(turnout, catalog, functions, **options).ask(question, *calls)` goes on with the conversation. The model makes the
calls, each `(name, arguments)`, one a turn, and then answers. It returns the tools that the model saw on each turn.
"""

import asyncio
import uuid

from tests.support.sdk_types import sdk

RULE = "Be brief."


class Rig:
    def __init__(self, turnout, catalog, functions, **options):
        self.history, self.script, self.seen = [], [], []
        self.build(turnout, catalog, functions, options)

    def ask(self, question, *calls):
        self.script[:], self.seen[:] = calls, []
        self.history = self.run(question)
        return self.seen[:]

    def step(self, shown, instructions=None):
        """The model's next call, with an id, or None."""
        self.instructions = instructions or ""
        self.seen.append(list(shown))
        return (*self.script.pop(0), uuid.uuid4().hex) if self.script else None


class LangChain(Rig):
    def build(self, turnout, catalog, functions, options):
        sdk("langchain")
        from langchain.agents import create_agent

        from turnout_client.adapters.langchain import TurnoutMiddleware

        self.middleware = TurnoutMiddleware(turnout, catalog, **options)
        self.agent = create_agent(self.model(), functions, system_prompt=RULE, middleware=[self.middleware])

    def model(self):
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.outputs import ChatGeneration, ChatResult

        step = self.step

        class Scripted(BaseChatModel):
            _llm_type = "scripted"

            def bind_tools(self, tools, **_):
                return self.bind(shown=[getattr(tool, "name", tool) for tool in tools])

            def _generate(self, messages, stop=None, run_manager=None, shown=(), **_):
                call = step(shown, messages[0].text if messages[0].type == "system" else None)
                calls = [dict(zip(("name", "args", "id"), call, strict=True))] if call else []
                return ChatResult(generations=[ChatGeneration(message=AIMessage("Done.", tool_calls=calls))])

        return Scripted()

    def run(self, question):
        return self.agent.invoke({"messages": [*self.history, ("user", question)]})["messages"]


class AsyncLangChain(LangChain):
    def run(self, question):
        return asyncio.run(self.agent.ainvoke({"messages": [*self.history, ("user", question)]}))["messages"]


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
        from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

        def respond(request):
            call = self.step((tool.name for tool in request.tools), request.system_instructions)
            return [function_call(*call[:2], call_id=call[2]) if call else assistant_message("Done.")]

        return ScriptedModel([ModelStep.respond(respond) for _ in range(20)])

    def run(self, question):
        from agents import Runner

        self.result = asyncio.run(Runner.run(self.agent, [*self.history, {"role": "user", "content": question}]))
        return self.result.to_input_list()


class PydanticAI(Rig):
    def build(self, turnout, catalog, functions, options):
        pydantic_ai = sdk("pydantic_ai")
        from turnout_client.adapters.pydantic_ai import TurnoutCapability

        capability = TurnoutCapability(turnout, catalog, **options)
        self.agent = pydantic_ai.Agent(self.model(), instructions=RULE, tools=functions, capabilities=[capability])

    def model(self):
        from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
        from pydantic_ai.models.function import DeltaToolCall, FunctionModel

        def respond(_messages, info):
            call = self.step((tool.name for tool in info.function_tools), info.instructions)
            return ModelResponse([ToolCallPart(*call) if call else TextPart("Done.")])

        async def stream(messages, info):
            [part] = respond(messages, info).parts
            if isinstance(part, TextPart):
                yield part.content
            else:
                yield {0: DeltaToolCall(part.tool_name, part.args_as_json_str(), tool_call_id=part.tool_call_id)}

        return FunctionModel(respond, stream_function=stream)

    def run(self, question):
        return asyncio.run(self.agent.run(question, message_history=self.history)).all_messages()


def refund_order(order_id: int) -> str:
    """Give a customer their money back."""
    return "refunded"


def track_parcel(order_id: int) -> str:
    """Find where an order's parcel is."""
    raise ConnectionError("the carrier is down")


def forecast(city: str) -> str:
    """Forecast the weather in a city."""
    return "rain"


def translate(text: str) -> str:
    """Translate text into French."""
    return "oui"


TOOLS = [refund_order, track_parcel, forecast, translate]
NAMES = [tool.__name__ for tool in TOOLS]
REFUND = ("refund_order", {"order_id": 1182})
