"""FAISS inner-product search over the item vectors. The only module that imports FAISS."""

import threading
from bisect import bisect_left
from collections.abc import Iterator
from operator import neg
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from common.arrays import Floats, Rows
from model_store.model import Tables
from ranking.scan import ROUNDING_ALLOWANCE
from ranking.search import Filters

NOT_QUANTIZED: NDArray[np.uint8] = np.empty(0, np.uint8)

_GROWTH = 4  # each run of rows ends this many times further in than the last
_SHORTLIST = 300  # what the quantized index offers for exact scoring
_FEWEST_ELIGIBLE = 100  # if filters leave fewer of the shortlist, the search is exact instead
_GPU_DEPTH = 2_048  # the most that a GPU search returns
_ROWS_WORTH_A_GPU = 20_000  # fewer take the CPU less time than a round trip to a GPU


class ExactRetriever:
    """Range searches over ever larger runs of rows, until the rest are too short to matter.

    FAISS reads the mapped vectors in place, so workers share one copy.
    """

    def __init__(self, tables: Tables) -> None:
        self._vectors, self._norms = tables.item_vectors, tables.item_norms
        self.rows_searched = 0

    def _reach(self, vector: Floats, score: float) -> tuple[int, float]:
        """The first row that cannot beat a score, and the score less a margin for rounding."""
        length = float(vector @ vector) ** 0.5 * ROUNDING_ALLOWANCE + 1e-30
        floor = score - (ROUNDING_ALLOWANCE - 1) * length * float(self._norms[0])
        return bisect_left(self._norms.data, -score / length, key=neg), floor

    def candidates(
        self, vector: Floats, start: int, top_scores: Floats, filters: Filters
    ) -> Iterator[Rows]:
        while True:
            reach, floor = self._reach(vector, float(top_scores[-1]))
            stop = min(reach, start * _GROWTH)
            if stop <= start:
                return
            result = faiss.RangeSearchResult(1)
            run = faiss.swig_ptr(self._vectors[start:stop])
            faiss.range_search_inner_product(
                faiss.swig_ptr(vector), run, len(vector), 1, stop - start, max(floor, -3e38), result
            )
            self.rows_searched += stop - start
            if count := int(faiss.rev_swig_ptr(result.lims, 2)[1]):
                yield faiss.rev_swig_ptr(result.labels, count).astype(np.int32) + np.int32(start)
            start = stop


class QuantizedRetriever(ExactRetriever):
    """For catalogs whose vectors are all of a length, where nothing can be skipped.

    An index of 4-bit codes makes a shortlist. Its size does not depend on k, so a shorter list
    is still a prefix of a longer one.
    """

    def __init__(self, tables: Tables, quantized: NDArray[np.uint8]) -> None:
        super().__init__(tables)
        self._index = faiss.deserialize_index(quantized)

    def candidates(
        self, vector: Floats, start: int, top_scores: Floats, filters: Filters
    ) -> Iterator[Rows]:
        if self._reach(vector, float(top_scores[-1]))[0] <= start:
            return
        rows = _rising(self._index.search(vector[None], _SHORTLIST)[1])
        if np.count_nonzero(filters.admit(rows)) < _FEWEST_ELIGIBLE:
            yield from super().candidates(vector, start, top_scores, filters)
        else:
            yield rows


class WholeIndexRetriever(ExactRetriever):
    """Asks a flat index of the whole catalog, on a GPU, when many rows are left to search."""

    def __init__(self, tables: Tables, flat_index: Any) -> None:
        super().__init__(tables)
        self._index, self._lock = flat_index, threading.Lock()  # GPU indexes are not thread-safe
        self._index.add(tables.item_vectors)

    def candidates(
        self, vector: Floats, start: int, top_scores: Floats, filters: Filters
    ) -> Iterator[Rows]:
        if self._reach(vector, float(top_scores[-1]))[0] - start > _ROWS_WORTH_A_GPU:
            with self._lock:
                scores, rows = self._index.search(vector[None], _GPU_DEPTH)
            # A GPU ignores selectors, so filters apply afterwards, and may leave too few.
            yield _rising(rows)
            if scores[0, -1] < self._reach(vector, float(top_scores[-1]))[1]:
                return
        yield from super().candidates(vector, start, top_scores, filters)


def _rising(labels: NDArray[np.int64]) -> Rows:
    return np.sort(labels[labels >= 0].astype(np.int32))


def best_retriever(tables: Tables, quantized: NDArray[np.uint8]) -> ExactRetriever:
    """How to search a model, given the quantized index that was published with it, if any."""
    if len(quantized):
        return QuantizedRetriever(tables, quantized)
    if faiss.get_num_gpus():
        width = tables.item_vectors.shape[1]
        return WholeIndexRetriever(
            tables, faiss.index_cpu_to_all_gpus(faiss.IndexFlatIP(width), ngpu=1)
        )
    return ExactRetriever(tables)


def quantized_indexes(vectors: Floats) -> Iterator[NDArray[np.uint8]]:
    """Serialized indexes of 4-bit codes, each probing twice as many clusters as the last."""
    count, width = vectors.shape
    padded, lists = width + width % 2, int(count**0.5) // 2
    # The rotation spreads the long first columns over all the codes.
    recipe = f"RR{padded},IVF{lists},PQ{padded}x4fs"
    index = faiss.index_factory(width, recipe, faiss.METRIC_INNER_PRODUCT)
    index.train(vectors[:: max(count // (100 * lists), 1)])
    index.add(vectors)
    for share in (16, 8, 4, 2, 1):
        faiss.extract_index_ivf(index).nprobe = max(lists // share, 1)
        yield faiss.serialize_index(index)
