"""A URL as another driver writes it works, or its option is named."""

from contextlib import closing

import pytest

from tests.support.banks import Bank
from tests.support.postgres_server import PASSWORD, Pool
from turnout_gate import Database, InvalidState
from turnout_gate.databases.urls import postgres_url


def first_value(url, query="select count(*) from accounts"):
    with closing(Database(url)) as database:
        return database.query(query)["rows"][0][0]


def test_other_drivers_urls_connect(postgres):
    bank = Bank("postgresql", postgres)
    for url in (
        f"{bank.url}?schema=public&pgbouncer=true&connection_limit=1&pool_timeout=0&sslaccept=accept_invalid_certs",
        bank.url.replace("postgresql:", "postgresql+asyncpg:") + "?ssl=prefer&prepared_statement_cache_size=0",
        bank.url.replace("postgresql:", "postgres:") + "?sslmode=disable&pool_max_conns=10&supa=base-pooler.x&",
        f"jdbc:postgresql://127.0.0.1:{postgres.port}/bank?user=agent&password={PASSWORD}&ssl=false&prepareThreshold=0"
        "&currentSchema=PUBLIC,other&ApplicationName=shop&connectTimeout=5",
    ):
        assert first_value(url) == 4, url


def test_the_schema_of_the_url_is_the_one_that_is_used_also_behind_a_pool(postgres):
    script = """create schema "Sales"; create table "Sales".accounts (id integer);
        grant usage on schema "Sales" to agent; grant select on "Sales".accounts to agent"""
    bank = Bank("postgresql", postgres, script, name="schemas")
    with Pool(postgres) as pool:
        assert first_value(f"{pool.url(bank.name)}?schema=Sales&pgbouncer=true") == 0
        assert first_value(pool.url(bank.name)) == 4
    with pytest.raises(InvalidState, match='names the schema "sales; select 1"'):
        Database(f"{bank.url}?schema=sales;%20select%201").start()


@pytest.mark.parametrize("options", ["ssl=true&sslmode=verify-full", "sslmode=verify-full&ssl=true"])
def test_the_more_exact_ssl_option_holds(options):
    assert postgres_url(f"//db/shop?{options}", ["sslmode"]).url.endswith("?sslmode=verify-full")


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("postgresql://a:s3cret@127.0.0.1/shop?colour=s3cret", "the option colour"),
        ("postgresql://a:s3?cret@127.0.0.1/shop?sslaccept=strict", "the option sslaccept.*verify-full"),
        ("postgresql://a:x/y?s3cret=z@127.0.0.1/shop", "can't be read"),
        ("postgresql://127.0.0.1/shop?password=x&s3cret", "can't be read"),
        ("sqlite:///shop.db?mode=ro", "the option mode"),
        ("sqlite://shop.db", "must name a file"),
        ("jdbc:sqlite::memory:", "must name a file"),
    ],
)
def test_what_cant_be_honoured_is_named_without_the_password(url, said):
    with pytest.raises(InvalidState, match=said) as raised:
        Database(url)
    assert "cret" not in str(raised.value)


def test_other_drivers_sqlite_urls_open_the_file(tmp_path, monkeypatch):
    file = Bank("sqlite", tmp_path).file
    monkeypatch.chdir(tmp_path)
    for url in (
        "file:./bank.db?connection_limit=1",
        f"file://{file}",
        f"jdbc:sqlite:{file}",
        "sqlite+aiosqlite:///bank.db?check_same_thread=false&timeout=20",
    ):
        assert first_value(url) == 4, url
