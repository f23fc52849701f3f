"""A REST API as a provider, in front of a server that records what it is sent."""

import asyncio
import base64
import gzip
import json
import threading

import pytest

from tests.support.machine import free_port
from tests.support.mcp_peers import words_of
from tests.support.rest_servers import KEY, Recorder

THINGS = {
    "paths": {
        "/things": {
            "get": {"operationId": "read", "responses": {"200": {"headers": {"X-Total": {}}}}},
            "head": {"operationId": "peek"},
            "options": {"operationId": "ask"},
            "post": {"operationId": "write", "deprecated": True, "requestBody": {"content": {"application/json": {}}}},
        }
    }
}
HEADERS = {"Authorization": f"Bearer {KEY}", "X-Api-Key": KEY, "Cookie": f"sid={KEY}"}


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


async def test_qdrant(behind, recorder, shared):
    async with behind(shared / "catalogs/openapi30_qdrant.json", headers={"api-key": KEY}) as api:
        points = {"points": [{"id": 1, "vector": [0.5, 1.0], "payload": {"city": "Köln"}}]}
        await api.call("upsert_points", collection_name="my books", wait=True, body=points)
        sent = recorder.last
        assert (sent.method, sent.target) == ("PUT", "/collections/my%20books/points?wait=true")
        assert (json.loads(sent.body), sent.headers["api-key"]) == (points, KEY)
        await api.call("recover_from_uploaded_snapshot", collection_name="a", body={"snapshot": "data:;base64,AP8="})
        assert (
            b'name="snapshot"; filename="snapshot"' in recorder.last.body and b"\r\n\x00\xff\r\n" in recorder.last.body
        )
        assert not api.tool("query_points").read_only
        assert "must" in api.tool("query_points").input_schema["$defs"]["Filter"]["properties"]


async def test_netlify(behind, recorder, shared):
    async with behind(shared / "catalogs/swagger20_netlify.yml", baseUrl=f"{recorder.url}/api/v1/") as api:
        await api.call("listSites", filter="owner", per_page=5)
        await api.call("uploadDeployFile", deploy_id="d1", path="css/site.css", body="p {}")
        await api.call("createSiteBuild", site_id="s1", zip="data:application/zip;name=site.zip;base64,UEs=")
        await api.call("updateSite", site_id="s1", body={"name": "blog"})
    assert [(one.method, one.target, one.headers.get_content_type()) for one in recorder.requests[1:]] == [
        ("PUT", "/api/v1/deploys/d1/files/css%2Fsite.css", "application/octet-stream"),
        ("POST", "/api/v1/sites/s1/builds", "multipart/form-data"),
        ("PATCH", "/api/v1/sites/s1", "application/json"),
    ]
    listing, upload, build, _ = recorder.requests
    assert (listing.target, upload.body) == ("/api/v1/sites?filter=owner&per_page=5", b"p {}")
    assert b'filename="site.zip"' in build.body


async def test_kubernetes(behind, recorder, shared):
    pod = {"spec": {"containers": [{"name": "web", "image": "nginx", "readinessProbe": {"httpGet": {"port": 80}}}]}}
    deployment = {"metadata": {"name": "web"}, "spec": {"selector": {}, "template": pod}}
    async with behind(shared / "catalogs/swagger20_kubernetes.json") as api:
        await api.call("createAppsV1NamespacedDeployment", namespace="shop", body=deployment, dryRun="All")
        await api.call("patchAppsV1NamespacedDeployment", namespace="shop", name="web", body={"spec": {"replicas": 2}})
        await api.call("deleteCoreV1NamespacedPod", namespace="shop", name="web", body={"gracePeriodSeconds": 0})
        await api.call("listCoreV1NamespacedPod", namespace="shop", labelSelector="app=web,tier in (a)")
        refused = await api.failure("readCoreV1Namespace", name="shop/secrets")
        shown = api.tool("createAppsV1NamespacedDeployment").input_schema
    assert [(one.method, one.target, one.headers["content-type"]) for one in recorder.requests] == [
        ("POST", "/apis/apps/v1/namespaces/shop/deployments?dryRun=All", "application/json"),
        ("PATCH", "/apis/apps/v1/namespaces/shop/deployments/web", "application/merge-patch+json"),
        ("DELETE", "/api/v1/namespaces/shop/pods/web", "application/json"),
        ("GET", "/api/v1/namespaces/shop/pods?labelSelector=app%3Dweb%2Ctier%20in%20%28a%29", None),
    ]
    assert json.loads(recorder.requests[0].body) == deployment
    assert (refused.outcome, refused.started) == ("bad_arguments", False)
    assert "image" in shown["$defs"]["io.k8s.api.core.v1.Container"]["properties"]


