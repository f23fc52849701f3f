import pytest

from tests.support.search_rig import EVERYDAY, ids, loaded, search, tool
from turnout_encoders.search.ranking import CEILING, EXACT_NAME, LOOSE_NAME
from turnout_encoders.types import Filter

MANUAL = " ".join(f"Section {number} covers the limits, the errors and the retries." for number in range(2000))
TOOLS = [
    *EVERYDAY,
    tool("addPerson", "Register a record."),
    tool("add_person", "Insert a row."),
    tool("addPersonToGroup", "Add person. Adds a person to a group, so that the person is added."),
    tool("run", parameters=(("sql", "The statement to execute against the database"),)),
    tool("archive", f"Compress a folder into a zip file. {MANUAL} It also writes zstd."),
    tool("open_ticket", "File a case.", examples=("my laptop won't turn on", "the printer is jammed again")),
    tool("t1", "Отследить доставку посылки"),
    tool("t2", "Забронировать номер в гостинице"),
    tool("t3", "查询股票的当前价格"),
    tool("t4", "播放歌曲或专辑"),
    tool("t5", "파일을 삭제합니다"),
]


@pytest.fixture(scope="module")
def engine():
    return loaded(TOOLS)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("will it rain tomorrow?", "get_weather"),
        ("the customer wants their money back", "refund_order"),
        ("query the postgres tables", "run"),
        ("make a tarball of this directory", "archive"),
        ("my computer does not start", "open_ticket"),
        ("где мои посылки?", "t1"),
        ("нужна гостиница", "t2"),
        ("苹果股票多少钱", "t3"),
        ("我想听一首歌曲", "t4"),
        ("이 파일 삭제해 줘", "t5"),
    ],
)
def test_a_request_finds_its_tool(engine, query, expected):
    assert ids(engine, query)[0] == expected


def test_a_word_on_the_last_page_of_a_description_counts():
    engine = loaded([tool("zip", f"{MANUAL} It writes {word}.", id=word) for word in ("gzip", "zstd")])
    assert [ids(engine, word)[0] for word in ("gzip", "zstd")] == ["gzip", "zstd"]


def test_an_exact_name_is_first_then_other_spellings_of_it(engine):
    for exact, other in (("addPerson", "add_person"), ("add_person", "addPerson")):
        hits = search(engine, f" {exact}\n").hits
        assert [hit.id for hit in hits[:3]] == [exact, other, "addPersonToGroup"]
        assert [hit.similarity for hit in hits[:2]] == pytest.approx([EXACT_NAME, LOOSE_NAME])
        assert hits[0].relevance == 1
        assert hits[2].similarity <= CEILING + 1e-6


@pytest.mark.parametrize("query", ["add person", "Add Person.", "`addperson`", "add-person"])
def test_a_name_spelled_as_words_is_first(engine, query):
    assert set(ids(engine, query, k=2)) == {"addPerson", "add_person"}


def test_a_name_does_not_get_past_a_filter(engine):
    assert "addPerson" not in ids(engine, "addPerson", filter=Filter(exclude=("addPerson",)))


def test_tools_of_one_name_are_told_apart_by_source_and_id():
    twins = [tool("search", "Search for items.", id=f"{s}/search", source=s) for s in ("github", "spotify", "gmail")]
    engine = loaded(twins + EVERYDAY)
    assert ids(engine, "look for a song")[0] == "spotify/search"
    assert ids(engine, "search GitHub")[0] == "github/search"
    assert ids(engine, "gmail/search")[0] == "gmail/search"
    assert set(ids(engine, "search", k=3)) == {twin.id for twin in twins}


def test_providers_all_but_tie_unless_the_query_is_about_their_source():
    engine = loaded([tool("get_weather", "Get the forecast.", id=source, source=source) for source in ("acme", "beta")])
    first, second = search(engine, "will it rain tomorrow?").hits
    assert first.similarity - second.similarity < 0.01  # less than a source weight makes up
    assert ids(engine, "does beta say that it will rain?") == ["beta", "acme"]


@pytest.mark.parametrize("length", [20_000, 100_000])
@pytest.mark.parametrize("form", ["{request}\n{pasted}", "{pasted}\n{request}"])
def test_a_request_is_found_at_either_end_of_a_long_query(length, form):
    pasted = " ".join(f"The committee met on day {day} and heard item {day * 7}." for day in range(3000))[:length]
    query = form.format(request="Please send all this by email to Anna.", pasted=pasted)
    assert ids(loaded(EVERYDAY), query)[0] == "send_email"


def test_min_relevance_drops_small_talk_but_not_the_included(engine):
    assert ids(engine, "what's the weather in Oslo?", min_relevance=0.3) == ["get_weather"]
    found = search(engine, "thanks!", min_relevance=0.3, include=("book_flight", "gone", "send_email"))
    assert found.hits == []
    assert [hit.id for hit in found.included] == ["book_flight", "send_email"]


def test_relevance_does_not_depend_on_what_else_is_returned(engine):
    alone = search(engine, "mail it", filter=Filter(exclude=("send_email", "archive"))).hits
    among = {hit.id: hit.relevance for hit in search(engine, "mail it").hits}
    assert [hit.relevance for hit in alone] == [among[hit.id] for hit in alone]


def test_strong_matches_stay_apart():
    text = "Rotate the expired signing certificate of a staging cluster and restart every gateway node"
    engine = loaded([tool("rotate_certificate", text), tool("rotate_certificates", f"{text} slowly"), *EVERYDAY])
    first, second, *_ = search(engine, text).hits
    assert first.similarity == pytest.approx(CEILING)
    assert 0.6 < second.similarity < first.similarity - 0.005


def test_coherence_is_how_well_a_name_fits_its_description():
    engine = loaded([tool("send_email", "Send an email."), tool("send_fax", "Bake a cake."), tool("blank")])
    coherence = {hit.id: hit.coherence for hit in search(engine, "x").hits}
    assert coherence["send_email"] > 0.5 > 0.3 > coherence["send_fax"]
    assert coherence["blank"] == 0


@pytest.mark.parametrize("catalog", [[], [tool("a")], [tool("?"), tool("the", "\0 \ud800")]])
@pytest.mark.parametrize("query", ["the", "?", "\0", "\ud800", "👍"])
def test_catalogs_and_queries_without_a_single_term(catalog, query):
    assert sorted(ids(loaded(catalog), query, k=1000)) == sorted(document.id for document in catalog)
