"""Joins the fitted tables with the dataset's ids and catalog."""

import numpy as np

from common.events import NO_TIME
from model_store.model import Model
from model_store.vocabulary import Strings, Vocabulary
from training.data.dataset import Dataset, ragged
from training.publish.tables import Assembly


def build_model(dataset: Dataset, assembly: Assembly) -> Model:
    order = np.asarray(assembly.order)
    catalog, categories = dataset.catalog[order], dataset.item_categories[order]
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
        authors=Strings.of(catalog["author"].fill_null("")),
        published=catalog["published"].fill_null(NO_TIME).to_numpy(),
        titles=Strings.of(catalog["title"].fill_null("")),
        categories=Vocabulary.of(dataset.categories),
        item_categories=ragged(categories),
        category_items=ragged(categories.T),
    )
