"""The manual's Python examples that stand alone, run as they are written."""

import doctest
import re
import runpy

import pytest

from tests.support.machine import ROOT
from tests.support.pages import blocks
from turnout_bandit import bandit
from turnout_gate.simulators import deep_copy


@pytest.mark.parametrize("page", ["route-for-an-agent.md", "learning.md"])
def test_the_examples_print_what_their_comments_say(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(blocks(page, "python"))
    exec(code, {"__name__": "example"})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print.*  # (.*)", code)


@pytest.mark.parametrize("module", [bandit, deep_copy])
def test_the_docstrings_that_the_manual_points_to_run(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed


def test_the_settings_reference_is_the_codes():
    page = runpy.run_path(str(ROOT / "docs" / "write_settings.py"))["page"]()
    assert (ROOT / "docs" / "configuration.md").read_text() == page, "run `make settings-page`"
