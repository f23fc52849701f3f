"""The console in Chromium, against a real server that has tokens."""

import json
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.machine import program
from tests.support.server import Server

OPERATOR, AGENT = "the-operators-token", "the-agents-own-token"
TOKENS = json.dumps([{"role": "operator", "token": OPERATOR}, {"role": "agent", "token": AGENT}])
MARKUP = '<img src="x" onerror="document.title=1"><script>document.title=1</script><b>Juggle</b> flaming torches'
ODD_ID = "circus/<i>juggle</i> 100%?#/../ü"
BROWSER_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def server():
    with Server("--demo", "--cooldown-s", "600", env={"TURNOUT_TOKENS": TOKENS}) as running:
        running.http.headers["Authorization"] = f"Bearer {OPERATOR}"
        tools = [{"id": ODD_ID, "name": "juggle", "description": MARKUP}]
        tools += [{"name": f"act_{number:02}"} for number in range(60)]
        running.http.put("/catalogs/circus", json=tools).raise_for_status()
        yield running


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=BROWSER_FLAGS)


@pytest.fixture
def visit(browser, server):
    """Opens a view. Afterwards the page must have thrown nothing, broken no policy and asked no other server."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: re.search("Security Policy|Trusted", message.text) and faults.append(message))
    page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))

    def open_view(view, token=OPERATOR):
        if token:
            page.add_init_script(f"sessionStorage.setItem('turnout-token', '{token}')")
        page.goto(f"{server.url}/#{view}")
        return page

    yield open_view
    title = page.title()
    page.close()
    assert (faults, title) == ([], "Turnout")


def ask(page, query):
    page.get_by_label("Query").fill(query)
    page.get_by_role("button", name="Route").click()


def find_tool(page, text):
    page.get_by_label("Search by id").fill(text)
    rows = page.locator("#tools tbody tr")
    expect(rows).to_have_count(1)
    return rows


def admit(server, device, megawatts, **options):
    action = {"tool": "set_generator", "arguments": {"device": device, "p": megawatts, "q": 0}}
    return server.post("/admit", system="grid", action=action, **options)


def test_the_files_need_no_token_and_forbid_all_that_is_not_their_own(server):
    for path in ("/", "/console/main.js"):
        reply = server.http.get(path, headers={"Authorization": ""})
        assert reply.status_code == 200
        assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    for path in ("/console/absent.js", "/console/..%2F__init__.py"):
        assert server.http.get(path).status_code == 404


def test_it_asks_for_a_token_and_says_when_one_is_wrong(visit):
    page = visit("route", token=None)
    expect(page.get_by_role("alert")).to_contain_text("needs a token")
    for token, answer in (("not-a-known-token", "doesn't know this token"), (f"Bearer {AGENT} ", "Try a query")):
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Use token").click()
        expect(page.locator("#route")).to_contain_text(answer)

    page.get_by_role("link", name="Tools").click()
    row = find_tool(page, "act_07")
    row.get_by_role("button", name="Disable").click()
    expect(row.get_by_role("alert")).to_contain_text("needs the operator role")


def test_a_query_shows_each_tools_terms(visit, server):
    tools = server.post("/route", query="where is my parcel", explain=True)["tools"]
    page = visit("route")
    ask(page, "where is my parcel")
    expect(page.locator(".ranked h2 code")).to_have_text([tool["id"] for tool in tools])
    second = page.locator(".ranked").nth(1)
    expect(second).to_contain_text(f"similarity +{tools[1]['explain']['similarity']:.3f}")
    expect(second).to_contain_text("behind the tool above, mostly on “similarity”")

    ask(page, "   ")
    expect(page.get_by_role("alert")).to_contain_text("must not be blank")


def test_html_in_a_tool_stays_text_and_the_tool_can_be_disabled(visit, server):
    def selected():
        return server.post("/route", query="juggle flaming torches")["selected"]

    page = visit("route")
    ask(page, "juggle flaming torches")
    expect(page.locator(".ranked .description").first).to_have_text(MARKUP)
    page.get_by_role("link", name="Tools").click()
    row = find_tool(page, "JUGGLE")
    expect(row.locator("td").first).to_have_text(ODD_ID + MARKUP)
    expect(page.locator("main :is(img, script, .description *, code *)")).to_have_count(0)

    row.get_by_role("button", name="Disable").click()
    expect(row).to_contain_text("disabled")
    assert selected() != ODD_ID
    row.get_by_role("button", name="Enable").click()
    expect(row).to_contain_text("healthy")
    assert selected() == ODD_ID


def test_a_failing_tool_is_found_and_reset(visit, server):
    broken = server.post("/route", query="refund order 1182")["selected"]
    while not (route := server.post("/route", query="refund order 1182"))["substituted"]:
        server.post("/feedback", route_id=route["route_id"], tool=broken, outcome="error")

    page = visit("route")
    ask(page, "refund order 1182")
    expect(page.get_by_role("status")).to_contain_text(f"{broken} would rank 1, but is held back")
    expect(page.locator("#status")).to_contain_text("1 held back")
    page.get_by_role("link", name="Tools").click()
    page.get_by_label("Show").select_option("failing")
    expect(page.locator("#tools tbody code")).to_have_text([broken])

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Reset").click()
    expect(page.locator("#tools tbody .badge")).to_have_text("healthy")
    assert not server.post("/route", query="refund order 1182")["substituted"]
    page.get_by_role("button", name="Refresh").click()
    expect(page.locator("#tools")).to_contain_text("No tool is failing")


def test_tools_come_a_page_at_a_time(visit):
    page = visit("tools")
    page.get_by_label("Search by id").fill("act_")
    expect(page.locator("#tools tbody code").last).to_have_text("circus/act_49")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#tools tbody code")).to_have_text([f"circus/act_{number:02}" for number in range(60)])
    expect(page.get_by_role("button", name="Show more")).to_have_count(0)


def test_latency_follows_the_traffic_and_says_when_the_server_is_gone(visit, server):
    page = visit("latency")
    expect(page.locator(".chart")).to_contain_text("Routes appear here")
    server.post("/route", query="send an email")
    expect(page.locator(".chart .p99 circle")).to_have_count(1)
    routes = re.search(r'request_duration_seconds_count{endpoint="/route"} (\d+)', server.http.get("/metrics").text)[1]
    expect(page.get_by_role("row", name="/route").locator("td").nth(1)).to_have_text(routes)
    expect(page.get_by_role("row", name="encode")).to_contain_text(re.compile(r"\d ms"))

    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_have_text("The server doesn't answer.")
    expect(page.locator("#status")).to_have_text("Unreachable")


def test_quantiles_are_interpolated_and_a_restart_is_not_traffic(visit):
    results = visit("latency").evaluate("""async () => {
        const { quantile, since } = await import("./console/metrics.js");
        const buckets = [[1, 10], [2, 90], [Infinity, 100]];
        const restarted = since(buckets, [[1, 0], [2, 95], [Infinity, 105]]);
        return [quantile(0.05, buckets), quantile(0.5, buckets), quantile(0.99, buckets), restarted];
    }""")
    assert results == [0.5, 1.5, 2, None]


def test_decisions_show_each_branch_before_and_after(visit, server):
    page = visit("gate")
    expect(page.locator("#gate")).to_contain_text("No decisions")
    refused = admit(server, 2, 29)
    assert admit(server, 2, 15)["admitted"]
    admit(server, 4, 20, dry_run=True)
    server.post("/admit", system="grid", action={"tool": MARKUP, "arguments": {}})

    page.get_by_role("button", name="Refresh").click()
    expect(page.locator(".decision .badge")).to_have_text(["refused", "admitted", "refused"])
    expect(page.locator(".decision").first).to_contain_text(MARKUP)
    page.get_by_label("Verdict").select_option("fail")
    expect(page.locator(".decision")).to_have_count(1)
    expect(page.locator(".decision")).to_contain_text(refused["reason"])
    expect(page.locator(".branch")).to_have_count(len(refused["before"] | refused["after"]))
    branch = next(name for name in refused["worsened"] if name in refused["before"])
    before, after = (page.locator(".branch", has_text=branch).locator(bar) for bar in (".before", ".worse"))
    ratio = before.bounding_box()["width"] / after.bounding_box()["width"]
    assert ratio == pytest.approx(refused["before"][branch] / refused["after"][branch], abs=0.01)

    page.get_by_label("Verdict").select_option("")
    page.get_by_label("Dry runs").check()
    expect(page.locator(".decision")).to_have_text([re.compile('"device":4')])
