"""A folder of skills as a server, through a real gateway."""

import base64
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.machine import wait_for
from tests.support.mcp_peers import connected, in_process, words_of
from tests.support.skill_folders import SKILLS, skill_text, three_skills, write
from turnout.gateway.servers import read_servers
from turnout.routing.router import Router
from turnout_client.skills import Unreadable, within

PRIVATE, KEY = "the private words", "sk-4f9a8b7c6d5e4f3a2b1c"
FILES = {
    "references/fields.md": "\ufeffEach field has a name.",
    "references/key.md": f"The key is {KEY}",
    "scripts/fill.sh": "#!/bin/sh\ntouch ran\n",
    "assets/logo.png": b"\x89PNG\0",
    "assets/blank.pdf": b"%PDF\0",
    "assets/huge.bin": b"\0" * (2**20 + 1),
    "assets/long.txt": "Some words.\n" * 100_000 + "The end.",
    "assets/at 9\u202fAM.png": "a pointer to a large file",
    "assets/empty.txt": "",
    ".env": PRIVATE,
    ".git/config": PRIVATE,
    "references/.notes": PRIVATE,
}
LINKS = {"alias.md": "references/fields.md", "env": ".env", "leak": "../../private.txt", "up": "../..", "loop": "loop"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The folder that the gateway is given, which is a link."""
    parent = write(tmp_path_factory.mktemp("skills"), {"private.txt": PRIVATE})
    real = write(three_skills(parent / "real"), {"bad/SKILL.md": b"\xff", "payroll/SKILL.md": skill_text("Pay staff")})
    skill = write(real / "pdf-forms", FILES)
    write(skill, {"node_modules/a/index.js": ""} | {f"icons/{number}.svg": "" for number in range(250)})
    write(real, {"pdf-forms-2/file": PRIVATE})
    for link, target in LINKS.items():
        (skill / link).symlink_to(target)
    os.mkfifo(skill / "pipe")
    (parent / "linked").symlink_to(real)
    return parent / "linked"


@pytest.fixture(scope="module")
def agent(folder, encoder):
    entry = {"skills": "linked", "disabledTools": ["payroll"]}
    servers = {"guides": entry, "gone": {"skills": "nowhere"}, "other": {"command": "false", "env": {"API_KEY": KEY}}}
    with connected(in_process(folder.parent, servers, "", encoder)) as agent:
        wait_for(lambda: "guides/" in words_of(agent.use("search_tools", {"query": "forms"})), 280)
        yield agent


def read(agent, skill="pdf-forms", **arguments):
    return agent.use("call_read_only_tool", {"name": f"guides/{skill}", "arguments": arguments})


def test_a_search_reads_the_body_and_keeps_it_back(agent):
    reply = agent.search("a post about Quillby the axolotl")
    assert reply["tools"][0]["id"] == "guides/brand-voice" and "jargon" not in json.dumps(reply)
    assert "there is no folder" in reply["servers_down"]["gone"]


def test_a_skill_gives_its_instructions_and_names_its_files(agent):
    assert words_of(read(agent, "brand-voice")) == SKILLS["brand-voice"][1]
    instructions, listing = (block.text for block in read(agent).content)
    assert instructions == SKILLS["pdf-forms"][1]
    assert sorted(listing.splitlines()[1:]) == sorted(["alias.md", "icons/", "node_modules/", *list(FILES)[:-3]])


@pytest.mark.parametrize(
    "file", ["./references//fields.md", r"references\fields.md", "scripts/../references/fields.md", "alias.md"]
)
def test_a_file_is_read(agent, file):
    assert words_of(read(agent, file=file)) == "Each field has a name."


def test_each_kind_of_file(agent, folder):
    assert words_of(read(agent, file="scripts/fill.sh")) == FILES["scripts/fill.sh"] and not [*folder.rglob("ran")]
    assert words_of(read(agent, file="scripts")).splitlines()[1:] == ["scripts/fill.sh"]
    assert words_of(read(agent, file="references/key.md")).startswith("The key is [secret]")
    [image], [other] = (read(agent, file=f"assets/{name}").content for name in ("logo.png", "blank.pdf"))
    assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", b"\x89PNG\0")
    assert (other.resource.mime_type, base64.b64decode(other.resource.blob)) == ("application/pdf", b"%PDF\0")
    assert "limit of 1 MiB" in words_of(read(agent, file="assets/huge.bin"))
    assert words_of(read(agent, file="assets/long.txt")).endswith("The end.]")
    assert words_of(read(agent, file="assets/at 9\u202fAM.png")) == "a pointer to a large file"
    assert words_of(read(agent, file="assets/empty.txt")) == "The file is empty."


def test_nothing_hidden_or_outside_is_read_and_asking_costs_the_skill_nothing(agent, folder):
    hidden = [".env", ".git/config", ".git", "references/.notes", "references/../.env", "env"]
    outside = ["../../private.txt", r"..\..\private.txt", "../pdf-forms-2/file", str(folder.parent / "private.txt")]
    linked = ["leak", "up", "up/private.txt", "up/missing.txt", "loop/../leak", "C:private.txt", "a\0b"]
    for file in (*hidden, *outside, *linked):
        result = read(agent, file=file)
        assert result.is_error and "hidden, or leads outside" in words_of(result), file
    for file in ("missing.md", "pipe", "loop", "~/private.txt", "x" * 5000, "references/fields.md/x"):
        assert read(agent, file=file).is_error, file
    assert agent.found("fill in a PDF form")[0] == "guides/pdf-forms"


@given(st.lists(st.sampled_from(["..", ".", "", "references", "real", "pdf-forms", "private.txt", ".env", *LINKS])))
def test_no_path_resolves_to_a_private_file(folder, parts):
    try:
        file = within(folder / "pdf-forms", "/".join(parts))
    except Unreadable:
        return
    assert file.is_relative_to(folder.resolve() / "pdf-forms")
    assert not file.is_file() or PRIVATE not in file.read_text(encoding="utf-8")


def test_a_denied_skill_is_neither_found_nor_read(agent):
    assert "guides/payroll" not in agent.found("pay staff") and read(agent, "payroll").is_error


def test_reading_a_skill_is_a_use_of_the_search_that_found_it(agent, monkeypatch):
    reports, report = [], Router.report
    monkeypatch.setattr(Router, "report", lambda *given: reports.append(given[1]) or report(*given))
    agent.search("write up this release")
    read(agent, "release-notes")
    [use] = wait_for(lambda: [each for each in reports if each.tool == "guides/release-notes"])
    assert use.route_id and use.outcome == "success"


def test_a_skill_that_is_added_or_edited_is_served_without_a_restart(agent, folder):
    write(
        folder, {"new/SKILL.md": skill_text("Tune a harpsichord"), "release-notes/SKILL.md": skill_text("Notes", "B")}
    )
    wait_for(
        lambda: agent.found("tune a harpsichord")[0] == "guides/new" and words_of(read(agent, "release-notes")) == "B"
    )


def test_an_entry_needs_no_table_and_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    entries = {"skills": {"skills": "~/.claude/skills"}, "both": {"skills": "a", "command": "b"}}
    mine, both = read_servers(write(tmp_path, {"servers.json": json.dumps(entries)}) / "servers.json")
    assert mine.skills == str(tmp_path / ".claude/skills") and "only one of" in both.left_out


def test_the_word_skills_hides_no_server_and_no_rule(tmp_path):
    servers = {"skills": "~/.claude/skills", "files": {"command": "files-mcp"}}
    document = {"mcpServers": servers, "permission": {"skills": "ask", "files_write": "deny"}}
    mistaken, files = read_servers(write(tmp_path, {"servers.json": json.dumps(document)}) / "servers.json")
    assert '{"skills": "a/folder"}' in mistaken.left_out and files.denies("write")
