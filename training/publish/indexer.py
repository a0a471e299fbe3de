"""Builds a staged model's index. It has its own process, as FAISS and torch cannot share one."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from common.arrays import NO_ROWS
from common.events import PAIR_KINDS, Kind, Value
from model_store.manifest import Learned, Search
from model_store.model import NO_SHORTCUTS, UNFITTED, Model, Shortcuts, Tables
from model_store.storage import map_arrays, write_arrays
from ranking.profile import Profile
from ranking.ranker import BY_TASTE
from ranking.recommender import Recommender
from ranking.retrievers import (
    NOT_QUANTIZED,
    ExactRetriever,
    best_retriever,
    quantized_indexes,
)
from ranking.scorer import Scorer
from ranking.terms import TERMS
from training.data.catalog import CATALOG
from training.data.dataset import build_dataset
from training.data.inputs import Inputs
from training.data.statements import saying
from training.evaluation.metrics import DEPTH
from training.publish.model import build_model
from training.publish.tables import assemble
from training.threads import rank_all

_STORED_DEPTH = (
    BY_TASTE + 16
)  # of each trained user's list: the candidates, and room for exclusions
_SAMPLED_USERS = 200  # whose lists are used to measure an index
_MOST_ROWS_FOR_EXACT = 20_000  # searched for the average user
_LOWEST_RECALL = 0.995  # the share of the exact top 20 that a quantized index must find


def build_index(staging: Path) -> Search:
    tables = map_arrays(Model, staging, "model").tables
    quantized, search = _choose_search(tables)
    scorer = Scorer(tables, best_retriever(tables, quantized))
    rows, scores = rank_all(
        lambda user: scorer.rank(scorer.trained_profile(user), _STORED_DEPTH, scorer.unfiltered),
        range(len(tables.user_vectors)),
        _STORED_DEPTH,
    )
    write_arrays(Shortcuts(top_rows=rows, top_scores=scores, quantized=quantized), staging, "index")
    return search


def _choose_search(tables: Tables) -> tuple[NDArray[np.uint8], Search]:
    """Exact search, unless that reads much of a large catalog and codes find the same lists."""
    retriever = ExactRetriever(tables)
    exact, users = Scorer(tables, retriever), len(tables.user_vectors)
    trained = [exact.trained_profile(n) for n in range(0, users, max(users // _SAMPLED_USERS, 1))]
    newcomers = [Profile(p.likes[:1], p.follows) for p in trained]
    profiles = trained + newcomers + [Profile(p.likes[-1:], NO_ROWS) for p in trained]

    def lists(scorer: Scorer) -> list[set[int]]:
        return [set(scorer.rank(p, DEPTH, scorer.unfiltered).rows.tolist()) for p in profiles]

    truth = lists(exact)
    affordable = max(_MOST_ROWS_FOR_EXACT, len(tables.item_norms) // 10)
    if retriever.rows_searched / len(profiles) > affordable:
        for quantized in quantized_indexes(tables.item_vectors):
            found = lists(Scorer(tables, best_retriever(tables, quantized)))
            recall = sum(map(len, map(set.intersection, truth, found))) / sum(map(len, truth))
            if recall >= _LOWEST_RECALL:
                return quantized, Search(kind="quantized", recall=recall)
    return NOT_QUANTIZED, Search()


def _compile_kernels() -> None:
    """On a first run this fills numba's cache while the trainer is still tuning."""
    likes = saying(pl.DataFrame({"user": ["a"], "target": ["x"], "time": [0]}), Value.ON)
    said = dict.fromkeys(PAIR_KINDS, likes.clear()) | {Kind.LIKE: likes}
    dataset = build_dataset(
        Inputs(
            statements=said,
            catalog=CATALOG.to_frame(),
            others=likes["user"],
            accounts={},
            mismatch=None,
        )
    )
    vector, curves = np.ones((1, 1), np.float32), np.ones((3, 1, len(TERMS)), np.float32)
    assembly = assemble(dataset.likes, dataset.follows, np.arange(1), vector, vector, curves)
    Recommender(build_model(dataset, assembly, UNFITTED), NO_SHORTCUTS, Learned()).try_a_list()


def main() -> None:
    """Started early, so that its start-up overlaps the fit. The folder's path comes on stdin."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the trainer stops this process itself
    _compile_kernels()
    if staging := sys.stdin.buffer.read():
        try:
            print(build_index(Path(os.fsdecode(staging))).model_dump_json())
        except OSError as error:
            print(error)
            sys.exit(1)


if __name__ == "__main__":
    main()
