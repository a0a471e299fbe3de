"""Spreads ranking over the cores. The kernels run without the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

from common.arrays import Floats, Rows
from ranking.search import Ranked
from training.progress import bar

_CHUNK = 64  # jobs handed to a thread at once
_MOST_THREADS = 4  # more only queue for the GIL


def in_threads[Job, Result](work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    chunks = (jobs[start : start + _CHUNK] for start in range(0, len(jobs), _CHUNK))
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        done = pool.map(lambda chunk: [*map(work, chunk)], chunks)
        return list(bar(chain.from_iterable(done), "user", len(jobs)))
    finally:
        pool.shutdown(cancel_futures=True)


def rank_all[Job](
    rank: Callable[[Job], Ranked], jobs: Sequence[Job], k: int
) -> tuple[Rows, Floats]:
    """(jobs, k) rows and scores, padded with -1 and 0."""
    rows, scores = np.full((len(jobs), k), -1, np.int32), np.zeros((len(jobs), k), np.float32)

    def fill(n: int) -> None:
        found = rank(jobs[n])
        rows[n, : len(found.rows)], scores[n, : len(found.rows)] = found

    in_threads(fill, range(len(jobs)))
    return rows, scores
