"""A store from 639f372 opens whole.

`store-639f372.db` was written by that commit's server with its default model; then its routes were dropped and expiry
was moved to the year 2100. `store-639f372.json` is what that server answered from it. Never write them again.
"""

from datetime import datetime

import pytest

from tests.release.upgrade import answers, serving, within
from tests.support.server import ids, problem

SAID = answers("639f372")


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def upgraded(request, tmp_path_factory):
    an_hour_later = datetime.fromisoformat(SAID["decisions"][0]["decided_at"]).timestamp() + 3600
    with serving("639f372", request.param, tmp_path_factory.mktemp("released"), an_hour_later) as server:
        yield server


def test_tools_keep_their_definitions_and_counts(upgraded):
    tools = upgraded.http.get("/tools").json()["tools"]
    for old, new in zip(SAID["tools"], tools, strict=True):
        if old["health"]["state"] == "held":  # a hold ends with time
            new["health"]["state"] = "held"
        assert within(old, new) == old
    assert "parcels/track_parcel" not in ids(upgraded.post("/route", query="track my parcel"))


def test_what_was_learned_still_counts(upgraded):
    tool = "meteo/daily_forecast"
    reply = upgraded.post("/route", query=SAID["route"]["query"], include=[tool], explain=True)
    [terms] = [listed["explain"] for listed in reply["tools"] if listed["id"] == tool]
    assert terms["learned"] == pytest.approx(SAID["route"]["learned"][tool], rel=0.25)


def test_what_was_learned_is_the_default_teams_and_what_was_disabled_is_every_teams(upgraded):
    tools = upgraded.http.get("/tools", params={"team": "support"}).json()["tools"]
    assert {tool["health"]["successes"] + tool["health"]["failures"] for tool in tools} == {0}
    assert [tool["id"] for tool in tools if tool["health"]["state"] != "healthy"] == ["parcels/track_parcel"]


def test_systems_decisions_and_request_ids_are_kept(upgraded):
    assert within(SAID["system"], upgraded.http.get("/systems/farm").json()) == SAID["system"]
    assert within(SAID["decisions"], upgraded.http.get("/decisions").json()["decisions"]) == SAID["decisions"]
    admitted = SAID["decisions"][0]
    again = upgraded.http.post("/admit", json={"system": "farm", "action": admitted["action"], "request_id": "move-1"})
    assert f"admitted as decision {admitted['decision_id']}" in problem(again, 409)
