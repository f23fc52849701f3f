"""A decision's rows and its undo, over HTTP and on a terminal of 80 columns."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.server import Server, problem, turnout
from turnout_client import Client, TurnoutError

TOKENS = {
    "bot": 'role = "agent", team = "sales"',
    "rival": 'role = "agent", team = "sales"',
    "boss": 'role = "approver", team = "sales"',
    "lead": 'role = "operator", team = "sales"',
    "root": 'role = "operator"',
    "stranger": 'role = "operator", team = "support"',
    "narrow": 'role = "operator", systems = ["elsewhere"]',
}
LONG = " ".join(f"word{n}" for n in range(100))
SCHEMA = f"""
    create table seats (show integer, seat text, holder text, note text, price, primary key (show, seat));
    create table visits (page text, seconds);
    with recursive n(i) as (select 1 union all select i + 1 from n where i < 70)
        insert into seats select 1934567890, 'row-' || i, null, '{LONG}', 1 from n;
    insert into visits values ('home', 1), ('cart', 2), ('help', 3);
    create table audit (holder);
    create trigger audited after update on seats when new.rowid = 5 begin insert into audit values (new.holder); end;
    create trigger kept before delete on audit begin select raise(abort, 'append only'); end;"""


def secret(name):
    return f"{name:_<16}"


@pytest.fixture(scope="module")
def server(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undo")
    with closing(sqlite3.connect(folder / "hall.db")) as database:
        database.executescript(SCHEMA)
    tokens = ", ".join(f'{{ token = "{secret(name)}", name = "{name}", {rest} }}' for name, rest in TOKENS.items())
    store = f"sqlite:///{folder}/store.db"
    config = f"""tokens = [{tokens}]
        store = "{store}"
        [databases.hall]
        url = "sqlite:///{folder}/hall.db"
        changes.prices = {{ table = "seats", when = "new.price > 1", then = "ask" }}
        changes.visits = {{ table = "visits", when = "old is not null", then = "ask" }}"""
    with Server("--encoder", encoder, config=config, store=store) as server:
        yield server


def send(server, who, method, path, **body):
    return server.http.request(method, path, json=body or None, headers={"Authorization": f"Bearer {secret(who)}"})


def execute(server, *statements, **more):
    action = {"tool": "sql", "arguments": {"statements": [{"statement": each} for each in statements]}}
    return send(server, "bot", "POST", "/admit", system="hall", action=action, execute=True, **more).json()


def command(server, who, *words):
    return turnout(*words, "--url", server.url, env={"TURNOUT_TOKEN": secret(who), "COLUMNS": "80"})


def test_who_may_read_and_undo(server):
    path = f"/decisions/{execute(server, 'update seats set holder = 1 where rowid = 1')['decision_id']}"
    seen = {who for who in TOKENS if send(server, who, "GET", f"{path}/changes").status_code != 403}
    assert seen == {"bot", "lead", "root"}
    assert {who for who in TOKENS if send(server, who, "POST", f"{path}/undo", dry_run=True).status_code != 403} == seen
    assert send(server, "bot", "POST", f"{path}/undo").json()["executed"]
    for method, verb in (("GET", "changes"), ("POST", "undo")):
        problem(send(server, "root", method, f"/decisions/{32 * 'f'}/{verb}"), 404)
    problem(send(server, "bot", "POST", f"{path}/undo", dryrun=True), 422)
    action = {"tool": "undo", "arguments": {"decision_id": path[-32:]}}
    assert (
        send(server, "rival", "POST", "/admit", system="hall", action=action, execute=True).json()["code"]
        == "invalid_action"
    )


def test_an_approved_write_is_seen_by_the_approver_and_its_agent_needs_one_to_undo_it(server):
    write = "update seats set price = 2 where rowid = 2"
    with (
        Client(server.url, secret("bot"), timeout_s=60) as bot,
        Client(server.url, secret("boss"), timeout_s=60) as boss,
    ):
        asked = execute(server, write)["decision_id"]
        proposed = boss.changes(asked, brief=True)
        assert (proposed.committed, proposed.changes[0].before, proposed.changes[0].after) == (
            False,
            {"price": 1},
            {"price": 2},
        )
        with pytest.raises(TurnoutError, match="committed nothing") as refused:
            bot.undo(asked)
        assert refused.value.status == 409
        boss.answer(asked, True)
        made = execute(server, write, approval=asked)["decision_id"]
        assert boss.changes(made) == boss.changes(asked) and boss.changes(made).changes[0].after["note"] == LONG

        waiting = command(server, "bot", "undo", made)
        assert waiting.returncode == 1 and "would update 1 row" in waiting.stdout and "price: 2 → 1" in waiting.stdout
        [held] = boss.approvals()
        assert f"turnout approvals approve {held.decision_id}" in waiting.stdout
        boss.answer(held.decision_id, True)
        undone = bot.undo(made)
        assert undone.executed and bot.changes(made).undone_by == undone.decision_id

    asked = execute(server, write)["decision_id"]
    send(server, "boss", "POST", f"/decisions/{asked}/approval", approve=True)
    execute(server, write, approval=asked)  # once it is undone, the same write is no retry
    assert send(server, "lead", "POST", f"/decisions/{asked}/undo").json()["executed"]


def test_a_person_sees_each_key_and_change_within_80_columns(server):
    asked = execute(
        server,
        "update seats set holder = 'null', note = replace(note, 'word90', 'CHANGED'), price = 1.0 where rowid = 3",
        "update visits set seconds = '1' where page = 'home'",
        "delete from visits where page = 'cart'",
    )["decision_id"]
    shown = command(server, "boss", "approvals").stdout
    assert """  3. "delete from visits where page = 'cart'"\n""" in shown
    assert max(map(len, shown.splitlines())) <= 80
    assert shown[shown.index("seats: would") : shown.index("Answer with")].splitlines() == [
        "seats: would update 1 row",
        '  update show=1934567890, seat="row-3"',
        '    holder: null → "null"',
        "    note:",
        '        "…ord87 word88 word89 word90 word91 word92 word9…"',
        '      → "…ord87 word88 word89 CHANGED word91 word92 word9…"',
        "    price: 1 → 1.0",
        "visits: would update 1 row, delete 1 row",
        '  update page="home"  seconds: 1 → "1"',
        '  delete  page="cart", seconds=2',
        "",
    ]
    assert "word0 word1" in command(server, "boss", "approvals", "show", asked, "--whole").stdout
    assert (
        json.loads(command(server, "boss", "approvals", "--json").stdout)["approvals"][0]["changes"][0]["after"][
            "price"
        ]
        == 1
    )
    command(server, "boss", "approvals", "deny", asked)

    many = execute(server, "update seats set holder = 'x' where rowid > 9")["decision_id"]
    listed = turnout("approvals", "--config", server.folder / "turnout.toml").stdout  # from the store itself
    assert "would update 61 rows" in listed and listed.count('holder: null → "x"') == 50
    assert (
        command(server, "boss", "approvals", *listed.split("turnout approvals ")[1].split()[:2]).stdout.count("→") == 61
    )
    command(server, "boss", "approvals", "deny", many)


def test_the_command_undoes_on_a_server_or_with_none(server):
    first, second = (execute(server, f"update seats set holder = {n} where rowid = 5")["decision_id"] for n in (1, 2))
    refused = command(server, "lead", "undo", first)
    assert refused.returncode == 1 and "Not undone" in refused.stdout and '"row-5"' in refused.stdout
    tried = command(server, "lead", "undo", second, "--dry-run").stdout
    assert "would be undone" in tried and "would update 1 row" in tried and 'holder: "2" → "1"' in tried
    assert "audit: would insert 1 row" in tried and "delete" not in tried
    done = command(server, "lead", "undo", second)
    assert done.returncode == 0 and "seats: 1 row updated" in done.stdout and 'holder: "2" → "1"' in done.stdout
    assert "already undone" in command(server, "root", "undo", second).stdout
    assert 'holder: "1" → null' in turnout("undo", first, "--config", server.folder / "turnout.toml").stdout
    assert "no decision has the id" in command(server, "root", "undo", "nonsense").stderr