async def test_only_get_and_head_are_read_only_and_the_entrys_lists_hold(behind):
    async with behind(THINGS, excludeTools=["pe*"]) as api:
        assert {id: offer.tool.read_only for id, offer in api.toolbox.offers.items()} == {
            "api/read": True,
            "api/ask": False,
            "api/write": False,
        }
        assert api.tool("write").annotations["destructiveHint"] and api.tool("write").description.startswith(
            "Deprecated."
        )
    async with behind(THINGS, {"deny": ["api/read"]}, includeTools=["read", "peek"]) as api:
        assert list(api.toolbox.offers) == ["api/peek"] and api.tool("peek").read_only


async def test_statuses_mean_what_they_do_in_the_client(behind, recorder):
    outcomes = {400: "bad_arguments", 401: "unauthorized", 403: "unauthorized", 404: "rejected", 408: "timeout"}
    outcomes |= {409: "rejected", 422: "bad_arguments", 429: "rate_limited", 500: "error", 504: "timeout"}
    async with behind(THINGS) as api:
        for status, outcome in outcomes.items():
            recorder.replies = [(status, {"Retry-After": "7"}, {"why": "no", "page": "x " * 50_000})]
            failure = await api.failure("read")
            assert (failure.outcome, failure.retry_after_s) == (outcome, 7)
            assert (
                str(failure).startswith(f"HTTP {status}") and '"why": "no"' in str(failure) and len(str(failure)) < 9000
            )
        recorder.replies = [(200, {}, {"error": "a body's word counts for nothing"})]
        assert not (await api.call("read")).is_error
    assert len(recorder.requests) == len(outcomes) + 1


async def test_results(behind, recorder):
    async with behind(THINGS) as api:

        async def content(status, headers, body, tool="read"):
            recorder.replies = [(status, headers, body)]
            return (await api.call(tool)).content

        body, more = await content(200, {"X-Total": "9", "Link": "<?page=2>", "Set-Cookie": "a=b", "X-Other": "1"}, [1])
        assert (body.text, more.text) == ("[1]", "HTTP 200 OK\nx-total: 9\nlink: <?page=2>")
        assert (await content(204, {}, b""))[0].text == "HTTP 204 No Content"
        assert "cookie" not in recorder.last.headers
        assert (await content(200, {"ETag": "e"}, b"", "peek"))[0].text == "HTTP 200 OK\netag: e"
        for kind, raw in (
            ("text/csv; charset=latin-1", b"\xe9"),
            ("a/b", "é".encode()),
            ("text/x; charset=no", "é".encode()),
        ):
            assert (await content(200, {"Content-Type": kind}, raw))[0].text == "é"
        [image] = await content(200, {"Content-Type": "image/png"}, b"\x89PNG")
        assert (image.type, base64.b64decode(image.data)) == ("image", b"\x89PNG")
        [other] = await content(200, {"Content-Type": "application/zip"}, b"PK\0")
        assert (other.resource.mime_type, base64.b64decode(other.resource.blob)) == ("application/zip", b"PK\0")


async def test_an_answer_is_read_only_up_to_the_limit(behind, recorder):
    def endless(kind):
        def reply(handler):
            handler.reply(200, {"Content-Type": kind}, b"")
            while True:
                handler.wfile.write(b"word " * 1000)

        return reply

    async with behind(THINGS, {"max_result_bytes": 1000}) as api:
        recorder.replies = [endless("text/plain"), (200, {"Content-Encoding": "gzip"}, gzip.compress(b"word " * 10**6))]
        for result in (await api.call("read"), await api.call("read")):
            assert not result.is_error and result.content[0].text == "word " * 200
            assert "its text is cut here" in words_of(result)
        recorder.replies = [endless("image/png")]
        result = await api.call("write")
        assert result.is_error and "api/write ran, but its result is over the limit" in words_of(result)


async def test_time_limits_and_lost_connections(behind, recorder):
    over = threading.Event()

    def stream(handler):
        handler.reply(200, {}, b"first line")
        over.wait()

    def drop(handler):
        pass

    async with behind(THINGS, {"call_timeout_s": 1.5}) as api:
        recorder.replies = [stream, stream]
        for failure in await asyncio.gather(api.failure("read"), api.failure("write")):
            assert failure.outcome == "timeout" and "within 1.5 s. So far: first" in str(failure)
        over.set()
    async with behind(THINGS) as api:
        recorder.requests, recorder.replies = [], [drop, drop]
        failure = await api.failure("write")
        assert (failure.outcome, failure.started, words_of(await api.call("read"))) == ("error", True, "{}")
        assert [one.method for one in recorder.requests] == ["POST", "GET", "GET"]
    async with behind(THINGS, baseUrl=f"http://127.0.0.1:{free_port()}/?key={KEY}") as api:
        failure = await api.failure("write")
        assert (failure.outcome, failure.started, KEY in str(failure)) == ("error", False, False)


