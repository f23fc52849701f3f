import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.server import ids, lines, problem
from turnout.routing.messages import RouteReply


def health(server, tool_id):
    [tool] = [
        tool for tool in server.http.get("/tools", params={"q": tool_id}).json()["tools"] if tool["id"] == tool_id
    ]
    return tool["health"]


@pytest.fixture
def own(demo, request):
    """Routes among two tools that no other test has taught anything."""
    source = re.sub(r"\W", "_", request.node.name)
    count = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
    catalog = lines(
        {"name": "count.bees", "description": "Count the bees in a hive.", "output_schema": count},
        {"name": "weigh_honey", "description": "Weigh the honey.", "output_schema": {"type": "no such type"}},
    )
    assert demo.http.put(f"/catalogs/{source}", content=catalog).status_code == 200
    yield lambda **options: demo.post("/route", query="how many bees", filters={"sources": [source]}, **options)
    demo.http.delete(f"/catalogs/{source}")


def test_a_reply_has_the_documented_shape(demo):
    reply = demo.post("/route", query="where is my parcel? tracking number 81723")
    parsed = RouteReply.model_validate(reply)
    assert parsed.selected == ids(reply)[0] == "parcels/track_parcel"
    assert (len(parsed.tools), parsed.degraded, parsed.substituted, parsed.unavailable) == (5, False, False, [])
    assert timedelta(minutes=14) < parsed.expires_at - datetime.now(UTC) <= timedelta(minutes=15)
    scores = [tool.score for tool in parsed.tools]
    assert scores == sorted(scores, reverse=True)
    assert all(0 <= tool.relevance <= 1 for tool in parsed.tools)
    assert parsed.tools[0].input_schema["required"] == ["tracking_number"]


def test_filters_apply_before_the_cut(demo):
    def found(**filters):
        return set(ids(demo.post("/route", query="refund an order", k=100, filters=filters)))

    assert found(sources=["lingo", "polyglot"]) == {"lingo/translate", "polyglot/translate_text"}
    assert found(tags=["data"]) == {"warehouse/run_sql", "warehouse/describe_table"}
    assert found(sources=["parcels"], read_only=True) == {"parcels/track_parcel"}
    assert found(sources=["parcels"], exclude=["parcels/track_parcel"]) == {"parcels/buy_label"}
    assert found(sources=[], tags=[], exclude=[], read_only=False) == found()
    assert found(sources=["nobody"]) == set()


def test_include_adds_tools_after_the_k_if_filters_allow(demo):
    include = ["shop/cancel_order", "shop/cancel_order", "no/such", "skycast/get_forecast"]
    reply = demo.post("/route", query="get_forecast", k=1, include=include)
    assert ids(reply) == ["skycast/get_forecast", "shop/cancel_order"]
    reply = demo.post("/route", query="get_forecast", k=1, include=include, filters={"read_only": True})
    assert ids(reply) == ["skycast/get_forecast"]


def test_small_talk_can_get_no_tools(demo):
    reply = demo.post("/route", query="thanks!", min_relevance=0.5)
    assert (reply["tools"], reply["selected"]) == ([], None)


def test_explain_gives_terms_that_add_up_to_the_score(demo):
    for tool in demo.post("/route", query="book a meeting", explain=True)["tools"]:
        assert sum(tool["explain"].values()) == pytest.approx(tool["score"], abs=1e-4)


def test_the_longest_query_is_answered(demo):
    assert "translate" in demo.post("/route", query=("translate this text " * 5000))["selected"]


def test_curl_needs_no_content_type_and_a_bom_is_harmless(demo):
    headers = {"content-type": "application/x-www-form-urlencoded"}
    response = demo.http.post("/route", content=b'\xef\xbb\xbf{"query": "send_sms"}', headers=headers)
    assert response.json()["selected"] == "relay/send_sms"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ('{"query": ', "invalid JSON at line 1"),
        ("", "body"),
        ("[]", "body"),
        ("{}", "query"),
        ('{"query": ""}', "query"),
        ('{"query": " \\n\\u3000"}', "query: must not be blank"),
        ('{"query": "\\ud800"}', "invalid JSON"),
        (b'{"query": "\xff"}', "invalid JSON"),
        pytest.param('{"query": "%s"}' % ("a" * 100_001), "query", id="long"),
        ('{"query": "a", "k": 0}', "k"),
        ('{"query": "a", "k": 101}', "k"),
        ('{"query": "a", "k": true}', "k"),
        ('{"query": "a", "min_relevance": NaN}', "invalid JSON"),
        ('{"query": "a", "format": "xml"}', "format"),
        ('{"query": "a", "top_k": 3}', "top_k: unknown field"),
        ('{"query": "a", "filters": {"source": []}}', "filters.source: unknown field"),
        pytest.param('{"query": %s}' % ("[" * 100 + "]" * 100), "nesting limit", id="deep"),
        pytest.param('{"query": %s}' % ("[" * 100_000 + "]" * 100_000), "nesting limit", id="very deep"),
        pytest.param('{"query": "a", "include": [%s]}' % ("[]," * 5_000_000), "1,000,000 values", id="many values"),
        pytest.param('{"query": "\\\\\\"%s"}' % ("[]," * 2_000_000), "query", id="brackets in a text"),
    ],
)
def test_a_bad_route_names_its_field(demo, body, named):
    assert named in problem(demo.http.post("/route", content=body), 422)


