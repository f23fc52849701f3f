"""Long results through a real gateway, with its default settings."""

import json
import sqlite3
import zlib
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support.mcp_peers import connected, faulty, in_process, third_party, words_of
from turnout.gateway.results.tokens import fits

TOKEN = "tok-4f9a1c7e5b3d2086aa"
LINES = [f"2026-03-01T10:00:00Z INFO request {number} took {number % 900} ms" for number in range(50_000)]
LINES[41_234] = "2026-03-01T10:00:00Z ERROR Größe: the DISK is full"
LOG = "\n".join(LINES) + "\n"
ROW = {"type": "object", "properties": {"id": {"type": "integer"}, "at": {"pattern": "^2026"}}, "required": ["id"]}
ROWS = {
    "type": "object",
    "properties": {"rows": {"type": "array", "items": {"$ref": "#/$defs/row"}}, "total": {"type": "integer"}},
    "required": ["rows", "total"],
    "additionalProperties": False,
    "$defs": {"row": ROW},
}
TABLE = {"rows": [{"id": number, "at": "2026-03-01"} for number in range(5000)], "total": 5000}
ALL_ROWS = {"type": "object", "properties": {"rows": {"minItems": 5000}}}
PICTURE = {"type": "image", "mimeType": "image/png", "data": "QUJD" * 100_000}


def text(words):
    return {"type": "text", "text": words}


