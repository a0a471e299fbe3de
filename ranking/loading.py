"""A published version as a recommender that searches with FAISS."""

from live_state.events import Head
from live_state.store import Store
from model_store.storage import Version
from ranking.indexes import opened
from ranking.recommender import Recommender
from ranking.scorer import Indexes


def recommender_of(version: Version, state: tuple[Store, Head] | None = None) -> Recommender:
    model, shortcuts, manifest = version.model, version.shortcuts, version.manifest
    indexes = opened([shortcuts.for_users, shortcuts.for_items], model.tables.item_vectors)
    return Recommender(
        model, shortcuts, manifest.learned, Indexes(*indexes), state, manifest.version
    )
