"""What twenty searches of one client cost, when repeated definitions are brief and when they are whole."""

from collections.abc import Callable, Collection, Sequence

from mcp import types

from benchmarks.tasks.conversations import read_conversations
from tests.support.mcp_peers import words_of

SEARCHES = 20

Session = Callable[[Sequence[str]], list[types.CallToolResult]]


def report(session: Session, count: Callable[[str], int], tool_names: Collection[str]) -> None:
    """The queries are the model-written steps of the tasks benchmark that these tools serve, in their order."""
    conversations = [one for one in read_conversations("test") if one.agent == "assistant"]
    steps = [step for one in conversations for turn in one.turns for step in turn.steps]
    queries = [step.query for step in steps if step.tool in tool_names or step.tool.partition("_")[2] in tool_names]
    runs = [queries[end - SEARCHES : end] for end in range(SEARCHES, len(queries) + 1, SEARCHES)]
    ways = {
        "whole every time": [[session([query])[0] for query in run] for run in runs],
        "repeats in brief": [session(run) for run in runs],
    }
    print(f"\n{len(runs)} runs of {SEARCHES} searches, over livemcpbench's tools")
    print(f"{'':<20}{'tokens a run':>14}{'sent before':>13}{'and whole again':>17}")
    for way, replies in ways.items():
        definitions = before = whole_again = 0
        for run in replies:
            seen = set()
            for tool in (tool for reply in run for tool in reply.structured_content["tools"]):
                definitions += 1
                before += tool["id"] in seen
                whole_again += tool["id"] in seen and "brief" not in tool
                seen.add(tool["id"])
        spent = sum(count(words_of(reply)) for run in replies for reply in run) / len(runs)
        print(f"{way:<20}{spent:>14,.0f}{before / definitions:>13.0%}{whole_again / definitions:>17.0%}")
