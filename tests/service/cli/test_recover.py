import asyncio
import json
import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

from tests.support.scripted_model import ScriptedModel, call, calls, generator
from turnout.cli import app
from turnout_bandit import open_store
from turnout_gate import Action, Gate
from turnout_gate.simulators.anm6 import Anm6

CONFIG = """
model = "the/encoder"
[systems.prod]
simulator = "cluster"
state.nodes = { a = { cpu = 8, memory = 32 }, b = { cpu = 4, memory = 16 } }
state.services.web = { cpu = 2, memory = 2, min_replicas = 5, max_replicas = 8, replicas = { a = 6 } }
"""


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as server:
        yield server


def recover(model, *arguments):
    return CliRunner().invoke(app, ["recover", "--model-url", model.url, *map(str, arguments)])


def test_a_stored_system_is_copied_with_its_used_allowance_and_left_as_it_was(model, tmp_path):
    url = f"sqlite:///{tmp_path}/store.db"

    async def contents(define=False):
        store = await open_store(url)
        gate = Gate(store, timeout_s=60)
        if define:
            await gate.define("grid", "anm6", Anm6.example_state, slack=0.3, lease_s=0)
            assert (await gate.admit("grid", Action("set_generator", {"device": 2, "p": 24.7, "q": 0}))).admitted
        found = await gate.systems(), await gate.decisions()
        await gate.close()
        await store.close()
        return found

    before = asyncio.run(contents(define=True))
    model.play(generator(2, 25.4), generator(2, 24.7), generator(2, 15), generator(4, 20))
    done = recover(model, "grid", "--store", url, "--json")
    assert done.exit_code == 0, done.output
    report = json.loads(done.stdout)
    assert (report["recovered"], report["violations"]) == (True, {})
    assert [each["arguments"]["p"] for each in report["plan"]] == [15, 20]
    assert "earlier actions used" in report["attempts"][0]["reason"]
    assert "grid, from version 2 in the store" in done.stderr
    assert asyncio.run(contents()) == before


def test_a_configured_system_that_isnt_recovered(model, tmp_path):
    (tmp_path / "turnout.toml").write_text(CONFIG)
    move = {"service": "web", "source": "a", "target": "b", "replicas": 1}
    model.play(calls(call("move", move)), calls(call("\x1b[2Jreboot", {})))
    done = recover(model, "prod", "--config", tmp_path / "turnout.toml", "--steps", 2, "--tries", 2)
    assert done.exit_code == 1
    assert "Step 2, try 2" in done.stdout
    assert "\x1b" not in done.stdout
    assert done.stdout.splitlines()[-4:] == [
        "Not recovered. What is left:",
        "  cpu:a is 2 cores over its capacity",
        "The plan so far, none of which was executed:",
        f"  1. move {json.dumps(move)}",
    ]
    assert len(model.requests) == 3
    assert "model" not in model.requests[0]


def test_a_database_is_rehearsed_and_left_as_it_was(model, tmp_path):
    file = tmp_path / "shop.db"
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("create table stock (id integer primary key, count integer)")
        database.executemany("insert into stock values (?, -2)", [(each,) for each in range(250)])
    (tmp_path / "turnout.toml").write_text(
        f'[databases.shop]\nurl = "sqlite:///{file}"\napprove_above = 10\n'
        'rules.oversold = "select id, -count from stock where count < 0"'
    )
    before = file.read_bytes()
    first, read = "update stock set count = count + 2 where id = 7", "select count from stock where id = 7"
    worse, last = "update stock set count = -1", "update stock set count = 0 where id <> 7"
    model.play(*(calls(call("sql", {"statement": each})) for each in (first, read, worse, "commit", last)))
    done = recover(model, "shop", "--config", tmp_path / "turnout.toml", "--json")
    report = json.loads(done.stdout)
    verdicts = [each["verdict"] for each in report["attempts"]]
    assert verdicts == ["safe_progress", "safe_progress", "fail", "error", "pass"]
    assert [each["arguments"]["statement"] for each in report["plan"]] == [first, last]
    assert "it will need approval" in report["attempts"][-1]["reason"]
    assert "and 230 more" in done.stderr
    start, _, answer, refusal, _ = model.told()
    assert "count INTEGER" in start
    assert '"rows": [[0]]' in answer
    assert "oversold:7 would become violated" in refusal
    assert (done.exit_code, file.read_bytes()) == (0, before)


def test_the_plan_so_far_survives_the_endpoint(model):
    model.play(generator(2, 15), (401, ""))
    done = recover(model, "grid", "--demo", "--model", "m")
    assert "answered 401" in str(done.exception)
    assert done.stdout.endswith('  1. set_generator {"device": 2, "p": 15.0, "q": 0.0}\n')


def test_a_sound_state_needs_no_model(model, tmp_path):
    idle = {name: {"p": 0, "q": 0} for name in "246"}
    (tmp_path / "state.json").write_text(json.dumps(Anm6.example_state | {"setpoints": idle}), encoding="utf-8-sig")
    model.play()
    done = recover(model, "anm6", "--state", tmp_path / "state.json")
    assert (done.exit_code, model.requests) == (0, [])
    assert "within its limits already" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["gird", "--demo"], "no system or simulator named 'gird'"),
        (["shpo", "--demo"], "shop"),
        (["anm6", "--store", "sqlite:///mistyped.db"], "doesn't exist"),
        (["anm6", "--state", "mistyped.json"], "can't read mistyped.json"),
        (["anm6", "--model-options", "temperature=0"], "must be a JSON object"),
    ],
)
def test_mistakes(model, arguments, complaint):
    assert complaint in str(recover(model, *arguments).exception)
