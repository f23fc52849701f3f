"""What `make bench-retrieval` measures on its smaller sets, less the point or two that int8 moves between CPUs."""

import json

import pytest

from benchmarks.retrieval.runs import Run, read_set
from benchmarks.retrieval.targets import good_matches
from turnout.config.settings import Settings
from turnout.evaluation.queries import LabelledQuery
from turnout.evaluation.routing import route_all
from turnout.evaluation.scoring import DEPTH


def routed(tools, queries):
    settings = Settings(store="sqlite:///:memory:", threads=1)
    return Run(queries, route_all(settings, {"tools": tools}, [query.request(DEPTH) for query in queries]))


@pytest.mark.parametrize(
    ("name", "one_in", "hit_at_1"),
    [
        ("azure_mcp", 1, 0.89),
        ("livemcpbench", 1, 0.40),
        ("metatool", 8, 0.615),
        ("acebench_multiturn", 1, 0.73),
        ("sgd", 10, 0.67),
    ],
)
def test_the_right_tool_comes_first_and_match_tells_when(name, one_in, hit_at_1, shared):
    tools, queries = read_set(shared / "data" / name)
    run = routed(tools, queries[::one_in])
    assert run.scores.hit_at_1 >= hit_at_1
    assert good_matches(run).scores.hit_at_1 > run.scores.hit_at_1 + 0.05
    assert run.share("none") <= 0.05


def test_most_requests_that_no_tool_serves_are_told_so(shared):
    folder = shared / "data" / "clinc"
    rows = (folder / "test_none.jsonl").read_text().splitlines()[::3]
    assert (
        routed(read_set(folder)[0], [LabelledQuery(json.loads(row)["query"], ()) for row in rows]).share("none") >= 0.6
    )