async def test_a_redirect_is_followed_only_on_the_apis_own_host(behind, recorder):
    async with behind(THINGS, headers=HEADERS) as api:
        recorder.replies = [(307, {"Location": "/things/"}, b""), (303, {"Location": f"{recorder.url}/things/1"}, b"")]
        await api.call("write", body=1)
        assert [(one.method, one.target, one.body) for one in recorder.requests] == [
            ("POST", "/things", b"1"),
            ("POST", "/things/", b"1"),
            ("GET", "/things/1", b""),
        ]
        assert all(recorder.last.headers[name] == value for name, value in HEADERS.items())
        with Recorder() as other:
            recorder.replies = [(302, {"Location": other.url}, b""), (303, {"Location": other.url}, b"")]
            failure = await api.failure("read")
            assert failure.outcome == "rejected" and other.url in str(failure)
            assert f"HTTP 303 See Other, to {other.url}" in str(await api.failure("write"))
            assert other.requests == []
        recorder.replies = [(303, {"Location": "/things/1"}, b""), (404, {}, b"")]
        assert "its POST may have acted" in str(await api.failure("write"))
        recorder.replies = [(302, {"Location": "/things"}, b"")] * 6
        assert (await api.failure("read")).outcome == "rejected"


async def test_a_login_in_the_base_url_is_sent_also_after_a_redirect(behind, recorder):
    async with behind(THINGS, baseUrl=recorder.url.replace("//", "//ada:p%40ss@")) as api:
        recorder.replies = [(307, {"Location": f"{recorder.url}/things/"}, b"")]
        await api.call("read")
    assert [one.headers["authorization"] for one in recorder.requests] == ["Basic YWRhOnBAc3M="] * 2


async def test_a_document_gets_the_headers_only_on_the_apis_own_host(behind, recorder):
    document = (200, {}, {"openapi": "3.0.0"} | THINGS)
    with Recorder() as other:
        other.replies, recorder.replies = [document] * 2, [(302, {"Location": other.url}, b"")]
        for url in (other.url, recorder.url):
            async with behind(url, headers=HEADERS) as api:
                assert api.provider.problem is None
        assert len(other.requests) == 2 and not any(KEY in str(one.headers) for one in other.requests)
        assert recorder.last.headers["x-api-key"] == KEY
        other.replies = [(401, {}, {})]
        async with behind(other.url, headers=HEADERS) as api:
            assert 'HTTP 401; it gets the headers only if "baseUrl"' in api.provider.problem


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (None, "No such file"),
        ("", 'neither "openapi" nor "swagger"'),
        ('[{"name": "a"}]', 'neither "openapi" nor "swagger"'),
        ("<!DOCTYPE html>", "it is a web page"),
        ('{"openapi": "3.0.0", "paths": {', "line 1 is not valid JSON"),
        ("openapi: 3.0.0\npaths: {/a: {get: {}}}", 'add "baseUrl"'),
        ("openapi: 3.0.0\nservers: [{url: 'https://{zone}.invalid'}]\npaths: {/a: {get: {}}}", 'add "baseUrl"'),
    ],
)
async def test_a_bad_document_says_why_and_is_read_again(behind, recorder, tmp_path, content, problem):
    path = tmp_path / "spec.yaml"
    if content is not None:
        path.write_text(content)
    async with behind(path, {"refresh_s": 0.05}, baseUrl="") as api:
        assert problem in api.provider.problem
        path.write_text(json.dumps({"openapi": "3.0.0", "servers": [{"url": recorder.url}]} | THINGS))
        await until(lambda: api.provider.problem is None)
        assert words_of(await api.call("read")) == "{}"


async def test_a_changed_document_is_followed_and_a_broken_one_keeps_the_tools(behind, tmp_path, caplog):
    async with behind(THINGS, {"refresh_s": 0.05}) as api:
        (tmp_path / "api.json").write_text("{")
        await until(lambda: "Server api keeps its tools" in caplog.text)
        assert api.provider.problem is None and len(api.toolbox.offers) == 4
        (tmp_path / "api.json").write_text("openapi: 3.0.0\npaths: {/new: {get: {}}}")
        await until(lambda: list(api.toolbox.offers) == ["api/get_new"])


async def test_a_secret_in_the_document_is_not_shown(behind):
    operation = {"summary": f"Try {KEY}", "parameters": [{"name": "a", "in": "query", "schema": {"default": KEY}}]}
    async with behind({"paths": {"/a": {"get": operation}}}, headers=HEADERS) as api:
        assert KEY not in repr(api.tool("get_a"))


async def test_a_secret_is_masked_where_json_escapes_its_slashes(behind, recorder):
    async with behind(THINGS, headers={"X-Api-Key": f"{KEY}/a"}) as api:
        recorder.replies = [(200, {}, rf'"{KEY}\/a"'.encode())]
        assert api.toolbox.secrets.for_result(await api.call("read")).content[0].text == '"[secret]"'
