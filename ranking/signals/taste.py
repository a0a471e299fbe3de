"""SocialJGCF's vectors: the taste score, and an item's likeness to the user's last few."""

from typing import ClassVar

import numpy as np

from common.arrays import NO_FLOATS, NO_ROWS, Floats, Mask, Rows
from ranking.compiled import kernel
from ranking.signals.signal import Finding, Moment, Signal, gathered
from ranking.timeline import ITEMS_EARLIER, LATEST, USER, Entries, Items

_LAST_FEW = 5
_FEW_LIKES = 3  # an item with fewer in training is also judged by who has liked it lately
_LIKERS = 4
_FAINTEST_SHARE = 0.03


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
        tables, profile = self.model.tables, moment.profile

        def fill(rows: Rows, out: Floats) -> None:
            query, (share, log_share, boost_share, score) = moment.query, out[:4]
            if query is None:
                score[:] = self.catalog.trained_likes(rows)
            elif len(query.boosted):
                score[:] = gathered(query.boosted, query.boosts[:, None], rows, self.scratch.marks)
                np.divide(score, moment.best_taste, out=boost_share)
            vectors = tables.item_vectors, tables.item_norms, tables.item_likes, tables.user_vectors
            recent = (
                self.timeline.entries,
                self.timeline.items,
                NO_ROWS if moment.is_cautious else moment.latest,
                self.timeline.erased_rows,
            )
            _compare(vectors, recent, NO_FLOATS if query is None else query.vector, rows, out[3:])
            np.divide(score, moment.best_taste, out=share)
            if moment.is_cautious:
                return
            np.log(np.maximum(share, 0) + _FAINTEST_SHARE, out=log_share)
            score[:] = 0 if query is None else np.arcsinh(score)
            out[-3:] = np.log1p([len(profile.likes), profile.follow_count, moment.idle])[:, None]

        return Finding(fill=fill)


@kernel
def _compare(
    vectors: tuple[Floats, Floats, Floats, Floats],
    recent: tuple[Entries, Items, Rows, Mask],
    query: Floats,
    rows: Rows,
    out: Floats,
) -> None:
    """Adds the inner product to `out[0]`, and sets the values from `is_trained` to `likers`."""
    item_vectors, norms, trained_likes, user_vectors = vectors
    entries, items, latest, erased = recent
    width, tiny = item_vectors.shape[1], np.float32(1e-12)
    taste = query if len(query) else np.zeros(width, np.float32)
    lasts = np.zeros((3, width), np.float32)  # the sums of the last one, few and many, of length 1
    for back, row in enumerate(latest):
        if row < len(norms) and norms[row] > 0:
            for kind in range(0 if back == 0 else 1 if back < _LAST_FEW else 2, 3):
                for column in range(width):
                    lasts[kind, column] += item_vectors[row, column] / norms[row]
    last, last_few, last_many = lasts[0], lasts[1], lasts[2]
    taste_length, few_length, many_length = _length(taste), _length(last_few), _length(last_many)

    for place, row in enumerate(rows):
        likes = trained_likes[row] if row < len(norms) else 0
        if row < len(norms):
            vector, norm = item_vectors[row], norms[row] + tiny
            score, with_last, with_few, with_many = tiny, tiny, tiny, tiny
            for column in range(width):
                score += vector[column] * taste[column]
                with_last += vector[column] * last[column]
                with_few += vector[column] * last_few[column]
                with_many += vector[column] * last_many[column]
            out[0, place] += score
            if likes:
                out[1, place], out[2, place] = 1, score / (norm * taste_length)
                out[3, place], out[4, place] = with_last / norm, with_few / (norm * few_length)
                out[5, place] = with_many / (norm * many_length)
        entry, total, likers = int(items[row, LATEST]), np.float32(0), 0
        while entry and likes < _FEW_LIKES and likers < _LIKERS:
            liker = entries[entry, USER] - 1
            if 0 <= liker < len(user_vectors) and not erased[liker]:
                vector = user_vectors[liker]
                for column in range(width):
                    total += vector[column] * taste[column]
            entry, likers = entries[entry, ITEMS_EARLIER], likers + 1
        out[6, place] = total / (taste_length * max(likers, 1))


@kernel
def _length(vector: Floats) -> np.float32:
    squares = np.float32(1e-12)  # never zero, to divide by
    for value in vector:
        squares += value * value
    return np.float32(np.sqrt(squares))
