"""`export` and `import`, and that data of format 1 stays readable.

The two `format-1` files hold the same store, as release 0.1.0 wrote it, with expiry moved to the year 2100.
Never write them again: a release that can't read them can't read its users' stores.
"""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.bandit_rig import Rig
from tests.support.machine import ROOT
from tests.support.server import TURNOUT, Server, turnout
from turnout_bandit import open_store

BACKUP = Path(__file__).with_name("format-1.jsonl.gz")


@pytest.fixture
def old_store(tmp_path):
    return f"sqlite:///{shutil.copy(Path(__file__).with_name('format-1.db'), tmp_path)}"


async def contents(url):
    store = await open_store(url)
    dumped = await store.dump()
    await store.close()
    return [(key, value, at and round(at, -2)) for key, value, at in dumped.records], dumped.logs


async def test_a_store_of_format_1_keeps_its_holds_arms_and_routes(old_store):
    rig = Rig(await open_store(old_store))
    [route_key] = await rig.store.keys("bandit:route:")
    assert not (await rig.bandit.feedback(route_key[-32:], "c/other", "success", call_id="1")).applied
    ranking = (await rig.route()).ranking
    assert [tool.id for tool in ranking.tools] == ["c/other", "b/refund"]
    assert ranking.unavailable == [("a/refund", 1, 30)]
    assert "a/refund" in await rig.bandit.troubled()
    await rig.report("b/refund", "success")
    assert (await rig.health("b/refund")).successes == 2
    await rig.store.close()


async def test_a_backup_of_format_1_is_that_store_and_serves(old_store, tmp_path):
    url = f"sqlite:///{tmp_path}/new.db"
    assert turnout("import", BACKUP, "--store", url).returncode == 0
    assert await contents(url) == await contents(old_store)
    with Server(store=url) as server:
        refund, track = (tool["health"] for tool in server.http.get("/tools").json()["tools"])
        assert (refund["successes"], refund["failures"], track["state"]) == (2, 1, "disabled")
        assert server.post("/route", query="refund my order")["selected"] == "shop/refund"
        assert server.http.get("/systems/grid").json()["state"]["setpoints"]["2"]["p"] == 18
        assert [entry["verdict"] for entry in server.http.get("/decisions").json()["decisions"]] == ["safe_progress"]


async def test_a_store_moves_to_redis_through_a_pipe(old_store, redis_server):
    exported = subprocess.run([*TURNOUT, "export", "-", "--store", old_store], cwd=ROOT, capture_output=True).stdout
    subprocess.run([*TURNOUT, "import", "-", "--store", redis_server.url], cwd=ROOT, input=exported, check=True)
    assert await contents(redis_server.url) == await contents(old_store)


async def test_nothing_is_overwritten_unasked_or_by_a_bad_file(old_store, tmp_path):
    before, file = await contents(old_store), tmp_path / "backup.gz"
    file.write_bytes(cut := BACKUP.read_bytes()[:-20])
    for arguments, message in [
        (("import", file, "--store", old_store, "--replace"), "cut short"),
        (("import", BACKUP, "--store", old_store), "--replace"),
        (("export", file, "--store", old_store), "--overwrite"),
        (("export", file, "--store", f"sqlite:///{tmp_path}/typo.db", "--overwrite"), "doesn't exist"),
    ]:
        done = turnout(*arguments)
        assert (done.returncode, message in done.stderr, done.stderr.count("\n")) == (1, True, 1), done.stderr
    assert (await contents(old_store), file.read_bytes()) == (before, cut)

    assert turnout("export", file, "--store", old_store, "--overwrite").returncode == 0
    assert (file.read_bytes() != cut, file.stat().st_mode & 0o777) == (True, 0o600)
