"""Which searches a call counts for."""

from types import SimpleNamespace

import pytest

from turnout.gateway.calls.tasks import TASK_S, Tasks

SEARCHES = {
    "commit?": ["commit", "status"],
    "stage?": ["add", "commit"],
    "check in?": ["commit", "add"],
    "list?": ["log", "status"],
}


def detours(*steps):
    """Each step is a search, a call, or seconds that pass."""
    clock = SimpleNamespace(now=0.0)
    tasks, found = Tasks(lambda: clock.now), []
    for step in steps:
        if step in SEARCHES:
            tools = [SimpleNamespace(id=name, read_only=name in ("status", "log")) for name in SEARCHES[step]]
            tasks.searched("agent", SimpleNamespace(route_id=step, tools=tools, unavailable=[]))
        elif isinstance(step, str):
            assert tasks.called("another agent", step) == (None, [])
            found += tasks.called("agent", step)[1]
        else:
            clock.now += step
    return found


@pytest.mark.parametrize(
    ("steps", "task"),
    [
        (["commit?", "status", "stage?", "add", "commit"], ["status", "add", "commit"]),
        (["commit?", "add", "commit"], ["add", "commit"]),
        (["commit?", "status", "check in?", "commit"], ["status", "commit"]),
    ],
)
def test_all_that_is_called_on_the_way_to_a_searchs_first_tool_counts_for_that_search(steps, task):
    assert detours(*steps) == [("commit?", task)]


@pytest.mark.parametrize(
    "steps",
    [
        ["commit?", "commit", "list?", "log", "commit"],
        ["commit?", "add", TASK_S + 1, "commit"],
        ["check in?", "add", "commit?", "commit"],
        ["commit?", *"abcdefgh", "commit"],
    ],
)
def test_other_tasks_dont_count_for_a_search(steps):
    assert detours(*steps) == []
