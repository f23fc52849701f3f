"""A row that is too long for a result is returned, cut."""

import json
from contextlib import closing

from turnout_gate.databases.results import MOST_BYTES, Result


def test_a_long_value_is_cut_and_the_other_rows_follow(bank):
    with closing(bank.database()) as database:
        query = "select id, case id when 2 then ? else body end as body from notes order by id"
        result = database.query(query, ["é" * 300_000])
    length = "600,000 bytes" if bank.engine == "sqlite" else "300,000 characters"
    assert result["rows"] == [[1, "first"], [2, "é" * 8000 + f"… [cut: {length} in all]"], [3, "third"]]
    assert (result["truncated"], result["cut"]) == (True, ["body"])


def test_any_first_row_is_returned_within_the_limit():
    for row in ([b"\0" * 200_000], [{"a": ["x"] * 100_000}], ["😀" * 30_000], ["東" * 900] * 1500):
        result = Result()
        result.columns = ["id", *map(str, range(len(row)))]
        result.add([7, *row])
        [[key, *values]] = result.json()["rows"]
        assert key == 7 and all(value.endswith("in all]") for value in values)
        assert len(json.dumps(values)) <= MOST_BYTES
