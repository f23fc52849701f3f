import sqlite3
from contextlib import closing

import pytest

from turnout.recovery.loop import Position
from turnout.recovery.rehearsal import Rehearsal
from turnout_gate import Action, Database, SimulatorFault


def sql(statement):
    return Action("sql", {"statement": statement})


def test_another_writer_between_two_tries(tmp_path):
    with (
        closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as other,
        closing(Database(f"sqlite:///{tmp_path}/shop.db", timeout_s=0.5)) as database,
    ):
        other.execute("create table stock (id integer primary key)")
        rehearsal = Rehearsal(database)
        first = rehearsal.judge(rehearsal.start(), sql("insert into stock values (1)"))
        position = Position(first.state, first.after, {})
        other.execute("begin immediate")  # which it couldn't, if the last try still held its lock
        assert rehearsal.judge(position, sql("select 1")).code == "busy"
        other.executescript("insert into stock values (1)")
        check = rehearsal.judge(position, sql("select 1"))
    assert (check.code, "the plan so far no longer runs" in check.reason) == ("fault", True)


def test_a_database_that_isnt_there(tmp_path):
    with pytest.raises(SimulatorFault, match="can't be read: there is no file"):
        Rehearsal(Database(f"sqlite:///{tmp_path}/mistyped.db")).start()
