"""Finds users and items, trained and live, by a piece of text in any case.

There is no index. The texts are scanned in small pieces, each on the service's second thread, so a
search copies no catalog and other requests get their turn between any two pieces.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from unicodedata import normalize

import numpy as np

from app.service import Service
from model_store.vocabulary import Strings
from ranking.recommender import Recommender

_PIECE_BYTES = 2**17  # of trained texts
_PIECE_ROWS = 2_000  # of live ones
_END = "\0"  # stands before and after each text of a piece. No query holds one


@dataclass
class _Piece[Key: (int, str)]:  # a key is a row or an id
    keys: Sequence[Key]
    texts: str


@dataclass
class _Matches[Key: (int, str)]:
    whole: list[Key]  # whose text is the query
    partial: list[Key]  # whose text holds it


async def find_users(service: Service, recommender: Recommender, query: str, k: int) -> list[str]:
    """Ids that are the query, and then ids that hold it: trained users before live ones."""
    overlay, ids = recommender.overlay, recommender.model.users.ids
    trained = await _scan(service, _trained(ids), query, k, lambda r: not overlay.erased_rows[r])
    members = list(overlay.members)  # they may change between pieces
    live = await _scan(service, _live(members, lambda some: some), query, k, overlay.exists)
    exact = [query] if overlay.exists(query) else []
    whole = [*exact, *ids.take(trained.whole), *sorted(live.whole)]
    return [*dict.fromkeys([*whole, *ids.take(trained.partial), *sorted(live.partial)])][:k]


async def find_items(service: Service, recommender: Recommender, query: str, k: int) -> list[str]:
    """Items whose id or title is the query, and then those that hold it, the best known first."""
    model, catalog = recommender.model, recommender.catalog

    def exists(row: int) -> bool:
        return catalog.entry(*catalog.ids.take([row])) is not None

    retitled = np.flatnonzero(catalog.has_live_title[: catalog.size]).data
    sources: list[tuple[Iterator[_Piece[int]], Callable[[int], bool]]] = [
        (_trained(model.items.ids), exists),
        (_trained(model.titles), lambda row: not catalog.has_live_title[row]),
        (_live(range(catalog.trained, catalog.size), catalog.ids.take), exists),
        (_live(retitled, catalog.titles), exists),
    ]
    found = [await _scan(service, pieces, query, k, counts) for pieces, counts in sources]
    whole = sorted(row for matches in found for row in matches.whole)
    partial = sorted(row for matches in found for row in matches.partial)
    rows = [*catalog.ids.known_rows([query]).tolist(), *whole, *partial]
    return catalog.ids.take([*islice(filter(exists, dict.fromkeys(rows)), k)])


async def _scan[Key: (int, str)](
    service: Service,
    pieces: Iterator[_Piece[Key]],
    query: str,
    k: int,
    counts: Callable[[Key], bool],
) -> _Matches[Key]:
    """The first `k` matches of each sort, among the keys for which `counts` is true."""
    wanted, matches = _folded(query), _Matches[Key]([], [])

    def scan_next() -> bool:
        if (piece := next(pieces, None)) is None:
            return False
        texts = _folded(piece.texts)
        for keys, part in ((matches.whole, _END + wanted + _END), (matches.partial, wanted)):
            found = (piece.keys[place] for place in _places(texts, part))
            keys += islice(filter(counts, found), k - len(keys))
        # A whole match may be anywhere, so partial ones end only the search for nothing.
        return len(matches.whole if wanted else matches.partial) < k

    while await service.aside(scan_next):
        pass
    return matches if wanted else _Matches([], matches.partial)


def _folded(text: str) -> str:
    """`É` is `é`, whether it was typed as one character or as a letter and an accent."""
    return normalize("NFC", text.casefold())


def _places(texts: str, part: str) -> Iterator[int]:
    """Which of a piece's texts hold `part`, counting from 0."""
    place, start = 0, 0  # `start` is at the `_END` before the text at `place`
    while (found := texts.find(part, start)) >= 0 and (end := texts.find(_END, found + 1)) >= 0:
        place += texts.count(_END, start + 1, found + 1)
        yield place
        place, start = place + 1, end


def _trained(strings: Strings) -> Iterator[_Piece[int]]:
    start, offsets = 0, strings.offsets
    while start < len(strings):
        # Empty titles take no bytes, so the rows are limited too.
        ahead = offsets[start : start + _PIECE_BYTES // 8]
        bounds = ahead[: ahead.searchsorted(ahead[0] + _PIECE_BYTES) + 1]
        utf8 = np.maximum(strings.utf8[bounds[0] : bounds[-1]], 1)  # a title from a file may hold 0
        texts = np.insert(utf8, bounds - bounds[0], ord(_END)).tobytes().decode()
        rows = range(start, start + len(bounds) - 1)
        yield _Piece(rows, texts)
        start = rows.stop


def _live[Key: (int, str)](
    keys: Sequence[Key], texts_of: Callable[[Sequence[Key]], Sequence[str]]
) -> Iterator[_Piece[Key]]:
    for start in range(0, len(keys), _PIECE_ROWS):
        some = keys[start : start + _PIECE_ROWS]
        yield _Piece(some, _END + "".join(t.replace(_END, " ") + _END for t in texts_of(some)))
