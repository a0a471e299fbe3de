"""A published version as a recommender that searches with FAISS."""

from live_state.events import Head
from live_state.store import Store
from model_store.storage import Version
from ranking.recommender import Recommender
from ranking.retrievers import best_retriever


def recommender_of(version: Version, state: tuple[Store, Head] | None = None) -> Recommender:
    model, shortcuts, manifest = version.model, version.shortcuts, version.manifest
    retriever = best_retriever(model.tables, shortcuts.quantized)
    return Recommender(model, shortcuts, manifest.learned, retriever, state, manifest.version)
