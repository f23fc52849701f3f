import pytest

from turnout.gateway.gating.retries import OpenRequests
from turnout_bandit import open_store
from turnout_gate import Action, Check, Decision


async def test_an_id_stays_open_until_the_gate_has_settled_its_write(store_url):
    store, sent = await open_store(store_url), []

    async def write(code, owner="ann"):
        async def send(request_id):
            sent.append(request_id)
            if code == "crash":
                raise ConnectionError
            return Decision.of(Check("error" if code else "pass", code, ""), None, dry_run=False)

        await OpenRequests().send(store, "shop", Action("sql", {"statement": "delete from carts"}), owner, send)
        return sent[-1]

    try:
        first = await write("in_doubt")
        with pytest.raises(ConnectionError):
            await write("crash")
        assert await write(None, "bob") != first
        assert [await write(code) for code in ("fault", "busy", None)] == [first] * 3
        assert await write(None) != first and not await store.keys("gateway:open:")
    finally:
        await store.close()
