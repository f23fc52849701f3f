"""What each client's file says of a tool, as the gateway reads it."""

import json
import random

import pytest

from turnout.errors import Invalid
from turnout.gateway.servers import read_servers
from turnout.gateway.servers.clients import KEYS
from turnout.gateway.servers.permissions import Verdict

RUN = {"command": "x"}
TOOLS = {"read_file": True, "write_file": False, "make_dir": False}  # and whether each is read-only


@pytest.fixture
def read(tmp_path):
    def read(entry=None, top=None, name="files"):
        document = {"mcpServers": {name: RUN | (entry or {}), "git": RUN}} | (top or {})
        (tmp_path / "mcp.json").write_text(json.dumps(document))
        return read_servers(tmp_path / "mcp.json")

    return read


def fates(server, tools=TOOLS):
    def fate(tool, read_only):
        ruling = server.permissions.ruling(server.name, tool)
        return "deny" if ruling.verdict == Verdict.DENY else "ask" if ruling.asks(read_only=read_only) else "run"

    assert server.left_out is None
    return " ".join(fate(*tool) for tool in tools.items())


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({}, "run run run"),
        ({"timeout": 60, "watchPaths": ["src/*.ts", "**/*"], "description": "write_file"}, "run run run"),
        ({"alwaysAllow": ["make_dir"]}, "run ask run"),
        ({"alwaysAllow": []}, "run ask ask"),
        ({"autoApprove": ["*"], "disabledTools": ["make_dir"]}, "run run deny"),
        ({"autoApprove": ["write_file"], "alwaysAllow": ["make_dir"]}, "run run run"),
        ({"autoApprove": ["Write_file", "files*"]}, "run ask ask"),
        ({"autoApprove": True}, "run run run"),
        ({"alwaysAllow": ["write_file"], "disallowedTools": ["write_*"]}, "run deny ask"),
        ({"disallowedTools": ["mcp__files__read_file"]}, "deny run run"),
        ({"trust": False}, "run ask ask"),
        ({"weird": "Write_file"}, "run ask run"),
        ({"available_tools": ["make_dir"]}, "run ask ask"),
        ({"toolFilter": {"allow": ["make_dir"]}}, "run ask ask"),
        ({"allowedDirectories": ["/srv"], "unavailableTools": ["make_dir"]}, "run run ask"),
        ({"trust": True, "excludeTools": ["write_file"]}, "run deny run"),
        ({"tools": {"read_file": {"approval_mode": "prompt"}}}, "ask run run"),
        ({"tools": {"make_dir": {"approval_mode": "approve"}}}, "run ask run"),
        ({"tools": {"make_dir": {"output_token_limit": 5}}}, "run run run"),
        ({"tools": {"read_file": {"approval_mode": "aprove"}}}, "ask ask ask"),
        ({"tools": {"write_file": {"confirm": 1}}}, "run ask run"),
        ({"default_tools_approval_mode": "prompt", "tools": {"make_dir": {"approval_mode": "approve"}}}, "run ask run"),
        ({"default_tools_approval_mode": "approve", "tools": {"make_dir": {"approval_mode": "auto"}}}, "run run ask"),
        ({"default_tools_approval_mode": "writes", "enabled_tools": ["*_file"]}, "run ask deny"),
        ({"approval_mode": "always_require"}, "run ask ask"),
        ({"approval_mode": {"always_require_approval": ["read_file"]}}, "ask ask ask"),
        ({"permissions": {"deny": ["write_file"], "ask": ["read_file"]}}, "ask deny run"),
        ({"needsConfirmation": ["write_file"]}, "run ask run"),
        ({"policy": {"hidden": [{"tool": "read_*"}], "make_dir": "no"}}, "ask run ask"),
        ({"guarded": "write_file, make_dir"}, "run ask ask"),
        ({"write_file": False}, "run ask run"),
        ({"includeTool": ["read_file"]}, "ask ask ask"),
        ({"disabeld": True}, "run ask ask"),
    ],
)
def test_an_entrys_rules_hold_for_its_own_server(read, entry, expected):
    files, git = read(entry)
    assert (fates(files), fates(git)) == (expected, "run run run")


def zed(**agent):
    return {"agent": agent}


def amp(*rules):
    return {"amp.permissions": [{"tool": tool, "action": action, **dict(more)} for tool, action, *more in rules]}


