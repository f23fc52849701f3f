"""The benchmarks on Chinook, cut short."""

from argparse import Namespace

import pytest

from benchmarks.gate import sql, sql_transactions
from benchmarks.gate.chinook import CHANGES, RULES


def test_the_gate_agrees_with_the_judge_on_both_engines(shared):
    targets = sql_transactions.run(Namespace(shared=shared), count=50)
    assert len(targets) == 8 and all(targets.values())


@pytest.mark.parametrize(("rules", "rule"), [(RULES, "unbalanced"), (CHANGES, "paid_is_final")])
def test_the_judge_catches_a_gate_that_lacks_a_rule(shared, monkeypatch, rules, rule):
    monkeypatch.setattr(sql, "ENGINES", ["sqlite"])
    monkeypatch.delitem(rules, rule)
    assert not sql.run(Namespace(shared=shared), count=40)["sqlite, statements: none unsafe admitted"]
