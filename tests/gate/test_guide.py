"""The gate's pages, run as they are written."""

import threading
from contextlib import closing

from tests.support.banks import RULES, sql
from tests.support.machine import program, wait_for
from tests.support.pages import blocks, follow
from tests.support.server import Server, turnout
from turnout_client import Client
from turnout_gate import Database


def test_the_pages_commands(tmp_path):
    program("curl")
    (making, *steps), [config] = blocks("guard-a-database.md", "sh"), blocks("guard-a-database.md", "toml")
    follow(making, 0, tmp_path)
    with Server("--demo", config=config, cwd=tmp_path) as server, Client(server.url, timeout_s=60) as client:
        follow("".join(steps + blocks("gate.md", "sh")), server.port, tmp_path)

        def approve():
            with Client(server.url, token=server.key, timeout_s=60) as approver:
                approver.answer(wait_for(approver.approvals)[0].decision_id, True)

        person = threading.Thread(target=approve)
        person.start()
        exec(blocks("approval.md", "python")[0], names := {"turnout": client})
        person.join()
        assert names["decision"].effects["orders"]["updated"] == 19 and names["decision"].executed

    (tmp_path / "turnout.toml").write_text(config.replace("///", f"///{tmp_path}/"))
    (tmp_path / "actions.json").write_text('[{"tool": "sql", "arguments": {"statement": "delete from accounts"}}]')
    options = ["--actions", tmp_path / "actions.json", "--config", tmp_path / "turnout.toml"]
    assert turnout("check-system", "bank", *options).stdout.endswith("bank is fit for the gate.\n")
    assert "did you mean bank" in turnout("check-system", "bnak", *options).stderr


async def test_the_guides_role_is_enough(postgres, open_gate):
    [grants], name = blocks("guard-a-database.md", "sql"), postgres.create("select")
    with postgres.connect(name) as owner:
        owner.execute("drop table turnout_ledger; create table accounts (id serial, balance integer)")
        owner.execute(grants.partition("\n")[2].replace("to turnout", "to agent"))  # that role is there already
    with closing(Database(postgres.url(name), {"overdrawn": RULES["overdrawn"]}, approve_above=1)) as database:
        assert database.start() == []
        gate, opening = open_gate(database), "insert into accounts (balance) values (1)"
        assert (await gate.admit("bank", sql(opening), execute=True)).executed
        await gate.admit("bank", sql(f"{opening}, (2)"), execute=True)
        assert len((await gate.approvals.waiting())[0].review.sample["accounts"]["after"]) == 2
