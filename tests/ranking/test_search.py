"""Every way of searching gives what scoring every row gives."""

from dataclasses import fields

import faiss
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from model_store.model import Tables
from ranking.retrievers import (
    ExactRetriever,
    QuantizedRetriever,
    WholeIndexRetriever,
    quantized_indexes,
)
from ranking.scan import sketch
from ranking.search import Filters, Query, Searcher

ITEMS, WIDTH = 30_000, 16


def catalog(spread):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(ITEMS, WIDTH)) * random.lognormal(0, spread, (ITEMS, 1))
    vectors[:3000], vectors[-500:] = vectors[3000:6000], 0  # ties
    norms = np.linalg.norm(vectors, axis=1)
    order = np.argsort(-norms, kind="stable")
    found = {"item_vectors": vectors[order].astype("f4"), "item_norms": norms[order].astype("f4")}
    return Tables(**dict.fromkeys(field.name for field in fields(Tables)) | found)


UNEVEN, FLAT = catalog(2.0), catalog(0.0)
RETRIEVERS = {
    "none": lambda tables: None,
    "exact": ExactRetriever,
    "whole index, as on a GPU": lambda tables: WholeIndexRetriever(
        tables, faiss.IndexFlatIP(WIDTH)
    ),
}


def searcher(tables, retriever):
    return Searcher(tables.item_vectors, tables.item_norms, sketch(tables.item_vectors), retriever)


def random_query(random, boosted):
    rows = random.permutation(ITEMS)[:boosted].astype("i4")
    return Query(
        random.normal(size=WIDTH).astype("f4"), rows, random.exponential(3, boosted).astype("f4")
    )


@pytest.mark.parametrize("retriever", RETRIEVERS)
@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    tables=st.sampled_from([0, 1]).map([UNEVEN, FLAT].__getitem__),
    k=st.sampled_from([1, 20, 1000]),
    boosted=st.sampled_from([0, 50, 5000]),
    hidden_share=st.sampled_from([0, 0.5, 0.999]),
    allowed_count=st.sampled_from([None, 0, 7, 3000, 20_000]),
)
def test_search_is_exact(retriever, seed, tables, k, boosted, hidden_share, allowed_count):
    random = np.random.default_rng(seed)
    query = random_query(random, boosted)
    scores = tables.item_vectors.astype(float) @ query.vector
    scores[query.boosted] += query.boosts
    excluded = np.argsort(-scores)[: random.choice([0, 10, 3000])].astype("i4")
    hidden, allowed = random.random(ITEMS) < hidden_share, None
    eligible = np.setdiff1d(np.flatnonzero(~hidden), excluded)
    if allowed_count is not None:
        allowed = np.sort(random.permutation(ITEMS)[:allowed_count]).astype("i4")
        eligible = np.intersect1d(eligible, allowed)

    search, filters = (
        searcher(tables, RETRIEVERS[retriever](tables)),
        Filters(hidden, excluded, allowed),
    )
    rows, found = search.top(query, k, filters)
    assert len(set(rows) & set(eligible)) == len(rows) == min(k, len(eligible))
    assert found == pytest.approx(np.sort(scores[eligible])[::-1][:k], rel=1e-3, abs=1e-2)
    assert found == pytest.approx(scores[rows], rel=1e-3, abs=1e-2)
    assert list(search.top(query, 1000, filters).rows[:k]) == list(rows)


def test_uneven_lengths_spare_most_of_the_catalog():
    retriever, random = ExactRetriever(UNEVEN), np.random.default_rng(0)
    for _ in range(20):
        searcher(UNEVEN, retriever).top(random_query(random, 0), 20, Filters(np.zeros(ITEMS, bool)))
    assert retriever.rows_searched < 20 * ITEMS / 10


def test_quantized_search_finds_nearly_all_and_still_fills_narrow_lists():
    exact = searcher(FLAT, None)
    rough = searcher(FLAT, QuantizedRetriever(FLAT, [*quantized_indexes(FLAT.item_vectors)][-1]))
    random, found = np.random.default_rng(0), 0
    for _ in range(50):
        query, filters = random_query(random, 10), Filters(np.zeros(ITEMS, bool))
        rows = rough.top(query, 20, filters).rows
        found += len(set(rows) & set(exact.top(query, 20, filters).rows))
        assert list(rough.top(query, 1000, filters).rows[:20]) == list(rows)
    assert found >= 0.99 * 50 * 20
    filters = filters._replace(excluded=exact.top(query, 1000, filters).rows)
    assert list(rough.top(query, 20, filters).rows) == list(exact.top(query, 20, filters).rows)
