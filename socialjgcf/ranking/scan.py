"""Exact top-k scoring that stops as soon as no later row can make the list."""

import numpy as np

from socialjgcf.arrays import Floats, Mask, Rows
from socialjgcf.ranking.compiled import kernel

ROUNDING_ALLOWANCE = 1.0001


@kernel
def scan(
    vectors: Floats,
    norms: Floats,
    query: Floats,
    rows: Rows,
    budget: int,
    boosted: Rows,
    boosts: Floats,
    blocked: Rows,
    hidden: Mask,
    top_rows: Rows,
    top_scores: Floats,
    scratch: Floats,
) -> int:
    """Merge the best of `rows` and of `boosted` into `top_rows` and `top_scores`.

    A row scores `query · vectors[row]` plus its boost, and ties go to the lower row. `rows`
    rise, and `norms[row]` bounds the length of every vector from that row on, so by
    Cauchy-Schwarz the scan can end where `|query| * norms[row]` falls to the last top score.

    It also ends after `budget` of the rows, and then returns the place in `rows` to go on from.
    Otherwise it returns -1. `scratch` holds a zero for each vector, and is left so.
    """
    squares = np.float32(0)
    for value in query:
        squares += value * value
    length = np.sqrt(squares) * np.float32(ROUNDING_ALLOWANCE)
    for n in range(len(boosted)):
        scratch[boosted[n]] = boosts[n]
    for row in blocked:
        scratch[row] = -np.inf

    resume, scanned_to, last = -1, -1, len(top_rows) - 1
    n = 0
    # One loop serves both kinds of row, so that a row's score is the same to the last bit.
    while n < len(rows) + len(boosted):
        in_order = n < len(rows)
        row = rows[n] if in_order else boosted[n - len(rows)]
        ceiling = length * norms[row]
        if in_order:
            if ceiling <= top_scores[last] or budget == 0:
                resume = n if ceiling > top_scores[last] else -1
                n = len(rows)
                continue
            scanned_to = row
        n += 1
        score = scratch[row]
        if score + ceiling < top_scores[last] or score == -np.inf or hidden[row]:
            continue
        if in_order:
            budget -= 1
        elif row <= scanned_to:
            continue
        vector, product = vectors[row], np.float32(0)
        for column in range(len(query)):
            product += query[column] * vector[column]
        score += product
        place = last + 1
        while place > 0 and (
            score > top_scores[place - 1]
            or (score == top_scores[place - 1] and row < top_rows[place - 1])
        ):
            place -= 1
            if place < last:
                top_scores[place + 1], top_rows[place + 1] = top_scores[place], top_rows[place]
        if place <= last:
            top_scores[place], top_rows[place] = score, row

    for row in boosted:
        scratch[row] = 0
    for row in blocked:
        scratch[row] = 0
    return resume
