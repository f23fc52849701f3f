import pytest

from turnout_gate import Action, Checker, InvalidState
from turnout_gate.simulators.cluster import Cluster

CLUSTER, STATE = Checker(Cluster()), Cluster.example_state


@pytest.mark.parametrize(
    ("tool", "arguments", "code", "after"),
    [
        ("move", {"service": "web", "source": "a", "target": "c", "replicas": 1}, None, {"cpu:a": 1}),
        ("move", {"service": "web", "source": "a", "target": "c", "replicas": 2}, None, {}),
        ("move", {"service": "web", "source": "a", "target": "a", "replicas": 2}, None, {"cpu:a": 3}),
        ("move", {"service": "db", "source": "a", "target": "b", "replicas": 1}, "worsens", {"memory:b": 8}),
        ("scale", {"service": "web", "node": "a", "replicas": 2}, "worsens", {"min_replicas:web": 1}),
        ("scale", {"service": "db", "node": "c", "replicas": 1}, "worsens", {"cpu:a": 3, "max_replicas:db": 1}),
        ("drain", {"node": "b"}, None, {"cpu:a": 3}),
        ("drain", {"node": "a"}, "worsens", {"cpu:b": 1, "cpu:c": 1, "memory:b": 2}),
        ("drain", {"node": "z"}, "invalid_action", None),
        ("move", {"service": "web", "source": "b", "target": "c", "replicas": 1}, "invalid_action", None),
    ],
)
def test_actions(tool, arguments, code, after):
    check = CLUSTER.check(STATE, Action(tool, arguments))
    assert (check.before, check.code, check.after) == ({"cpu:a": 3}, code, after)


def test_replicas_must_run_on_known_nodes():
    with pytest.raises(InvalidState, match=r"state\.services\.db\.replicas: there is no node 'b'"):
        CLUSTER.violations(STATE | {"nodes": {"a": STATE["nodes"]["a"]}})
