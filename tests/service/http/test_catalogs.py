import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.machine import wait_for
from tests.support.server import Server, ids, lines, problem


@pytest.fixture(scope="module")
def shared_server():
    with Server() as server:
        yield server


@pytest.fixture
def server(shared_server):
    """A server with no catalogs."""
    yield shared_server
    for catalog in shared_server.http.get("/catalogs").json()["catalogs"]:
        shared_server.http.delete(f"/catalogs/{catalog['name']}")


def put(server, name, body):
    response = server.http.put(f"/catalogs/{name}", content=body)
    assert response.status_code == 200, response.text
    return response.json()


def routed(server, query="anything"):
    return set(ids(server.post("/route", query=query, k=100)))


def test_no_catalog_and_an_empty_one_route_to_no_tools(server):
    assert routed(server) == set()
    assert put(server, "empty", "[]")["tools"] == 0
    reply = server.post("/route", query="anything")
    assert (reply["tools"], reply["selected"], reply["degraded"]) == ([], None, False)


@pytest.mark.parametrize("content", ["", "\n", "null"])
def test_a_file_with_nothing_in_it_changes_nothing(server, content):
    put(server, "farm", lines({"name": "milk"}))
    assert "[]" in problem(server.http.put("/catalogs/farm", content=content), 422)
    assert routed(server) == {"farm/milk"}
    server.http.delete("/catalogs/farm")


def test_put_replaces_and_delete_removes(server):
    first = put(server, "farm", lines({"name": "milk"}, {"name": "shear"}))
    assert (first["name"], first["tools"]) == ("farm", 2)
    assert put(server, "farm", lines({"name": "milk"}, {"name": "shear"})) == first
    second = put(server, "farm", json.dumps({"tools": [{"name": "milk", "inputSchema": {"type": "object"}}]}))
    assert second["catalog_version"] == first["catalog_version"] + 1
    assert server.post("/route", query="shear")["catalog_version"] == second["catalog_version"]
    assert routed(server, "shear") == {"farm/milk"}
    assert server.http.delete("/catalogs/farm").status_code == 200
    assert routed(server, "milk") == set()
    assert "farm" in problem(server.http.delete("/catalogs/farm"), 404)


def test_a_refused_catalog_changes_nothing(server):
    put(server, "farm", lines({"name": "milk"}))
    before = server.http.get("/catalogs").json()
    bad_line = lines({"name": "plough"}, {"name": "sow"}) + '\n{"name": \n' + lines({"name": "reap"})
    assert "line 3" in problem(server.http.put("/catalogs/farm", content=bad_line), 422)
    taken = problem(server.http.put("/catalogs/dairy", content=lines({"name": "x", "id": "farm/milk"})), 422)
    assert all(word in taken for word in ("farm/milk", "'farm'", "'dairy'"))
    assert server.http.get("/catalogs").json() == before
    assert routed(server) == {"farm/milk"}


def test_a_refresh_keeps_what_was_learned_and_what_was_disabled(server):
    put(server, "yard", lines({"name": "sweep"}, {"name": "rake"}))
    server.post(
        "/feedback", route_id=server.post("/route", query="sweep")["route_id"], tool="yard/sweep", outcome="success"
    )
    server.post("/tools/yard/rake/disable")
    put(server, "yard", lines({"name": "sweep", "description": "Sweep the yard."}))
    put(server, "yard", lines({"name": "sweep", "description": "Sweep the yard."}, {"name": "rake"}))
    health = {tool["id"]: tool["health"] for tool in server.http.get("/tools").json()["tools"]}
    assert (health["yard/sweep"]["successes"], health["yard/rake"]["state"]) == (1, "disabled")


def test_routes_see_one_whole_version_while_a_catalog_changes(server):
    def version(n):
        return put(server, "turning", lines(*({"name": f"v{n}_{letter}"} for letter in "abcd")))["catalog_version"]

    versions = {version(0): 0}
    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(lambda: versions.update({version(n): n for n in range(1, 12)}))
        replies = []
        while not changing.done():
            replies.append(server.post("/route", query="turn", k=10))
        changing.result()
    assert replies
    for reply in replies:
        assert set(ids(reply)) == {f"turning/v{versions[reply['catalog_version']]}_{letter}" for letter in "abcd"}


def test_pages_list_every_tool_once(server):
    names = [f"инструмент {n}/?&" for n in range(25)]
    put(server, "many", lines(*({"name": name} for name in names)))
    seen, cursor = [], ""
    while cursor is not None:
        page = server.http.get("/tools", params={"limit": 5, "cursor": cursor}).json()
        assert len(page["tools"]) == 5
        seen += [tool["name"] for tool in page["tools"]]
        cursor = page["next_cursor"]
    assert seen == sorted(names)
    assert "cursor" in problem(server.http.get("/tools?cursor=!"), 422)
    assert "limit" in problem(server.http.get("/tools?limit=0"), 422)


def test_an_upload_that_is_cut_off_changes_nothing_and_is_no_error(server):
    with socket.create_connection(("127.0.0.1", server.port)) as caller:
        caller.sendall(b'PUT /catalogs/cut HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{"name": "a"}\n')
    wait_for(lambda: '"status":499' in server.log)
    assert '"level":"error"' not in server.log
    assert routed(server) == set()
