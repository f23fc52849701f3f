import pytest

from tests.support.skill_folders import SKILLS, UNTIDY_LEFT_OUT, UNTIDY_SKILLS, three_skills, untidy
from turnout_client import Client


@pytest.fixture
def operator(client_server):
    with Client(client_server.url, client_server.tokens["operator"], timeout_s=60) as client:
        yield client


def test_a_skill_is_found_by_its_body_which_comes_only_when_asked_for(turnout, tmp_path):
    assert turnout.put_catalog("guides", three_skills(tmp_path)).tools == 3
    route = turnout.route("a post about Quillby the axolotl", sources=["guides"], format="openai")
    listed, skill = turnout.tools("brand-voice"), turnout.tool("guides/brand-voice")
    turnout.delete_catalog("guides")
    assert (route.selected, route.tools[0].kind, route.tools[0].name) == (skill.id, "skill", "brand-voice")
    assert listed.tools and "jargon" not in route.model_dump_json() + listed.model_dump_json()
    assert (skill.kind, skill.description, skill.instructions) == ("skill", *SKILLS["brand-voice"])


def test_a_tool_is_of_its_own_kind(operator, shop):
    tool = operator.tool(f"{shop}/refund")
    assert (tool.kind, tool.instructions) == ("tool", None)
    assert operator.route("refund", sources=[shop]).tools[0].kind == "tool"


def test_bad_files_are_named_in_the_reply_and_the_log(operator, tmp_path, caplog):
    catalog = operator.put_catalog("untidy", str(untidy(tmp_path)))
    operator.delete_catalog("untidy")
    assert (catalog.tools, catalog.left_out) == (len(UNTIDY_SKILLS), UNTIDY_LEFT_OUT)
    assert UNTIDY_LEFT_OUT[0] in caplog.text


@pytest.mark.parametrize("given", ["", "no/such/folder", __file__, '[{"name": "a"}]' * 999], ids=range(4))
def test_a_string_must_name_a_folder(operator, given):
    with pytest.raises(TypeError, match="folder of skills"):
        operator.put_catalog("none", given)
