"""A value goes in as its caller meant it, and comes out exactly, also through JavaScript."""

import json
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.banks import Bank, rows, sql
from tests.support.machine import program
from turnout_gate import InvalidAction
from turnout_gate.protocol.numbers import may_be_rounded

ID, ROUNDED = 1934567890123456789, 1934567890123456800
POSTS = f"""create table posts (id bigint primary key, body text);
    insert into posts values ({ID}, 'meant'), ({ROUNDED}, 'its neighbour'), (5, 'small');"""
DOCUMENTS = """create domain settings as jsonb;
    create table things (id integer, b jsonb, j json, own settings, many jsonb[], words text[], note text, n integer);
    insert into things (id) values (1);"""
LEAVES = st.none() | st.booleans() | st.integers(-(10**6), 10**6) | st.sampled_from([0.1, "red", "é \"'\\", "{}"])
JSON = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("k"), inner))


def through_javascript(value):
    script = "console.log(JSON.stringify(JSON.parse(process.argv[1])))"
    return json.loads(subprocess.check_output([program("node"), "-e", script, json.dumps(value)]))


def written(database, statement, *parameters):
    with database.attempt(exclusive=False) as attempt:
        return attempt.apply(sql(statement, *parameters)).result["rows"]


@pytest.fixture(scope="module")
def things(postgres):
    with closing(Bank("postgresql", postgres, DOCUMENTS, name="things").database(rules={})) as database:
        yield database


@given(JSON.filter(lambda value: value is not None and not isinstance(value, str)))
def test_any_json_is_stored_as_itself(things, value):
    update = "update things set b = $1, j = $2, own = $3, many = $4 returning b, j, own, many"
    assert written(things, update, value, value, value, [value]) == [[value, value, value, [value]]]
    assert written(things, "update things set b = $1 returning b", value) == [[value]]


def test_a_list_is_what_its_place_wants(things):
    for text, parameters, expected in (
        ("update things set b = $1, words = $2 returning b, words", [["red"], ["red"]], [["red"], ["red"]]),
        ("update things set b = $1, words = $2 returning b, words", [[], []], [[], []]),
        ("update things set b = $1, n = $2 * $3 returning b, n", [[], 2, 3], [[], 6]),
        ("update things set note = $1 returning note", [["red"]], ['["red"]']),
        ("update things set b = $1 returning b", ['["given as text"]'], [["given as text"]]),
        ("insert into things (b) select $1 returning b", [[]], [[]]),
        ("select '[1]'::jsonb || $1, '[1, 2]'::jsonb @> $2, '[5, 6]'::jsonb -> $3", [[2], [2], 1], [[1, 2], True, 6]),
        ("select jsonb_set('{}', $1, $2), $3::jsonb", [["a"], 5, True], [{"a": 5}, True]),
        ("update things set b = $1 where id in (select unnest($2)) returning b", [[], [1, 2]], [[]]),
        ("update things set b = $1 where id = cardinality($2) returning b", [[7], [1]], [[7]]),
        ("""select '["red", "blue"]'::jsonb - $1, $2""", [["red"], [1, 2]], [["blue"], [1, 2]]),
        ("select a::text[], b::jsonb from (values ($1, $2)) as given(a, b)", [["red"], []], [["red"], []]),
        ("select count(*) from unnest($1)", [["red", "blue"]], [2]),
        ("select sum(n) from unnest($1) as n", [[1, 2]], [3]),
        ("select count(*) from things where id = any($1)", [[1.5, 1]], [1]),
    ):
        assert written(things, text, *parameters) == [expected], text
    with pytest.raises(InvalidAction, match="boolean"):
        written(things, "update things set n = $1", True)


def test_a_percent_sign_is_doubled_only_beside_percent_s(bank):
    with closing(bank.database()) as database:
        text = """select '50%% off', 'a%b', 7 %% 4, cast({} as text) as "x%%" """
        result = database.query(text.format("%s"), ["%%"])
        assert (result["rows"], result["columns"][3]) == ([["50% off", "a%b", 3, "%%"]], "x%")
        assert database.query("select '50%% off', cast(? as text)", ["a"])["rows"] == [["50%% off", "a"]]
        assert database.query("select '50%% off'")["rows"] == [["50%% off"]]


async def test_an_id_that_passes_through_javascript_names_its_own_row(bank, open_gate):
    for statement in POSTS.split(";")[:-1]:
        bank.run(statement)
    if bank.engine == "postgresql":
        bank.run(f"grant all on posts to agent; {bank.database().setup_sql()}")
    gate = open_gate(bank.database(approve_above=1))
    read = await gate.admit("bank", sql("select id from posts order by id"), execute=True)
    [[small], [meant], _] = through_javascript(read.result["rows"])
    assert (small, meant) == (5, str(ID))
    update = "update posts set body = ? where id = ? returning id"
    for given_as in (meant, ID):
        done = await gate.admit("bank", sql(update, repr(given_as), given_as), execute=True)
        assert done.result["rows"] == [[str(ID)]]
    for lossy in (through_javascript(ID), float(ID), [5, through_javascript(ID)]):
        refused = await gate.admit("bank", sql(update, "wrong", lossy), execute=True, exact_numbers=False)
        assert refused.code == "invalid_action" and "string of digits" in refused.reason
    assert bank.run(f"select body from posts where id = {ROUNDED}") == [("its neighbour",)]
    await gate.admit("bank", sql("delete from posts where id > 5"), execute=True)
    [waiting] = await gate.approvals.waiting()
    assert [row["id"] for row in waiting.review.sample["posts"]["before"]] == [str(ID), str(ROUNDED)]


