"""A database behind a real server with no settings, as a client and as `curl` meet it."""

import pytest

from tests.support.banks import Bank
from tests.support.machine import free_port
from tests.support.server import Server, turnout
from turnout_client import Client

ROUNDED = 1934567890123456800


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    more = f"insert into accounts values ({ROUNDED}, 'c', 100, null);"
    bank = Bank("sqlite", tmp_path_factory.mktemp("bank"), more)
    with Server(config=f'databases.bank.url = "{bank.url}"') as server, Client(server.url, timeout_s=60) as client:
        yield bank, server, client


def debit(account):
    return {"statement": "update accounts set balance = balance - 10 where id = ?", "parameters": [account]}


def test_a_write_sent_again_after_a_lost_reply_debits_once(served):
    bank, server, client = served
    request = {"system": "bank", "execute": True, "action": {"tool": "sql", "arguments": debit(1)}}
    assert [server.post("/admit", **request)["code"] for _ in range(2)] == [None, "repeated"]
    assert server.post("/admit", **request, request_id="meant")["executed"] and bank.balance(1) == 80

    assert [client.admit("bank", "sql", debit(2), execute=True).code for _ in range(2)] == [None, "repeated"]
    assert client.admit("bank", "sql", debit(2), execute=True, request_id="mine").executed and bank.balance(2) == 30
    assert 'turnout_verdicts_total{code="repeated",verdict="error"} 2' in server.http.get("/metrics").text


def test_pythons_exact_integer_is_never_taken_for_a_rounded_one(served):
    bank, server, client = served
    action = {"tool": "sql", "arguments": debit(ROUNDED)}
    assert server.post("/admit", system="bank", execute=True, action=action)["code"] == "invalid_action"
    assert client.admit("bank", "sql", debit(ROUNDED), execute=True).executed and bank.balance(ROUNDED) == 90


def test_the_servers_own_store_is_refused_as_a_database(served, tmp_path):
    for store, database in ((tmp_path / "new.db",) * 2, (tmp_path / "other.db", served[1].folder / "store.db")):
        (tmp_path / "turnout.toml").write_text(
            f'store = "sqlite:///{store}"\ndatabases.shop.url = "sqlite:///{database}"'
        )
        ended = turnout("serve", "--port", free_port(), "--config", tmp_path / "turnout.toml")
        assert ended.returncode == 1 and "shop can't be created: it is Turnout's own store" in ended.stderr


def test_a_transaction_has_a_result_for_each_statement(served):
    bank, server, _ = served
    action = {"tool": "sql", "arguments": {"statements": [debit(4), {"statement": "select 1 as one"}]}}
    reply = server.post("/admit", system="bank", execute=True, action=action)
    assert [result["rows"] for result in reply["results"]] == [[], [[1]]] and bank.balance(4) == 20
    action = {"tool": "sql", "arguments": {"statement": "delete from notes"}}
    assert "every row of notes" in server.post("/admit", system="bank", execute=True, action=action)["reason"]
