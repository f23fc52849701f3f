"""A real gateway in front of a real FastAPI app, beside entries that are wrong."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from tests.support.machine import free_port, wait_for
from tests.support.mcp_peers import connected, in_process, words_of
from tests.support.rest_servers import KEY, WIDE_ID, served, shop
from turnout_bandit import Bandit, open_store

CONFIG = 'gateway.pin = ["shop/place_order"]\ngateway.deny = ["shop/get_card"]'


@pytest.fixture(scope="module")
def rig(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("rest")
    with served(shop()) as url:
        servers = {
            "shop": {"openapi": f"{url}/openapi.json", "headers": {"X-Api-Key": KEY}},
            "page": {"openapi": f"{url}/docs"},
            "mistyped": {"openapi": "no-such.yaml"},
            "asleep": {"openapi": f"http://127.0.0.1:{free_port()}/openapi.json?token={KEY}"},
        }
        with connected(in_process(folder, servers, CONFIG, encoder)) as agent:
            wait_for(lambda: (agent.use("search_tools", {"query": "a"}).structured_content or {}).get("tools"), 280)
            yield SimpleNamespace(agent=agent, folder=folder)


def answer(rig, tool, /, **arguments):
    result = rig.agent.call(f"shop/{tool}", **arguments)
    assert not result.is_error, words_of(result)
    return json.loads(result.content[0].text)


def health(rig, tool_id):
    async def read():
        store = await open_store(f"sqlite:///{rig.folder}/store.db")
        [health] = await Bandit(store, space="any").health([tool_id])
        await store.close()
        return health

    rig.agent.search("a search waits for the outcomes before it")
    return asyncio.run(read())


def test_an_operation_is_found_run_and_learned_from(rig):
    found = rig.agent.search("search for products with a tag")["tools"][0]
    assert (found["id"], found["annotations"]["http"]) == (
        "shop/find_products",
        {"method": "GET", "path": "/products/"},
    )
    arguments = {"tag": ["a&b", "é"], "cheap": True, "x-trace": "t 1", "basket": "YQ=="}
    result = rig.agent.use("call_read_only_tool", {"name": found["id"], "arguments": arguments})
    assert json.loads(words_of(result)) == {"tag": ["a&b", "é"], "cheap": True, "trace": "t 1", "basket": "YQ=="}
    assert health(rig, found["id"]).successes == 1


def test_json_forms_and_files(rig):
    order = {"item": "tea", "count": 2, "note": None}
    assert json.loads(words_of(rig.agent.use("shop__place_order", {"body": order}))) == order
    form = {"mail": "a+b@example.com", "topics": ["tea", "cups & pots"]}
    assert answer(rig, "subscribe", body=form) == form
    photos = ["data:image/png;name=a.png;base64,AP8=", "hi"]
    assert answer(rig, "upload_photos", body={"photos": photos, "caption": "Tée"}) == [
        "Tée",
        ["a.png", "image/png", "00ff"],
        ["photos", "application/octet-stream", "6869"],
    ]
    assert words_of(rig.agent.call("shop/cancel_order", order_id="a")) == "HTTP 204 No Content"


def test_a_write_is_not_run_as_read_only_and_a_denied_operation_is_out_of_reach(rig):
    refused = rig.agent.use("call_read_only_tool", {"name": "shop/cancel_order", "arguments": {"order_id": "a"}})
    assert "isn't marked read-only" in words_of(refused)
    for result in (rig.agent.call("shop/get_card", order_id="a"), rig.agent.call("shop/get_order", order_id="a/card")):
        assert "was not run" in words_of(result)


def test_an_id_that_passes_through_javascript_finds_its_record(rig):
    [parcel] = json.loads(words_of(rig.agent.call("shop/list_parcels")), parse_int=float)
    assert answer(rig, "ship_parcel", parcel_id=parcel["id"], body=parcel) == {"found": True}
    assert answer(rig, "ship_parcel", parcel_id=WIDE_ID, body={"id": WIDE_ID}) == {"found": True}
    rounded = rig.agent.call("shop/ship_parcel", parcel_id=1934567890123456800, body=parcel)
    assert "was not run: parcel_id looks like a 64-bit id that was rounded" in words_of(rounded)


def test_the_entrys_key_is_sent_and_never_shown(rig):
    assert answer(rig, "get_order", order_id="a?b#c") == {"id": "a?b#c", "key": "[secret]"}
    assert KEY not in json.dumps(rig.agent.search("order"))


def test_a_refusal_costs_an_operation_nothing_and_failures_hold_it_back(rig):
    for _ in range(6):
        assert "HTTP 404 Not Found" in words_of(rig.agent.call("shop/get_order", order_id="404"))
    assert rig.agent.found("look up one order")[0] == "shop/get_order"
    for _ in range(6):
        rig.agent.search("refill the warehouse")
        assert "may or may not have acted: HTTP 503" in words_of(rig.agent.call("shop/restock"))
    assert "shop/restock" in [held["id"] for held in rig.agent.search("refill the warehouse")["unavailable"]]


def test_bad_entries_are_named_and_cost_no_other(rig):
    down = rig.agent.search("order")["servers_down"]
    assert list(down) == ["page", "mistyped", "asleep"]
    assert "web page" in down["page"] and "no-such.yaml" in down["mistyped"] and "can't be reached" in down["asleep"]