@pytest.mark.parametrize("declared", [True, False])
def test_a_body_over_the_limit_is_refused(demo, declared):
    body = b" " * (16 * 2**20 + 1)
    assert "16 MiB" in problem(demo.http.post("/route", content=body if declared else iter([body])), 413)


def test_other_errors_are_problem_documents_too(demo):
    problem(demo.http.get("/nowhere"), 404)
    problem(demo.http.get("/route"), 405)


def test_feedback_counts_once(demo, own):
    reply = own()
    report = {"route_id": reply["route_id"], "tool": reply["selected"], "outcome": "success"}
    assert demo.post("/feedback", **report) == {"applied": True, "outcome": "success"}
    assert demo.post("/feedback", **report) == {"applied": False, "outcome": "success"}
    assert "outcome" in problem(demo.http.post("/feedback", json=report | {"outcome": "error"}), 409)
    assert demo.post("/feedback", **report, call_id="second")["applied"]
    assert health(demo, reply["selected"])["successes"] == 2


def test_feedback_takes_the_name_in_a_definition(demo, own):
    reply = own(format="openai")
    name = reply["tools"][0]["definition"]["function"]["name"]
    assert re.fullmatch(r"[\w-]{1,64}", name)
    assert demo.post("/feedback", route_id=reply["route_id"], tool=name, outcome="success")["applied"]
    assert health(demo, reply["selected"])["successes"] == 1


@pytest.mark.parametrize(
    ("rank", "output", "outcome"),
    [(0, {"count": 3}, "success"), (0, {"count": "many"}, "error"), (0, None, "success"), (1, {}, "success")],
)
def test_output_is_checked_against_a_schema_that_works(demo, own, rank, output, outcome):
    reply = own()
    answer = demo.post("/feedback", route_id=reply["route_id"], tool=ids(reply)[rank], outcome="success", output=output)
    assert answer == {"applied": True, "outcome": outcome}


def test_bad_feedback_changes_nothing(demo, own):
    reply = own()
    report = {"route_id": reply["route_id"], "tool": reply["selected"], "outcome": "error"}
    for change, status, field in [
        ({"route_id": "nope"}, 404, "route_id"),
        ({"route_id": "nope", "tool": "nope"}, 404, "route_id"),
        ({"tool": "shop/get_order"}, 422, "tool"),
        ({"tool": "nope"}, 422, "tool"),
        ({"outcome": "great"}, 422, "outcome"),
        ({"reward": 1}, 422, "reward"),
    ]:
        assert problem(demo.http.post("/feedback", json=report | change), status).startswith(field)
    assert health(demo, reply["selected"])["failures"] == health(demo, "shop/get_order")["failures"] == 0


def test_an_operator_disables_enables_and_resets(demo, own):
    reply = own()
    best = reply["selected"]
    demo.post("/feedback", route_id=reply["route_id"], tool=best, outcome="error")
    assert demo.post(f"/tools/{best}/disable")["health"]["state"] == "disabled"
    assert best not in ids(own(include=[best]))
    assert ids(demo.http.get("/tools?state=disabled").json()) == [best]
    assert demo.post(f"/tools/{best}/enable")["health"]["failures"] == 1
    assert best in ids(own())
    assert demo.post(f"/tools/{best}/reset")["health"]["failures"] == 0
    assert "no/such" in problem(demo.http.post("/tools/no/such/disable"), 404)


def test_k_tools_come_back_when_the_nearest_are_all_held_back(demo):
    ponds = [{"name": f"pond_{n}", "source": f"pond{n}", "description": "Feed the ducks."} for n in range(30)]
    demo.http.put("/catalogs/ponds", content=lines(*ponds))
    try:
        reply = demo.post("/route", query="feed the ducks", k=30)
        for tool in ids(reply):
            demo.post("/feedback", route_id=reply["route_id"], tool=tool, outcome="rate_limited", retry_after_s=600)
        reply = demo.post("/route", query="feed the ducks", k=3)
        assert len(reply["tools"]) == 3
        assert reply["substituted"]
        assert not any(tool.startswith("pond") for tool in ids(reply))
    finally:
        demo.http.delete("/catalogs/ponds")


def test_a_large_source_that_is_down_gives_way_and_is_listed_as_failing(demo):
    blobs = [{"name": f"blob_{n}", "description": "Store a blob in a bucket."} for n in range(30)]
    demo.http.put("/catalogs/big", content=lines(*blobs, {"name": "keep", "source": "alt", "description": "Store it."}))
    try:
        reply = demo.post("/route", query="store a blob in a bucket")
        for tool in ids(reply)[:4]:
            demo.post("/feedback", route_id=reply["route_id"], tool=tool, outcome="error")
        reply = demo.post("/route", query="store a blob in a bucket", k=1)
        assert (ids(reply), reply["substituted"]) == (["alt/keep"], True)
        assert len(demo.http.get("/tools?state=failing&q=big/").json()["tools"]) == 30
    finally:
        demo.http.delete("/catalogs/big")
