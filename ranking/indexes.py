"""FAISS inner-product indexes over the item vectors. The only module that imports FAISS."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from math import isnan
from typing import Any

import faiss
import numpy as np

from common.arrays import Floats
from model_store.model import StoredIndex
from ranking.scan import Shortlist

_MOST_FLAT_BYTES = 750_000  # a flat index of more is slower than one of codes
_FEWEST_CLUSTERED = 50_000  # rows
_TRAINING_ROWS = 2_000
_GPU_SHORTLIST = 512
_GPU_BYTES = 8 * 2**20  # a CPU reads an index of fewer in less time than a round trip to a GPU
_GPU_SCRATCH_BYTES = 256 * 2**20  # FAISS's default is up to 1.5 GiB, in every worker
_GPU_LOCK = threading.Lock()  # nothing on a GPU is thread-safe, not even a search


class FaissIndex:
    """Offers the best `size` of the first `index.ntotal` rows, which are the longest vectors."""

    def __init__(
        self, index: Any, size: int, lock: AbstractContextManager[Any] | None = None
    ) -> None:
        self._index, self._size, self._lock = index, size, lock or nullcontext()
        self._rows = int(index.ntotal)

    def shortlist(self, vector: Floats) -> Shortlist:
        faiss.omp_set_num_threads(1)  # too short to share out; this holds for one thread only
        with self._lock:
            products, rows = self._index.search(vector[None], self._size)
        last = products.item(-1)
        # A short result says nothing of the rest. Nor does a query of zeros, which gives a NaN.
        return rows[0], last if rows.item(-1) >= 0 and not isnan(last) else np.inf, self._rows

    def stored(self) -> StoredIndex:
        return StoredIndex(faiss.serialize_index(self._index), np.array([self._size]))


def opened(stored: list[StoredIndex], vectors: Floats) -> list[FaissIndex | None]:
    """Each stored index or, for large ones where there is a GPU, one flat index on that."""

    @cache
    def on_gpu() -> FaissIndex | None:
        try:
            with _GPU_LOCK:
                index = faiss.index_cpu_to_gpu(_gpu_resources(), 0, _flat(vectors[:0]))
                index.add(vectors)
        except RuntimeError:  # it is full, or FAISS has no kernels for it
            return None
        return FaissIndex(index, _GPU_SHORTLIST, _GPU_LOCK)

    def open_one(one: StoredIndex) -> FaissIndex | None:
        if not len(one.serialized):  # a model from before indexes were stored
            return None
        if len(one.serialized) > _GPU_BYTES and faiss.get_num_gpus() and (index := on_gpu()):
            return index
        return FaissIndex(faiss.deserialize_index(one.serialized), int(one.shortlist[0]))

    return [*map(open_one, stored)]


@cache
def _gpu_resources() -> Any:
    """One for the process, as each would reserve memory of its own."""
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(_GPU_SCRATCH_BYTES)
    return resources


def _flat(vectors: Floats) -> Any:
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    return index


def candidate_indexes(vectors: Floats, last_resort: bool) -> Iterator[tuple[str, Any]]:
    """Indexes of these vectors and their kinds, the fastest first. Each may reuse the last.

    A flat one of many vectors is so slow that it comes only as a `last_resort`.
    """
    count, width = vectors.shape
    if vectors.nbytes > _MOST_FLAT_BYTES:
        padded, lists = width + width % 2, int(count**0.5) // 2
        # The rotation spreads the long first columns over all the codes.
        rotation, codes = f"RR{padded}", f"PQ{padded}x4fs"
        if count >= _FEWEST_CLUSTERED:
            sample = vectors[:: max(count // (50 * lists), 1)]
            index = _trained(f"{rotation},IVF{lists},{codes}", sample, vectors)
            for share in (32, 16, 8, 4):
                faiss.extract_index_ivf(index).nprobe = max(lists // share, 1)
                yield "quantized", index
        # Most from the start, since the longest vectors are the likeliest to be listed.
        sample = vectors[(np.linspace(0, 1, _TRAINING_ROWS) ** 3 * (count - 1)).astype(np.int64)]
        yield "quantized", _trained(f"{rotation},{codes}", sample, vectors)
    if last_resort or vectors.nbytes <= _MOST_FLAT_BYTES:
        yield "flat", _flat(vectors)


def _trained(recipe: str, sample: Floats, vectors: Floats) -> Any:
    index = faiss.index_factory(vectors.shape[1], recipe, faiss.METRIC_INNER_PRODUCT)
    index.train(sample)
    index.add(vectors)
    return index
