"""A guard for a tool that isn't there holds back its misspellings, and not each tool that shares a word with it."""

import pytest

from turnout.gateway.gating.strays import Names, stray_of
from turnout.gateway.servers.permissions import Guard, Verdict


@pytest.mark.parametrize(
    ("written", "tool", "verdict"),
    [
        ("wirte_file", "write_file", Verdict.DENY),
        ("write_file", "write_text_file", Verdict.DENY),
        ("delte_*", "delete_issue", Verdict.DENY),
        ("gte_secret", "get_secret", Verdict.ASK),
        ("git_push", "git_show", Verdict.ASK_IF_WRITES),
        ("delete_file", "get_file_info", Verdict.ASK_IF_WRITES),
        ("delete_issue", "get_issue", Verdict.ASK_IF_WRITES),
    ],
)
def test_only_the_words_that_differ_say_how_near_a_tool_is(written, tool, verdict):
    guard = Guard("gateway.deny", written, (f"a/{written}",), Verdict.DENY)
    assert stray_of(guard, Names({"a": [tool]}, {}, ()), ()).ruling(f"a/{tool}").verdict == verdict
