"""Scores an index's shortlist and the boosted rows and, if those run out, the other rows."""

import numpy as np
from numpy.typing import NDArray

from common.arrays import Codes, Floats, Rows
from ranking.compiled import kernel, leaf
from ranking.filters import Rules, is_allowed
from ranking.primitives import length, mark, prefetch, product

_ROUNDING_ALLOWANCE = 1.0001  # bounds on scores are widened by this, for float32's errors
_AHEAD = 12  # rows that are being read while one is scored
_ROUGHLY = -256  # rounds a row down, to one of a few whose norms stay in the processor's cache
_DONE = -1  # in `marks`, where a positive number is a place in the shortlist plus one

Table = tuple[Floats, Floats, Codes, Floats]  # vectors, norms, and the sketch's codes and steps
Scoring = tuple[Floats, Rows, Floats]  # the query vector, boosted rows, and their boosts
# An index's best rows padded with -1, the last one's inner product, and how many rows it holds.
Shortlist = tuple[NDArray[np.int64], float, int]

NO_SHORTLIST: Shortlist = np.empty(0, np.int64), np.inf, 0


def sketch(vectors: Floats) -> tuple[Codes, Floats]:
    """One byte for each number, and each row's step. No number is off by over half a step."""
    steps = np.abs(vectors).max(1) / np.float32(127)
    return np.rint(vectors / steps.clip(1e-30)[:, None]).astype(np.int8), steps


@kernel
def top(
    table: Table,
    scoring: Scoring,
    shortlist: Shortlist,
    rules: Rules,
    rows: Rows,
    k: int,
    marks: Rows,
) -> tuple[Rows, Floats, bool]:
    """The best k rows, their scores, and whether it went through all of `rows`.

    A row scores `query · vectors[row]` plus its boost, and ties go to the lower row.

    The index is taken at its word: a row that it left out has a product of at most the shortlist's
    last, the *cap*. So most lists end with the shortlist and a few boosted rows, and every k gives
    a prefix of one and the same order. Boosted rows that the index does not hold have no cap.

    A list that falls below the cap goes on through the rising `rows`. `norms[row]` bounds the
    length of every vector from that row on, so by Cauchy-Schwarz it can end where
    `|query| * norms[row]` falls to the last top score. A row's sketch, if given, is tried first.

    `marks` holds a zero for each vector, and is left so.
    """
    vectors, norms, codes, steps = table
    query, boosted, boosts = scoring
    labels, cap, indexed = shortlist[0], np.float32(shortlist[1]), shortlist[2]
    hidden, excluded, allowed = rules
    reach = length(query) * np.float32(_ROUNDING_ALLOWANCE)
    rounding = np.float32(0)
    for value in query:
        rounding += abs(value) * np.float32(0.51)  # half a step, and a little for float32
    top_rows, top_scores = np.empty(k, np.int32), np.empty(k, np.float32)
    top_rows[:], top_scores[:] = -1, -np.inf
    mark(marks, excluded, _DONE)

    listed, count = np.empty(len(labels), np.int32), 0
    for row in labels:
        if row >= 0 and not (marks[row] or hidden[row]) and is_allowed(allowed, row):
            listed[count], count = row, count + 1
            marks[row] = count
    listed, their_boosts = listed[:count], np.zeros(count + 1, np.float32)
    for n in range(min(_AHEAD, count)):
        prefetch(vectors, listed[n])
    for n in range(len(boosted) if count else 0):
        # Any row that is not listed has the spare place 0. Those past the index share one mark.
        their_boosts[max(marks[min(boosted[n], indexed)], 0)] = boosts[n]
    for n in range(count):
        prefetch(vectors, listed[min(n + _AHEAD, count - 1)])
        score = their_boosts[n + 1] + product(vectors, listed[n], query)
        if score >= top_scores[-1]:
            _keep(top_rows, top_scores, listed[n], score)

    # The boosted rows with a chance are picked out first, so that they can be read ahead.
    places, count, lowest = np.empty(len(boosted) + 1, np.int32), 0, top_scores[-1]
    for n in range(len(boosted)):
        row, places[count] = boosted[n], n
        ceiling = _ceiling(reach * norms[np.uint32(row & _ROUGHLY)], cap, row < indexed)
        count += (boosts[n] + ceiling >= lowest) & is_allowed(allowed, row)
    for n in range(count):
        prefetch(codes, boosted[places[min(n + _AHEAD, count - 1)]])
        row, boost = boosted[places[n]], boosts[places[n]]
        ceiling = _ceiling(reach * norms[row], cap, row < indexed)
        if boost + ceiling < top_scores[-1] or marks[row] or hidden[row]:
            continue
        if boost + (product(codes, row, query) + rounding) * steps[row] >= top_scores[-1]:
            _keep(top_rows, top_scores, row, boost + min(product(vectors, row, query), ceiling))

    reached_the_end = False
    if cap >= top_scores[-1]:
        mark(marks, boosted, _DONE)
        for n in range(len(rows)):
            row = rows[n]
            if row >= len(vectors):  # an item that is newer than the model
                break
            if not _beats(top_rows, top_scores, row, min(reach * norms[row], cap)):
                break
            if len(codes):
                prefetch(codes, rows[min(n + _AHEAD, len(rows) - 1)])
                if (product(codes, row, query) + rounding) * steps[row] < top_scores[-1]:
                    continue
            if not (marks[row] or hidden[row]):
                _keep(top_rows, top_scores, row, min(product(vectors, row, query), cap))
        else:
            reached_the_end = True
        mark(marks, boosted, 0)
    mark(marks, listed, 0)
    mark(marks, excluded, 0)
    while k and top_rows[k - 1] < 0:
        k -= 1
    return top_rows[:k], top_scores[:k], reached_the_end


@leaf
def _ceiling(by_length: np.float32, cap: np.float32, is_indexed: bool) -> np.float32:
    return min(by_length, cap) if is_indexed else by_length


@leaf
def _beats(top_rows: Rows, top_scores: Floats, row: int, score: np.float32) -> bool:
    return bool(score > top_scores[-1] or (score == top_scores[-1] and row < top_rows[-1]))


@leaf
def _keep(top_rows: Rows, top_scores: Floats, row: int, score: np.float32) -> None:
    if _beats(top_rows, top_scores, row, score):
        place = len(top_rows) - 1
        while place and (
            score > top_scores[place - 1]
            or (score == top_scores[place - 1] and row < top_rows[place - 1])
        ):
            top_rows[place], top_scores[place] = top_rows[place - 1], top_scores[place - 1]
            place -= 1
        top_rows[place], top_scores[place] = row, score
