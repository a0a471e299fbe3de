"""Joins the fitted tables with the dataset's ids and catalog."""

import numpy as np
import polars as pl

from common.arrays import Keys, Offsets
from common.events import NO_TIME, Value
from model_store.authored import Authored
from model_store.model import Model
from model_store.pair_times import PairTimes, pair_key
from model_store.vocabulary import Strings, Vocabulary, fingerprint_array
from training.data.dataset import Dataset, Indices, ragged
from training.publish.tables import Assembly


def build_model(dataset: Dataset, assembly: Assembly) -> Model:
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
    waiting = dataset.waiting.sort("user", "kind", "target")
    return Model(
        tables=assembly.tables,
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