def test_wide_numbers_in_arrays_and_json_come_back_whole(things):
    [[numeric, array, document]] = written(things, f"select {ID}::numeric, array[5, {ID}], '{{\"id\": {ID}}}'::jsonb")
    assert through_javascript([numeric, array, document]) == [str(ID), [5, str(ID)], f'{{"id": {ID}}}']
    same = f"select {ID} = any($1), $2::jsonb = jsonb_build_object('id', {ID})"
    assert written(things, same, array, document) == [[True, True]]


def test_sqlite_takes_digits_for_what_is_stored_or_says_that_it_cant_tell(tmp_path):
    loose = f"""create table numbers (id); insert into numbers values ({ID}), (1);
        create table words (id); insert into words values ('{ID}');
        create table documents (body text); insert into documents values ('{{"id": {ID}}}');"""
    with closing(Bank("sqlite", tmp_path, loose).database()) as database:
        for table, others in (("numbers", 1), ("words", 0)):
            counts = f"select count(*) filter (where id = ?1), count(*) filter (where id <> ?1) from {table}"
            assert written(database, counts, str(ID)) == [[1, others]]
        assert written(database, "select count(*) from words where trim(id) = ?", str(ID)) == [[1]]
        for comparison in ("=", "<>"):
            with pytest.raises(InvalidAction, match=r"cast\(\? as integer\)"):
                written(database, f"delete from documents where json_extract(body, '$.id') {comparison} ?", str(ID))
        delete = "delete from documents where json_extract(body, '$.id') = cast(? as integer) returning 1"
        assert written(database, delete, str(ID)) == [[1]]


def test_what_javascript_rounds_is_recognised_and_little_else():
    ids = [ID + step * 7_919_000_003 for step in range(2000)] + [2**53 + 1, 2**63 - 1, -ID]
    assert all(may_be_rounded(read) for id, read in zip(ids, through_javascript(ids), strict=True) if read != id)
    assert sum(map(may_be_rounded, ids)) < len(ids) / 100
    assert not any(
        map(may_be_rounded, [2**53 - 1, 10**18, 2.5e18, 6.02214076e23, 10**400, float("nan"), True, str(ID)])
    )


MEASURED = """
import sys
from turnout_gate import Database, InvalidAction
for text in sys.argv[2:]:
    try:
        Database(sys.argv[1]).query(text)
    except InvalidAction as error:
        print(error)
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def test_many_large_values_are_refused_before_they_fill_the_memory(tmp_path):
    bank = Bank("sqlite", tmp_path, "create table files (body blob); insert into files values (zeroblob(30e6));")
    statements = [
        "select " + ", ".join(f"zeroblob({60_000_000 + each})" for each in range(40)),
        "select " + ", ".join(["body"] * 40) + " from files",
        "select " + ", ".join(["*"] * 40) + " from (select randomblob(6e7) limit 1)",
        "select length(max(" + ", ".join(["randomblob(6e7)"] * 40) + "))",
        "select body, body, body from files",
    ]
    command = [sys.executable, "-c", MEASURED, bank.url, *statements]
    *said, peak_kb = subprocess.check_output(command, text=True).splitlines()
    assert len(said) == 5 and all("over the limit of" in each and "MiB" in each for each in said)
    assert int(peak_kb) < 400_000


async def test_one_large_value_in_a_wide_row_is_ordinary_work(tmp_path, open_gate):
    columns = ", ".join(f"c{each} text" for each in range(60))
    files = f"create table files (body blob, {columns}); insert into files (body) values (zeroblob(20e6));"
    gate = open_gate(Bank("sqlite", tmp_path, files).database())
    assert (await gate.admit("bank", sql("select * from files"), execute=True)).result["truncated"]
    assert (await gate.admit("bank", sql("select length(body) from files"), execute=True)).result["rows"] == [[20e6]]
    assert (await gate.admit("bank", sql("update files set c1 = upper('a')"))).effects == {"files": rows(updated=1)}


async def test_nobody_gets_the_key_that_another_statement_made(bank, open_gate):
    is_lite = bank.engine == "sqlite"
    bank.run(f"create table orders (id {'integer' if is_lite else 'serial'} primary key)")
    if not is_lite:
        bank.run("grant all on orders, orders_id_seq to agent")
    gate, last = open_gate(bank.database()), "last_insert_rowid()" if is_lite else "lastval()"
    assert (await gate.admit("bank", sql("insert into orders default values"), execute=True, owner="ann")).executed
    charge = await gate.admit("bank", sql(f"insert into fees values ({last}, 1)"), execute=True, owner="bob")
    assert charge.code == "invalid_action" and bank.run("select * from fees") == []
    if not is_lite:
        both = await gate.admit("bank", sql("insert into orders default values returning id, lastval()"), execute=True)
        assert both.result["rows"] == [[2, 2]]
