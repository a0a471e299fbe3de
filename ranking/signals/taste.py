"""SocialJGCF's vectors: the taste score, and an item's likeness to the user's last few."""

from functools import cached_property
from math import log1p
from typing import ClassVar

import numpy as np

from common.arrays import Floats, Mask, Rows
from ranking.compiled import kernel
from ranking.primitives import add_row, length, prefetch, product
from ranking.scan import Scoring
from ranking.search import Query
from ranking.signals.signal import Finding, Moment, Signal
from ranking.timeline import ITEMS_EARLIER, LATEST, USER, Entries, Items

_LAST_FEW = 5
_FEW_LIKES = 3  # an item with fewer in training is also judged by who has liked it lately
_LIKERS = 4
_FAINTEST_SHARE = 0.03
_AHEAD = 6  # vectors that are being read while one is scored
_SHARE, _LOG_SHARE, _BOOST_SHARE, _SCORE, _IS_TRAINED, _LIKENESS = range(6)  # as in `values`
_LIKE_LAST, _LIKE_FEW, _LIKE_MANY, _BY_LIKERS = range(6, 10)


class Taste(Signal):
    name = "taste"
    values: ClassVar = {
        "share_of_best": 1,
        "log_share": 0,
        "boost_share": 0,
        "score": 0,
        "is_trained": 0,
        "likeness": 0,
        "like_the_last": 0,
        "like_the_last_few": 0,
        "like_the_last_many": 0,
        "likers": 0,
        # Of the user alone. These let the other values count differently for different people.
        "likes": 0,
        "follows": 0,
        "idle": 0,
    }

    def find(self, moment: Moment) -> Finding:
        """The ranker itself finds the candidates by taste, as every list goes on by taste."""
        tables, timeline, profile = self.model.tables, self.timeline, moment.profile

        def fill(rows: Rows, out: Floats) -> None:
            query, marks = moment.query or self._no_query, self.scratch.marks
            scoring = query.vector, query.boosted, query.boosts
            _score(tables.item_vectors, scoring, moment.best_taste, rows, marks, out)
            if moment.query is None:
                out[_SHARE] = self.catalog.trained_likes(rows) / moment.best_taste
            if moment.is_cautious:
                return
            vectors = tables.item_vectors, tables.item_norms, tables.item_likes, tables.user_vectors
            recent = timeline.entries, timeline.items, moment.latest, timeline.erased_rows
            own = log1p(len(profile.likes)), log1p(profile.follow_count), log1p(moment.idle)
            _compare(vectors, recent, query.vector, own, rows, out)

        return Finding(fill=fill)

    @cached_property
    def _no_query(self) -> Query:
        return Query(np.zeros_like(self.model.tables.average_user))


@kernel
def _score(
    vectors: Floats, scoring: Scoring, best_taste: float, rows: Rows, marks: Rows, out: Floats
) -> None:
    """Sets the shares, and leaves each inner product in the place of `likeness`."""
    query, boosted, boosts = scoring
    for place, row in enumerate(rows):
        marks[row] = place + 1
        if place < _AHEAD:
            prefetch(vectors, row)
    their_boosts = np.zeros(len(rows) + 1, np.float32)
    for n in range(len(boosted)):
        their_boosts[marks[boosted[n]]] = boosts[n]
    for place, row in enumerate(rows):
        marks[row], boost = 0, their_boosts[place + 1]
        prefetch(vectors, rows[min(place + _AHEAD, len(rows) - 1)])
        inner = product(vectors, row, query) if row < len(vectors) else np.float32(0)
        out[_SHARE, place] = (boost + inner) / best_taste
        out[_BOOST_SHARE, place], out[_SCORE, place] = boost / best_taste, boost + inner
        out[_LIKENESS, place] = inner


@kernel
def _compare(
    vectors: tuple[Floats, Floats, Floats, Floats],
    recent: tuple[Entries, Items, Rows, Mask],
    taste: Floats,
    own: tuple[float, float, float],
    rows: Rows,
    out: Floats,
) -> None:
    """Sets the values that `_score` has left."""
    item_vectors, norms, trained_likes, user_vectors = vectors
    entries, items, latest, erased = recent
    # The sums of the last one, few and many, each of length 1.
    lasts = np.zeros((3, item_vectors.shape[1]), np.float32)
    for row in latest:
        prefetch(item_vectors, row)
    for row in rows:
        prefetch(items, row)
    for back, row in enumerate(latest):
        if row < len(norms) and norms[row] > 0:
            for kind in range(0 if back == 0 else 1 if back < _LAST_FEW else 2, 3):
                add_row(lasts[kind], np.float32(1) / norms[row], item_vectors, row)
    last, last_few, last_many = lasts[0], lasts[1], lasts[2]
    taste_length, few_length, many_length = length(taste), length(last_few), length(last_many)

    for place, row in enumerate(rows):
        share, score = out[_SHARE, place], out[_SCORE, place]
        out[_LOG_SHARE, place] = np.log(max(share, np.float32(0)) + np.float32(_FAINTEST_SHARE))
        # The inverse of sinh, which takes several times as long by its own name.
        size = np.log(abs(score) + np.sqrt(score * score + np.float32(1)))
        out[_SCORE, place] = size if score > 0 else -size
        out[-3, place], out[-2, place], out[-1, place] = own
        likes = trained_likes[row] if row < len(norms) else np.float32(0)
        inner, out[_LIKENESS, place] = out[_LIKENESS, place], 0
        if likes:
            with_last = with_few = with_many = np.float32(0)
            for column in range(len(taste)):
                value = item_vectors[row, column]
                with_last += value * last[column]
                with_few += value * last_few[column]
                with_many += value * last_many[column]
            norm = norms[row] + np.float32(1e-12)
            out[_IS_TRAINED, place], out[_LIKENESS, place] = 1, inner / (norm * taste_length)
            out[_LIKE_LAST, place] = with_last / norm
            out[_LIKE_FEW, place] = with_few / (norm * few_length)
            out[_LIKE_MANY, place] = with_many / (norm * many_length)
        if likes < _FEW_LIKES:
            entry, total, likers = int(items[row, LATEST]), np.float32(0), 0
            while entry and likers < _LIKERS:
                liker = entries[entry, USER] - 1
                if 0 <= liker < len(user_vectors) and not erased[liker]:
                    total += product(user_vectors, liker, taste)
                entry, likers = entries[entry, ITEMS_EARLIER], likers + 1
            out[_BY_LIKERS, place] = total / (taste_length * max(likers, 1))
