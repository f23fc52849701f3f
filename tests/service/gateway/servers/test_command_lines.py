import pytest

from turnout.gateway.servers.command_lines import split


@pytest.mark.parametrize(
    ("platform", "line", "words"),
    [
        ("linux", r"""my\ tool 'a b' "c d" #1""", ["my tool", "a b", "c d", "#1"]),
        ("win32", r'"C:\Program Files\x.exe" C:\Users\O' + "'Neil", [r"C:\Program Files\x.exe", r"C:\Users\O'Neil"]),
    ],
)
def test_a_line_is_split_by_the_systems_rules(monkeypatch, platform, line, words):
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", platform)
        found = split(line)
    assert found == words
