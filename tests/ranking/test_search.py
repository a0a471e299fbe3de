"""Searches give what scoring every row gives, or nearly, and always full and stable lists."""

from dataclasses import replace

import faiss
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ranking import indexes
from ranking.filters import Allowed, Filters
from ranking.haste import if_brief
from ranking.indexes import FaissIndex, candidate_indexes, opened
from ranking.scan import sketch
from ranking.search import Query, Searcher

ITEMS, WIDTH = 30_000, 16


def catalog(spread, items=ITEMS):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(items, WIDTH)) * random.lognormal(0, spread, (items, 1))
    vectors[:3000], vectors[-500:] = vectors[3000:6000], 0  # ties
    return vectors[np.argsort(-np.linalg.norm(vectors, axis=1), kind="stable")].astype("f4")


def index_of(vectors, kind):
    found = (index for name, index in candidate_indexes(vectors, True) if name == kind)
    return FaissIndex(next(found), 128)


def searcher(vectors, index=None):
    return Searcher(vectors, np.linalg.norm(vectors, axis=1) * 1.00001, sketch(vectors), index)


UNEVEN, EVEN = catalog(2.0), catalog(0.0)


@pytest.fixture(scope="module")
def searchers():
    """For each catalog: without an index, with a flat one, and with codes of half of it."""
    return {
        (name, kind): searcher(vectors, kind and index_of(vectors[:rows], kind))
        for name, vectors in (("uneven", UNEVEN), ("even", EVEN))
        for kind, rows in ((None, 0), ("flat", ITEMS), ("quantized", ITEMS // 2))
    }


def random_query(random, boosted, items=ITEMS):
    rows = random.permutation(items)[:boosted].astype("i4")
    return Query(
        random.normal(size=WIDTH).astype("f4"), rows, random.exponential(3, boosted).astype("f4")
    )


@pytest.mark.parametrize("kind", [None, "flat", "quantized"])
@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    name=st.sampled_from(["uneven", "even"]),
    k=st.sampled_from([1, 20, 200]),
    boosted=st.sampled_from([0, 50, 5000]),
    hidden_share=st.sampled_from([0, 0.5, 0.999]),
    allowed_count=st.sampled_from([None, 0, 7, 3000, 20_000]),
    is_blank=st.sampled_from([False] * 5 + [True]),
)
def test_lists_are_full_and_prefixes_and_exact_without_codes(
    searchers, kind, seed, name, k, boosted, hidden_share, allowed_count, is_blank
):
    random = np.random.default_rng(seed)
    query = random_query(random, boosted)
    query.vector *= not is_blank
    scores = (UNEVEN if name == "uneven" else EVEN).astype(float) @ query.vector
    scores[query.boosted] += query.boosts
    excluded = np.argsort(-scores)[: random.choice([0, 10, 3000])].astype("i4")
    hidden, allowed = random.random(ITEMS) < hidden_share, None
    eligible = np.setdiff1d(np.flatnonzero(~hidden), excluded)
    if allowed_count is not None:
        allowed = Allowed.of(np.sort(random.permutation(ITEMS)[:allowed_count]).astype("i4"))
        eligible = np.intersect1d(eligible, allowed.rows)

    search, filters = searchers[name, kind], Filters(hidden, excluded, allowed)
    rows, found = search.top(replace(query), k, filters)
    assert len(set(rows) & set(eligible)) == len(rows) == min(k, len(eligible))
    assert list(search.top(replace(query), 1000, filters).rows[:k]) == list(rows)
    assert all(np.diff(found) <= 0) and not search.scratch.marks.any()
    if kind != "quantized":
        assert found == pytest.approx(np.sort(scores[eligible])[::-1][:k], rel=1e-3, abs=1e-2)
        assert found == pytest.approx(scores[rows], rel=1e-3, abs=1e-2)


def test_a_brief_search_gives_the_same_list_and_a_long_one_none(searchers):
    query, filters = random_query(np.random.default_rng(0), 50), Filters(np.zeros(ITEMS, bool))
    ends_early, reads_all = searchers["uneven", None], searchers["even", None]
    assert np.array_equal(
        if_brief(ends_early.top, query, 20, filters), ends_early.top(query, 20, filters)
    )
    assert if_brief(reads_all.top, query, 20, filters) is None
    assert len(reads_all.top(query, 20, filters).rows) == 20 and not reads_all.scratch.marks.any()


def test_clustered_codes_find_nearly_all_of_a_large_even_catalog():
    vectors, random, found = catalog(0.0, 60_000), np.random.default_rng(0), []
    queries, filters = (
        [random_query(random, 10) for _ in range(50)],
        Filters(np.zeros(60_000, bool)),
    )
    exact = [set(searcher(vectors).top(query, 20, filters).rows) for query in queries]
    for _, index in candidate_indexes(vectors, last_resort=False):
        rough = searcher(vectors, FaissIndex(index, 256))
        lists = (rough.top(replace(query), 20, filters).rows for query in queries)
        found.append(np.mean([len(a & set(b)) / 20 for a, b in zip(exact, lists, strict=True)]))
    assert len(found) == 5 and found == sorted(found) and found[3] > 0.9 and found[4] > 0.99


@pytest.mark.parametrize("is_full", [False, True])
def test_models_share_one_reservation_on_a_gpu_and_a_full_one_means_the_cpu(monkeypatch, is_full):
    """faiss-gpu's three calls are stood in for, so this needs no GPU and proves nothing of one."""
    reservations = []

    class Resources:
        def setTempMemory(self, size):  # noqa: N802
            reservations.append(size)

    def to_gpu(resources, device, index):
        if is_full:
            raise RuntimeError("cudaMalloc error out of memory")
        return index

    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 1)
    monkeypatch.setattr(faiss, "StandardGpuResources", Resources, raising=False)
    monkeypatch.setattr(faiss, "index_cpu_to_gpu", to_gpu, raising=False)
    monkeypatch.setattr(indexes, "_GPU_BYTES", 0)
    indexes._gpu_resources.cache_clear()
    stored = index_of(UNEVEN[:1000], "flat").stored()
    for _ in range(3):
        for index in opened([stored, stored], UNEVEN):
            assert index.shortlist(UNEVEN[0])[2] == (1000 if is_full else ITEMS)
    assert len(reservations) == 1
