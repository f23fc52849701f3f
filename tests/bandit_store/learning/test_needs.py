"""Stand-ins where time or another route decides: probes, and incidents."""

from tests.support.bandit_rig import QUERY, candidates
from turnout_bandit.learning.needs import Needs

NEEDS = Needs(stands_in=lambda other, wanted: other.split("/")[1] == wanted.split("/")[1])


async def test_a_route_that_loses_the_race_for_a_probe_selects_no_other_job(rig):
    among = candidates("a/list", "a/delete")
    await rig.report("a/list", "error", "error", "error")
    rig.now += 31
    rankings = [await rig.bandit.rank(QUERY, among, 1, needs=NEEDS) for _ in range(2)]
    assert [(await rig.bandit.open(ranking)).ranking.selected for ranking in rankings] == ["a/list", None]


async def test_an_incident_puts_only_a_tool_for_the_same_job_first(rig):
    for tool_id in ("a/one", "a/two", "a/three"):
        await rig.report("a/fine", "success")
        await rig.report(tool_id, "error", "error", "error")
    for rivals, selected in ((["b/list"], "b/list"), (["b/delete"], "a/list"), (["b/delete", "b/list"], "b/list")):
        among = candidates("a/list", *rivals, gap=0.01)
        assert (await rig.bandit.rank(QUERY, among, 1, needs=NEEDS)).selected == selected
