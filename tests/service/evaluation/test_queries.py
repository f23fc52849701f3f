import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnout.catalog.tool import Tool
from turnout.errors import Invalid
from turnout.evaluation.queries import LabelledQuery, read_queries

TOOLS = [
    Tool("shop/refund", "refund", "shop"),
    Tool("shop/search", "search", "shop"),
    Tool("web/search", "search", "web"),
    Tool("Maps, Inc/find place", "find place", "Maps, Inc"),
]
CLEAN = [("money back, please", ("shop/refund",)), ("найти чайник", ("shop/search", "web/search"))]
RECORDS = [{"query": text, "tools": tools} for text, tools in CLEAN]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("queries") / "queries.txt"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_queries(path, TOOLS)

    return read


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS),
        "// May\n" + json.dumps(RECORDS, indent=2),
        json.dumps({"title": "[{", "tags": [{}], "queries": RECORDS}, indent=2),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        '{"query": "money back, please", "tools": ["shop/refund"]}\n'
        '{"query": "найти чайник", "tools": ["shop/search", "web/search"]}',
        '\ufeff\r\n{"Query": "money back, please", "tool": "refund", "note": 1}\r\n\r\n'
        '{"query": "найти чайник", "tools": ["shop/search", "web/search", "shop/search"]}\r\n',
        'query,tools\n"money back, please",shop/refund\nнайти чайник,"shop/search, web/search"\n',
        '\ufeffQuery;Tools\r\nmoney back, please;Refund\r\n;\r\n\r\nнайти чайник;"shop/search;web/search"\r\n',
        "TOOL IDS\t Query \tnote\nrefund\tmoney back, please\tx\nshop/search | web/search\tнайти чайник\n",
        'Queries, May\n,,\n,query,tools\n,"money back, please",refund\n,найти чайник,"shop/search\nweb/search"',
        "sep=;\nquery;tool 1;tool 2\nmoney back, please;refund;\nнайти чайник;shop/search;web/search\n",
        ",query,tools\r0,\"money back, please\",['refund']\r1,найти чайник,\"['shop/search', 'web/search']\"\r",
        'query,tools\n"money back, please",refund\nquery,tools\nнайти чайник,shop/search web/search\n',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert [(query.text, query.tools) for query in read(content)] == CLEAN


def test_an_id_may_hold_a_comma_and_a_space(read):
    queries = read('query,tools\na,"Maps, Inc/find place"\nb,"Maps, Inc/find place; refund"\nc,"find place,refund"')
    place = "Maps, Inc/find place"
    assert [query.tools for query in queries] == [(place,), (place, "shop/refund"), (place, "shop/refund")]


def test_lines_are_counted_as_an_editor_counts_them(read):
    assert read('title\nquery,tools\n"two\nlines",refund\n\nlast,refund') == [
        LabelledQuery("two\nlines", ("shop/refund",), 3),
        LabelledQuery("last", ("shop/refund",), 6),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no queries"),
        ("query,tools\n,\n", "holds no queries"),
        ("money back,refund\n", "header row names the columns 'query' and 'tools'"),
        ("query,prompt,tools\na,b,refund", "line 1: both 'query' and 'prompt'"),
        ("query,tools\na,refund\nb,refnud", "line 3: the catalog has no tool 'refnud' (the closest is 'refund')"),
        ('query,tools\na,"find place, refnud"', "line 2: the catalog has no tool 'refnud'"),
        ("query,tools\na,find plaice", "line 2: the catalog has no tool 'find plaice'"),
        ("query,tools\na,search", "line 2: 'search' names 2 tools; write an id, such as shop/search or web/search"),
        ("query,tools\na,[]", "line 2: the catalog has no tool '[]'"),
        ("query,tools\nmoney back, please,refund", "line 2: more cells than headings"),
        ('query,tools\na,refund\n"b,refund\nc,refund', "line 3: not valid CSV"),
        ("query,tools\n ,refund", "line 2: the query is blank"),
        ("query,tools\na", "line 2: the query has no tool"),
        ("query,tools\ncafé,refund".encode("cp1252"), "is not UTF-8 text"),
        ('{"query": "a", "tools": ["refund"]}\n\n{"query": "b",', "line 3 is not valid JSON"),
        ('{"query": "a", "tools": ["refund"]\n{"query": "b", "tools": ["refund"]}', "line 1 is not valid JSON"),
        ('[\n{"query": "a", "tools": ["refund"]},\n{"query": "b", "tools": ["refund"]}', "line 3 is not valid JSON"),
        ('[\n{"query": "a", "tools": ["refund"]},\n{"query": "b", "tools": ["no"]}]', "line 3: the catalog has no"),
        ('{"title": "May",\n"queries": [\n\n{"query": "b", "tools": ["no"]}]}', "line 4: the catalog has no"),
        ("{'query': 'a', 'tools': ['refund']}", "double quotes at column 2"),
        pytest.param('{"query": ' + "[" * 100_000, "line 1: ", id="deep"),
        ('[\n"money back"]', "line 2: each query must be one object"),
        ("[]", "holds no queries"),
        ('{"query": 1, "tools": ["refund"]}', 'line 1: "query" is missing'),
        ('{"query": "a", "tools": [1]}', 'line 1: "tools" is missing'),
        ('{"query": "a", "tools": []}', "line 1: the query has no tool"),
        ('{"query": "\\ud83d", "tools": ["refund"]}', "line 1: the query holds half of a surrogate pair"),
        pytest.param(json.dumps({"query": "a" * 100_001, "tools": ["refund"]}), "longer than 100,000", id="long"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_cause(read, content, message):
    with pytest.raises(Invalid) as raised:
        read(content)
    assert message in str(raised.value)
    assert "queries.txt" in str(raised.value)


def test_a_missing_file_is_one_sentence(tmp_path):
    with pytest.raises(Invalid, match="No such file"):
        read_queries(tmp_path / "absent.csv", TOOLS)


@given(
    texts=st.lists(st.text("ab ,;|\t\n\"'{}я\u2028", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t|"),
)
def test_any_text_survives_both_formats(read, texts, separator):
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([("query", "tools"), *((text, "refund") for text in texts)])
    lines = "\n".join(json.dumps({"query": text, "tools": ["refund"]}, ensure_ascii=False) for text in texts)
    assert [query.text for query in read(table.getvalue())] == [query.text for query in read(lines)] == texts