@pytest.mark.parametrize(
    ("top", "expected", "of_git"),
    [
        # Claude Code, Cursor and Continue
        ({"permissions": {"deny": ["mcp__files__write_file"]}}, "run deny run", "run run run"),
        ({"permissions": {"deny": ["mcp__files"], "allow": ["mcp__files__make_dir"]}}, "deny deny deny", "run ask ask"),
        ({"permissions": {"deny": ["mcp__*"]}}, "deny deny deny", "deny deny deny"),
        ({"permissions": {"deny": ["Read(*)", "Write", "Bash(git:*)", "Read(./.env)"]}}, "run run run", "run run run"),
        ({"permissions": {"ask": ["mcp__files__read_*"], "allow": ["mcp__files"]}}, "ask run run", "run ask ask"),
        ({"permissions": {"allow": ["Bash(ls)"], "defaultMode": "bypassPermissions"}}, "run run run", "run run run"),
        ({"permissions": {"allow": ["mcp__git__*"], "defaultMode": "dontAsk"}}, "deny deny deny", "run run run"),
        ({"permissions": {"deny": ["mcp__fiels__make_dir(x)"]}}, "run run deny", "run run run"),
        ({"permissions": {"deny": ["mcp__github__write_file"]}}, "run run run", "run run run"),
        ({"permissions": {"allow": ["Mcp(*:*)"], "deny": ["Mcp(files:write_file)"]}}, "run deny run", "run run run"),
        ({"permissions": {"exclude": ["write_file"]}}, "run deny run", "run deny run"),
        ({"mcpAllowlist": ["files:make_dir"]}, "run ask run", "run ask ask"),
        ({"disallowedTools": ["mcp__files__write_file"]}, "run deny run", "run run run"),
        ({"hooks": {"PreToolUse": [{"matcher": "Edit|mcp__files__write.*"}]}}, "run ask run", "run run run"),
        # OpenCode and Kilo
        ({"tools": {"files_write_file": False, "write": False}}, "run deny run", "run run run"),
        ({"tools": {"files*": False, "files_read_????": True}}, "run deny deny", "run run run"),
        ({"tools": {"files": False}}, "deny deny deny", "run run run"),
        ({"permission": {"*": "ask", "files_*": "allow", "files_read_file": "deny"}}, "deny run run", "run ask ask"),
        ({"permission": {"*": "deny", "make_dir": "allow"}}, "deny deny deny", "deny deny deny"),
        ({"permission": {"edit": "ask", "bash": {"*": "ask", "git *": "allow"}}}, "run run run", "run run run"),
        ({"permission": "ask"}, "run ask ask", "run ask ask"),
        (zed(build={"tools": {"git_*": False}}, plan={"tools": {"files_make_dir": False}}), "run run ask", None),
        # Gemini CLI
        ({"tools": {"exclude": ["mcp_files_write_file"], "sandbox": "docker"}}, "run deny run", "run run run"),
        ({"tools": {"allowed": ["mcp_files_*"], "confirmationRequired": ["make_dir"]}}, "run run ask", "run ask ask"),
        ({"tools": {"core": ["read_file"], "shell": {"showColor": True}}}, "run run run", "run run run"),
        ({"excludeTools": ["files__write_file"]}, "run deny run", "run run run"),
        # Amazon Q and Kiro
        ({"tools": ["fs_read", "@git", "@files/read_file"]}, "run deny deny", "run run run"),
        ({"tools": ["*"], "allowedTools": ["files_*", "@g*", "@files/make_???"]}, "run ask run", "run run run"),
        (
            {"permissions": {"rules": [{"capability": "mcp", "exclude": ["git/*"], "effect": "deny"}]}},
            "deny deny deny",
            "run ask ask",
        ),
        # Zed
        (zed(always_allow_tool_actions=False), "run ask ask", "run ask ask"),
        (
            zed(tool_permissions={"default": "allow", "tools": {"mcp:files:make_dir": {"default": "deny"}}}),
            "run run deny",
            "run run run",
        ),
        (zed(tool_permissions={"tools": {"write_file": {"default": "deny"}}}), "run ask ask", "run ask ask"),
        (zed(profiles={"write": {"context_servers": {"files": {"tools": {"make_dir": False}}}}}), "run run deny", None),
        (
            zed(default_profile="a", profiles={"a": {"context_servers": {"files": {"tools": {"make_dir": True}}}}}),
            "deny deny run",
            "deny deny deny",
        ),
        # Amp
        (amp(("mcp__files__read*", "allow"), ("mcp__files__*", "reject")), "run deny deny", "run run run"),
        (amp(("mcp__files__make_dir", "reject", ("matches", {"path": "/etc/*"}))), "run run ask", "run run run"),
        (amp(("mcp__*", "allow", ("context", "thread")), ("*", "delegate")), "run ask ask", "run ask ask"),
        ({"amp.tools.disable": ["builtin:make_dir", "write_*"]}, "run deny run", "run deny run"),
        # VS Code
        ({"chat.tools.eligibleForAutoApproval": {"files/read_file": False}}, "ask run run", "run run run"),
        ({"settings": {"chat.tools.global.autoApprove": False}}, "run ask ask", "run ask ask"),
        ({"files.exclude": {"**/*": True}, "copilot": {"*": True}, "scm": "git"}, "run run run", "run run run"),
        # Keys that we don't know
        ({"projects": {"/a": {"blocked": ["mcp__files__write_file"]}}}, "run ask run", "run run run"),
        ({"sensitive": ["read_file", "@git"]}, "ask run run", "ask ask ask"),
    ],
)
def test_the_files_own_rules_hold_in_each_clients_spelling(read, top, expected, of_git):
    files, git = read(top=top)
    assert fates(files) == expected and of_git in (None, fates(git))


