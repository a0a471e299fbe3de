"""Builds a staged model's index. It has its own process, as FAISS and torch cannot share one."""

import gc
import os
import signal
import sys
from pathlib import Path

import numpy as np
import polars as pl

from common.events import PAIR_KINDS, Kind, Value
from model_store.manifest import Learned, Search
from model_store.model import NO_SHORTCUTS, UNFITTED, Shortcuts, Tables
from model_store.storage import map_arrays, write_arrays
from ranking.ranker import BY_TASTE
from ranking.recommender import Recommender
from ranking.scorer import Indexes, Scorer
from ranking.terms import TERMS
from training.data.catalog import CATALOG
from training.data.dataset import build_dataset
from training.data.inputs import Inputs
from training.data.statements import saying
from training.publish.index_choice import pick_indexes
from training.publish.model import build_model
from training.publish.tables import assemble
from training.threads import rank_all

_STORED_DEPTH = BY_TASTE + 16  # of a trained user's list: the candidates, and room for exclusions


def build_index(staging: Path) -> Search:
    tables = map_arrays(Tables, staging, "model.tables")
    for_users, for_items = pick_indexes(tables)
    scorer = Scorer(tables, Indexes(for_users.chosen, for_items.chosen))
    rows, scores = rank_all(
        lambda user: scorer.rank(scorer.trained_profile(user), _STORED_DEPTH, scorer.unfiltered),
        range(len(tables.user_vectors)),
        _STORED_DEPTH,
    )
    shortcuts = Shortcuts(
        top_rows=rows,
        top_scores=scores,
        for_users=for_users.chosen.stored(),
        for_items=for_items.chosen.stored(),
    )
    write_arrays(shortcuts, staging, "index")
    recall = min(for_users.recall, for_items.recall)
    return Search(kind=for_users.kind, recall=recall, items=for_users.rows)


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
    gc.freeze()  # the trainer waits for this process, whose exit would collect all its imports


if __name__ == "__main__":
    main()
