"""Spreads ranking over the cores. The kernels run without the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from socialjgcf.arrays import Floats, Rows
from socialjgcf.ranking.search import Ranked

Job = TypeVar("Job")
Result = TypeVar("Result")

_CHUNK = 64
_MOST_THREADS = 4  # more only queue for the GIL


def in_threads(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    chunks = (jobs[start : start + _CHUNK] for start in range(0, len(jobs), _CHUNK))
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        return [result for done in pool.map(lambda c: [*map(work, c)], chunks) for result in done]
    finally:
        pool.shutdown(cancel_futures=True)


def rank_all(rank: Callable[[Job], Ranked], jobs: Sequence[Job], k: int) -> tuple[Rows, Floats]:
    """(jobs, k) rows and scores, padded with -1 and 0."""
    rows, scores = np.full((len(jobs), k), -1, np.int32), np.zeros((len(jobs), k), np.float32)

    def fill(n: int) -> None:
        found = rank(jobs[n])
        rows[n, : len(found.rows)], scores[n, : len(found.rows)] = found

    in_threads(fill, range(len(jobs)))
    return rows, scores
