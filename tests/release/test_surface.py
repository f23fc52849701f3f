"""Programs written against a release keep working.

Each `surface-COMMIT.txt` was read off that commit by `surface.py`. Never edit one: add a file for a new release.
"""

from pathlib import Path

import pytest
import typer

from tests.release import surface
from tests.support.server import Server
from turnout.cli import app
from turnout.config.settings import Settings

MODULES = {
    "bandit_store": None,
    "encoders": None,
    "gate": None,
    "turnout_client": None,
    # Those that the docs and their examples show, and the types that a store of one's own needs.
    "turnout_encoders.training": None,
    "turnout_bandit.store": ["Contents", "Record", "Store", "StoreError"],
    "gate.errors": ["InvalidAction", "InvalidState", "NoSolution", "SimulatorFault"],
    "gate.simulator": ["Action", "Family", "Json", "Simulator", "exactly"],
    "turnout_gate.simulators.anm6": ["Anm6"],
    "turnout_gate.simulators.deep_copy": ["DeepCopy"],
    "turnout_gate.simulators.cluster": ["Cluster"],
    "turnout_gate.simulators.gym_anm": ["gym_anm"],
}


@pytest.fixture(scope="module")
def facts():
    with Server("--demo") as server:
        openapi, metrics = server.http.get("/openapi.json").json(), server.http.get("/metrics").text
    return {
        *surface.python_facts(MODULES),
        *surface.route_facts(openapi),
        *surface.setting_facts(Settings),
        *surface.command_facts(typer.main.get_command(app)),
        *surface.metric_facts(metrics),
    }


@pytest.mark.parametrize("release", sorted(Path(__file__).parent.glob("surface-*.txt")), ids=lambda path: path.stem)
def test_all_that_a_release_offered_is_still_there(release, facts):
    promised = set(release.read_text().splitlines())
    assert len(promised) > 1000
    assert sorted(promised - facts) == []
