"""The routes, settings, commands and metrics of each release are still there.

Each `surface-COMMIT.txt` holds the facts that `surface.py` read off that commit, less those in an earlier file.
Never edit one: add a file for a new release.
"""

from pathlib import Path

import pytest
import typer

from tests.release import surface
from tests.support.server import Server
from turnout.cli import app
from turnout.config.settings import Settings


@pytest.fixture(scope="module")
def facts():
    with Server("--demo") as server:
        openapi, metrics = server.http.get("/openapi.json").json(), server.http.get("/metrics").text
    return {
        *surface.route_facts(openapi),
        *surface.setting_facts(Settings),
        *surface.command_facts(typer.main.get_command(app)),
        *surface.metric_facts(metrics),
    }


@pytest.mark.parametrize("release", sorted(Path(__file__).parent.glob("surface-*.txt")), ids=lambda path: path.stem)
def test_all_that_a_release_offered_is_still_there(release, facts):
    promised = set(release.read_text().splitlines())
    assert len(promised) > 500
    assert sorted(promised - facts) == []
