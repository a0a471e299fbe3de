"""Joins the fitted tables with the dataset's ids and catalog."""

import numpy as np
import polars as pl

from common.arrays import Keys, Offsets, Times
from common.events import NO_TIME, Value
from live_state.store import now
from model_store.authored import Authored
from model_store.model import LONG_AGO, UNTIMED_HALF_LIVES, UNTIMED_PACE, Model, Ranking, Recent
from model_store.pair_times import PairTimes, pair_key
from model_store.vocabulary import Strings, Vocabulary, fingerprint_array
from training.data.dataset import Dataset, Indices, column_counts, ragged
from training.publish.tables import Assembly

_MOST_RECENT = 500_000  # likes that workers start from
_FEWEST_TIMES = 400
_HALF_LIVES = np.array([1 / 3_000, 1 / 300, 1 / 30])  # as shares of the whole log


def build_model(dataset: Dataset, assembly: Assembly, ranking: Ranking) -> Model:
    order = np.asarray(assembly.order)
    catalog, categories = dataset.catalog[order], dataset.item_categories[order]
    authors = catalog["author"].fill_null("")
    author_keys = np.where((authors != "").to_numpy(), fingerprint_array(authors), 0)
    firsts = dataset.timeline.group_by("item").agg(pl.min("time"))
    first_liked = np.full(len(order), NO_TIME)
    first_liked[firsts["item"]] = firsts["time"]
    dates = (
        catalog.select(pl.coalesce("published", "listed_at", pl.Series(first_liked[order])))
        .to_series()
        .to_numpy()
    )
    is_listed = (catalog["published"].is_not_null() | catalog["listed_at"].is_not_null()).to_numpy()
    newest = np.argsort(-dates, kind="stable")[: np.count_nonzero(dates > NO_TIME)].astype(np.int32)
    waiting = dataset.waiting.sort("user", "kind", "target")
    return Model(
        tables=assembly.tables,
        recent=_recent(dataset, order, dates),
        ranking=ranking,
        user_keys=fingerprint_array(dataset.users),
        newest=newest,
        newest_listed=newest[is_listed[newest]],
        users=Vocabulary.of(dataset.users),
        items=Vocabulary.of(catalog["item"].to_list()),
        seen=ragged(dataset.seen[:, order]),
        dislikes=ragged(dataset.dislikes[:, order]),
        unfollowed=ragged(dataset.unfollowed),
        blocks=ragged(dataset.blocks),
        blocked_by=ragged(dataset.blocks.T),
        hidden=catalog["hidden"].fill_null(False).to_numpy(),
        authors=Strings.of(authors),
        retired=catalog["retired"].to_numpy(),
        author_keys=author_keys,
        authored=Authored.of(author_keys, dates),
        dates=dates,
        pair_times=_pair_times(dataset),
        waiting_offsets=_offsets(waiting["user"].to_numpy(), dataset),
        waiting_links=Strings.of(waiting["kind"] + Value.ON.value + waiting["target"]),
        published=catalog["published"].fill_null(NO_TIME).to_numpy(),
        titles=Strings.of(catalog["title"].fill_null("")),
        categories=Vocabulary.of(dataset.categories),
        item_categories=ragged(categories),
        category_items=ragged(categories.T),
    )


def _recent(dataset: Dataset, order: Indices, dates: Times) -> Recent:
    timeline, rows = dataset.timeline, np.argsort(order).astype(np.int32)
    count, items, times = (
        len(timeline),
        rows[timeline["item"].to_numpy()],
        timeline["time"].to_numpy(),
    )
    first_clocks = np.full(len(order), LONG_AGO, np.int32)
    first_clocks[items[::-1]] = -np.arange(count)
    # An item that also has likes without times is older than any with them.
    first_clocks[np.bincount(items, minlength=len(order)) < column_counts(dataset.likes)[order]] = (
        LONG_AGO
    )
    half_lives, pace, end = UNTIMED_HALF_LIVES, UNTIMED_PACE, min(dates.max(), now())
    if count >= _FEWEST_TIMES:
        half_lives, end = dataset.likes.nnz * _HALF_LIVES, times[-1]
        pace = np.array([count // 10 / max(times[-1] - times[-(count // 10)], 1)])
    kept = slice(-_MOST_RECENT, None)
    return Recent(
        users=timeline["user"].to_numpy()[kept],
        items=items[kept],
        are_views=(timeline["strength"] < 1).to_numpy()[kept],
        times=times[kept],
        first_clocks=first_clocks,
        half_lives=half_lives,
        pace=pace,
        end=np.array([end]),
    )


def _offsets(rising_users: Indices, dataset: Dataset) -> Offsets:
    return rising_users.searchsorted(np.arange(len(dataset.users) + 1)).astype(np.int64)


def _pair_times(dataset: Dataset) -> PairTimes:
    rows = dataset.timed

    def codes(letters: pl.Series) -> Keys:
        return np.frombuffer(letters.cast(pl.String).str.join().item().encode(), np.uint8).astype(
            np.uint64
        )

    keys = pair_key(codes(rows["kind"]), fingerprint_array(rows["target"])) | codes(rows["value"])
    rows = rows.select("user", "time", key=pl.Series(keys)).sort("user", "key")
    offsets = _offsets(rows["user"].to_numpy(), dataset)
    return PairTimes(offsets, rows["key"].to_numpy(), rows["time"].to_numpy())
