"""Each example runs as a script, with its real SDK and the real server. Only the model is played by a script."""

import json
import runpy

import pytest

from tests.support.machine import ROOT
from tests.support.model_endpoint import ModelEndpoint, Step
from tests.support.sdk_types import check, sdk

EXAMPLES = ROOT / "examples/agents"
CHAT = "openai.types.chat.completion_create_params.CompletionCreateParamsNonStreaming"
RESPONSES = "openai.types.responses.response_create_params.ResponseCreateParamsNonStreaming"
MESSAGES = "anthropic.types.beta.message_create_params.MessageCreateParamsNonStreaming"


@pytest.mark.parametrize(
    ("script", "needs", "request_type"),
    [
        ("openai_loop.py", "openai", CHAT),
        ("openai_tool_search.py", "openai", RESPONSES),
        ("anthropic_tool_search.py", "anthropic", MESSAGES),
        ("langgraph_agent.py", "langchain", CHAT),
    ],
)
def test_an_example_finishes_its_task(script, needs, request_type, client_server, monkeypatch, capsys, counts):
    sdk(needs)
    order = {"order_id": "1182"}
    with ModelEndpoint() as model:
        stock = Step("check_stock", "count what is in the warehouse", {"item": "kettle"})
        model.play(Step("track_parcel", "", order), Step("get_order", "", order), stock, "It has shipped.")
        turnout = {"TURNOUT_URL": client_server.url, "TURNOUT_TOKEN": client_server.tokens["operator"]}
        for name, value in (model.environment | turnout | {"LANGSMITH_TRACING_V2": "false"}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("MODEL", raising=False)
        monkeypatch.setattr("sys.argv", [script])
        monkeypatch.syspath_prepend(EXAMPLES)
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
    counted = {tool: counts(f"example-shop/{tool}") for tool in ("track_parcel", "get_order", "check_stock")}
    for tool in counted:
        client_server.http.post(f"/tools/example-shop/{tool}/reset")
    assert counted == {"track_parcel": {"failure": 1}, "get_order": {"success": 1}, "check_stock": {"success": 1}}
    assert capsys.readouterr().out == "It has shipped.\n"
    assert not model.changes
    down, shipped, *_, in_stock = model.prompts[-1].results
    assert "not answering" in down
    assert (json.loads(shipped)["status"], json.loads(in_stock)["in_stock"]) == ("shipped", 12)
    check(request_type, model.prompts[-1].body)
