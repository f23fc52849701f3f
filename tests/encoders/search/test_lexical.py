import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnout_encoders.search.lexical import K1, PAIR_WEIGHT, B, LexicalIndex
from turnout_encoders.search.terms import terms

fields = st.lists(st.sampled_from(["red", "green", "blue", "cat", "dog"]), max_size=5)


def bag(document):
    return Counter(term for words in document for term in [*words, *pairwise(words)])


def textbook_bm25(documents, query):
    bags = [bag(document) for document in documents]
    mean = max(sum(counts.total() for counts in bags) / len(bags), 1)
    scores = np.zeros(len(bags))
    for term in bag([query]):
        spread = sum(term in counts for counts in bags)
        idf = math.log(1 + (len(bags) - spread + 0.5) / (spread + 0.5)) * (1 if isinstance(term, str) else PAIR_WEIGHT)
        scores += [idf * counts[term] / (counts[term] + K1 * (1 - B + B * counts.total() / mean)) for counts in bags]
    return scores


@given(st.lists(st.lists(fields, max_size=3), min_size=1, max_size=6), st.sampled_from([1, 130]), fields)
def test_scores_are_bm25_over_words_and_pairs_within_a_field(documents, copies, query):
    documents = documents * copies  # many copies make terms common enough to be held as columns
    index = LexicalIndex([terms(*map(" ".join, document)) for document in documents])
    assert index.scores(terms(" ".join(query))) == pytest.approx(textbook_bm25(documents, query), rel=1e-4)


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        ("listOpenInvoices", "listing the open invoice"),
        ("get_HTTPStatus", "get http status"),
        ("GitHub", "github"),
        ("k8s.pods-list", "K8s pod"),
        ("Отчёты", "отчет"),
        ("ＰＤＦ文件", "pdf 文件"),
    ],
)
def test_forms_of_a_word_share_their_terms(written, asked):
    assert {0} < set(terms(asked)) <= set(terms(written))