@pytest.fixture(scope="module")
def rig(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("long")
    (folder / "app.log").write_text(LOG, encoding="utf-8")
    tools = [{"name": "rows", "outputSchema": ROWS}, {"name": "all_rows", "outputSchema": ALL_ROWS}]
    (folder / "calls.tools").write_text(json.dumps(tools))
    servers = {
        "files": third_party("filesystem", folder),
        "one": faulty(folder / "calls") | {"env": {"API_TOKEN": TOKEN}},
    }
    config = 'gateway.pin = ["files/read_text_file", "one/rows", "one/all_rows"]'
    with connected(in_process(folder, servers, config, encoder)) as agent:
        agent.tools()  # the client then holds each pinned tool's result to its schema
        yield SimpleNamespace(agent=agent, folder=folder, log=agent.call("files/read_text_file", path="app.log"))


def read(agent, cut, **arguments):
    return agent.use("read_result", {"id": cut.meta["turnout/result"], **arguments})


def all_of(agent, cut):
    pages, offset = [], 0
    while offset is not None:
        page = read(agent, cut, offset=offset)
        assert fits(words_of(page), 20_000)
        pages.append(page.content[0].text)
        offset = page.meta.get("turnout/offset")
    return "".join(pages)


def assert_is_cut(result):
    structured = json.dumps(result.structured_content, separators=(",", ":"), ensure_ascii=False)
    shown = "".join(block.resource.text for block in result.content if block.type == "resource") + words_of(result)
    assert fits(shown + structured, 20_000) and not fits(shown + structured, 15_000)
    assert result.meta["turnout/result"] in words_of(result)


def test_a_long_log_is_cut_at_a_line_and_says_how_large_it_was(rig):
    assert_is_cut(rig.log)
    start, note = (block.text for block in rig.log.content)
    assert not rig.log.is_error and LOG.startswith(start) and start.endswith("\n")
    assert f"{len(LOG):,} characters (lines: 50,000;" in note and f'"offset": {len(start)}' in note
    assert LINES[-1] in note
    assert LOG[len(start) :].startswith(read(rig.agent, rig.log, offset=len(start)).content[0].text)


def test_it_is_searched_and_read_from_its_end(rig):
    found, _ = read(rig.agent, rig.log, find="grÖße: the disk").content
    assert found.text == f"{LOG.index(LINES[41_234])}: {LINES[41_234]}"
    assert "No match" in words_of(read(rig.agent, rig.log, find="ERROR|WARN"))
    assert read(rig.agent, rig.log, find=49_998).content[0].text.endswith(LINES[49_998])
    many = read(rig.agent, rig.log, find="info")
    more = read(rig.agent, rig.log, find="info", offset=many.meta["turnout/offset"])
    assert many.content[0].text.endswith(LINES[99]) and more.content[0].text.splitlines()[0].endswith(LINES[100])
    end = read(rig.agent, rig.log, offset=-100)
    assert end.content[0].text == LOG[-100:] and "this is the end" in words_of(end)


def test_a_mistake_in_reading_is_named(rig):
    assert "has only" in words_of(read(rig.agent, rig.log, offset=10**9))
    assert "search" in words_of(read(rig.agent, rig.log, search="disk"))
    unknown = rig.agent.use("read_result", {"id": "0" * 24})
    assert unknown.is_error and "No result is kept" in words_of(unknown)
    assert not rig.agent.call("read_result", id=rig.log.meta["turnout/result"], find="disk").is_error


def test_the_store_holds_no_id_and_nothing_that_can_be_unpacked(rig):
    with closing(sqlite3.connect(rig.folder / "store.db")) as store:
        records = store.execute("select key, value from records where key like '%results:%'").fetchall()
    assert len(records) > 3 and rig.log.meta["turnout/result"] not in str(records)
    for _, value in records:
        with pytest.raises(zlib.error):
            zlib.decompress(value)


@pytest.mark.parametrize("line", ["磁盘已满。", "Диск переполнен, запись невозможна. ", "🙂👍🏽", "x" * 5, "\0\r\n"])
def test_text_in_any_script_is_cut_and_can_be_read_whole(rig, line):
    whole = line * 25_000 if len(line) < 10 else line * 2000
    cut = rig.agent.call("one/echo", result={"content": [text(whole)]})
    assert_is_cut(cut)
    assert all_of(rig.agent, cut) == whole


def test_several_blocks_share_the_room_and_pictures_and_closing_notes_stay(rig):
    resource = {"type": "resource", "resource": {"uri": "file:///b.log", "text": LOG[:60_000]}}
    content = [text("first"), resource, text(LOG[:30_000]), PICTURE, text("link: /page/2")]
    cut = rig.agent.call("one/echo", result={"content": content, "structuredContent": {"exit": 3}, "isError": True})
    assert_is_cut(cut)
    assert [block.type for block in cut.content] == ["text", "resource", "image", "text", "text"]
    assert (cut.is_error, cut.structured_content, cut.content[-1].text) == (True, {"exit": 3}, "link: /page/2")
    expected = f'first\n[file:///b.log]\n{LOG[:60_000]}\n{LOG[:30_000]}\nlink: /page/2\n{{"exit":3}}'
    assert all_of(rig.agent, cut) == expected


def test_long_structured_content_is_read_as_json(rig):
    cut = rig.agent.call("one/rows", result={"content": [], "structuredContent": TABLE})
    assert_is_cut(cut)
    assert cut.structured_content is None and json.loads(all_of(rig.agent, cut)) == TABLE


@pytest.mark.parametrize(
    ("content", "structured"),
    [
        ([text(LOG[:30_000])], {"result": LOG[:30_000]}),
        ([text(LOG[:30_000])], {"stdout": LOG[:30_000], "exit": 0}),
        ([text(json.dumps({"rows": TABLE["rows"][:800]}))], {"rows": TABLE["rows"][:800]}),
        ([text(json.dumps(row)) for row in TABLE["rows"][:800]], {"result": TABLE["rows"][:800]}),
        ([PICTURE], {"content": [PICTURE]}),
    ],
    ids=["wrapped", "a field", "the same", "a list", "a picture"],
)
def test_what_is_sent_in_both_forms_counts_once(rig, content, structured):
    result = rig.agent.call("one/echo", result={"content": content, "structuredContent": structured})
    assert result.structured_content == structured and len(result.content) == len(content)


def test_a_pinned_tools_cut_result_fits_its_schema(rig):
    log = rig.agent.use("files__read_text_file", {"path": "app.log"})
    assert_is_cut(log)
    assert not log.is_error and log.meta["turnout/result"] in log.structured_content["content"]
    table = rig.agent.use("one__rows", {"result": {"content": [text(json.dumps(TABLE))], "structuredContent": TABLE}})
    assert_is_cut(table)
    rows = table.structured_content["rows"]
    assert not table.is_error and len(rows) > 100 and rows == TABLE["rows"][: len(rows)]


def test_where_no_part_fits_the_schema_it_is_an_error_that_can_still_be_read(rig):
    cut = rig.agent.use("one__all_rows", {"result": {"content": [], "structuredContent": TABLE}})
    assert cut.is_error and "It ran" in words_of(cut) and json.loads(all_of(rig.agent, cut)) == TABLE


def test_a_credential_past_the_cut_stays_masked(rig):
    cut = rig.agent.call("one/echo", result={"content": [text(f"{LOG[:100_000]} key={TOKEN}")]})
    assert "No match" in words_of(read(rig.agent, cut, find=TOKEN[:12]))
    for result in (cut, read(rig.agent, cut, find="key=")):
        assert "replaced a credential" in result.content[-1].text


def test_claude_code_loads_every_listed_tool_at_once(rig):
    assert all(tool.meta["anthropic/alwaysLoad"] is True for tool in rig.agent.tools().values())
