import csv

import numpy as np
import pytest

from tests.support.machine import ROOT
from tests.support.search_rig import ids, loaded, tool
from turnout_encoders.search.fusion import LEXICAL_WEIGHT, UNREAD_SCRIPT, lexical_weight


@pytest.mark.parametrize("language", ["ru", "zh"])
def test_an_english_model_finds_tools_in_another_script_by_their_words(language):
    with (ROOT / "benchmarks/retrieval/languages.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    engine = loaded([tool(row["name"], row[language]) for row in rows])
    missed = [row["name"] for row in rows if ids(engine, row[f"{language} same words"])[0] != row["name"]]
    assert len(missed) <= 1, missed


def test_words_count_for_more_only_in_a_script_that_the_model_cannot_read():
    queries = ["weather", "météo à Orléans 👍", "погода", "погода Moscow"]
    weights = [[lexical_weight(query, any_script=reads) for query in queries] for reads in (False, True)]
    assert np.allclose(
        np.divide(weights, LEXICAL_WEIGHT), [[1, 1, UNREAD_SCRIPT, (1 + UNREAD_SCRIPT) / 2], [1, 1, 1, 1]]
    )