@pytest.mark.parametrize("name", ["mcp__my_files__write_file", "my_files_write_file", "@my.files/write_file"])
def test_a_servers_name_is_read_as_its_client_rewrites_it(read, name):
    assert fates(read(top={"disallowedTools": [name]}, name="my.files")[0]) == "run deny run"


def test_a_tool_that_begins_with_a_servers_name_is_not_taken_for_that_servers(read):
    tools = {"git_log": False, "log": False}
    files, git = read(top={"tools": {"git_*": False}})
    assert (fates(files, tools), fates(git, tools)) == ("run run", "deny deny")
    assert fates(read({"alwaysAllow": ["files_*"]})[0], {"files_list": False, "wipe": False}) == "run ask"


@pytest.mark.parametrize(
    "top",
    [
        {"disabledMcpjsonServers": ["files"]},
        {"deniedMcpServers": [{"serverName": "files"}]},
        {"deniedMcpServers": [{"serverCommand": ["x", "--all"]}]},
        {"allowedMcpServers": [{"serverName": "git"}]},
        {"amp.mcpPermissions": [{"matches": {"command": "x", "args": "--*"}, "action": "reject"}]},
    ],
)
def test_a_server_that_the_client_would_not_start_is_left_out(read, top):
    assert [server.left_out for server in read({"args": ["--all"]}, top)] == ["it is disabled", None]


def test_a_restriction_that_cant_be_read_lets_nothing_run(read, tmp_path):
    assert "disallowedTools: it is not one list" in read({"disallowedTools": {"write_file": 1}})[0].left_out
    with pytest.raises(Invalid, match=r"permissions\.deny: it is not one list"):
        read(top={"permissions": {"deny": 5}})
    twice = '{"mcpServers": {"files": {"command": "x"}}, "KEY": {"deny": ["write_file"]}, "KEY": {}}'
    (tmp_path / "twice.json").write_text(twice.replace("KEY", "permissions"))
    with pytest.raises(Invalid, match="there twice"):
        read_servers(tmp_path / "twice.json")
    (tmp_path / "twice.json").write_text(twice.replace("KEY", "unheard"))
    assert fates(read_servers(tmp_path / "twice.json")[0]) == "run ask run"


def test_no_other_setting_frees_a_denied_tool_or_breaks_the_reader(read):
    rng = random.Random(0)
    words = ["*", "write_file", "mcp__files", "files_*", "@files", "allow", "approve", "", "(", "tool", "default"]
    keys = [key for key in KEYS if key != "disallowedTools"]

    def value(depth):
        kind = rng.randrange(4) if depth else 0
        if kind < 2:
            return rng.choice([*words, True, False, None, 1])
        values = [value(depth - 1) for _ in range(rng.randrange(3))]
        return values if kind == 2 else {rng.choice(words): item for item in values}

    read_whole = 0
    for _ in range(400):
        entry, top = ({rng.choice(keys): value(3)} for _ in range(2))
        try:
            files, _ = read(entry, top | {"disallowedTools": ["mcp__files__write_file"]})
        except Invalid:
            continue
        read_whole += not files.left_out
        assert files.left_out or files.denies("write_file")
    assert read_whole > 100


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ({"disallowedTools": ["Write_file"]}, "run deny run"),
        ({"permissions": {"deny": ["makeDir"]}}, "run run deny"),
        ({"tools": {"Files*": False}}, "deny deny deny"),
        ({"permissions": {"deny": ["WriteFile", "Read", "Bash(rm *)"]}}, "run run run"),
        ({"hooks": {"PreToolUse": [{"matcher": "mcp__files__(write_file|make_dir)"}]}}, "run ask ask"),
    ],
)
def test_a_name_at_the_top_holds_in_any_spelling_unless_it_is_a_built_in_tools(read, top, expected):
    assert fates(read(top=top)[0]) == expected
