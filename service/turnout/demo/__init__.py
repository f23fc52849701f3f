"""What `turnout serve --demo` adds: made-up tools, a shop's database, and a grid with overloaded lines."""

import atexit
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from pydantic import SecretStr

from turnout.config.settings import Settings
from turnout.config.systems import ChangeRuleConfig, DatabaseConfig, SystemDefinition

CATALOG = Path(__file__).with_name("demo.jsonl")


def with_demo(settings: Settings) -> Settings:
    """Add the demo's catalog and systems to the settings, if they ask for it."""
    if not settings.demo:
        return settings
    taken = {*settings.systems, *settings.databases, *settings.in_place}
    return settings.model_copy(
        update={
            "catalog": (CATALOG, *settings.catalog),
            "systems": {name: each for name, each in systems().items() if name not in taken} | settings.systems,
            "databases": ({} if "shop" in taken else {"shop": shop()}) | settings.databases,
        }
    )


def shop() -> DatabaseConfig:
    """Make a new copy of the shop, which lasts as long as this process."""
    folder = tempfile.mkdtemp(prefix="turnout-shop-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with closing(sqlite3.connect(f"{folder}/shop.db")) as database:
        database.executescript(f"begin; {CATALOG.with_name('shop.sql').read_text(encoding='utf-8')} commit")
    rules = {
        "over_refunded": "select o.id, sum(r.amount) - o.total from orders o join refunds r on r.order_id = o.id "
        "group by o.id having sum(r.amount) > o.total",
        "oversold": "select id, -stock from products where stock < 0",
        "negative_credit": "select id, -credit from customers where credit < 0",
    }
    # Deleting a row that breaks a rule needs a person, unless a rule about changes allows it.
    is_double = "new is null and exists (select 1 from refunds where (order_id, amount) = (old.order_id, old.amount))"
    changes = {"double_refund": ChangeRuleConfig(table="refunds", when=is_double, then="allow")}
    url = SecretStr(f"sqlite:///{folder}/shop.db")
    return DatabaseConfig(url=url, rules=rules, changes=changes, max_rows=100, approve_above=10)


def systems() -> dict[str, SystemDefinition]:
    # A sunny, windy noon: both generators push more than their feeders carry, so no single action clears the grid.
    state = {
        "loads": {"1": -3.0, "3": -9.0, "5": -7.0},
        "available": {"2": 29.0, "4": 40.0},
        "setpoints": {"2": {"p": 24.0, "q": 0.0}, "4": {"p": 31.0, "q": 0.0}, "6": {"p": -4.0, "q": 0.0}},
        "soc": {"6": 50.0},
    }
    # With no lease an admitted action counts as run at once, so that the next curl sees its effect.
    return {"grid": SystemDefinition(simulator="anm6", state=state, lease_s=0)}
