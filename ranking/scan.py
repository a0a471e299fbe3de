"""Exact top-k scoring that stops as soon as no later row can make the list."""

import numpy as np

from common.arrays import Codes, Floats, Mask, Rows
from ranking.compiled import kernel

ROUNDING_ALLOWANCE = 1.0001  # bounds on scores are widened by this, for float32's errors


def sketch(vectors: Floats) -> tuple[Codes, Floats]:
    """One byte for each number, and each row's step. No number is off by over half a step."""
    steps = np.abs(vectors).max(1) / np.float32(127)
    return np.rint(vectors / steps.clip(1e-30)[:, None]).astype(np.int8), steps


# Plain tuples, because numba takes several times as long to unpack a NamedTuple.
Table = tuple[Floats, Floats, Codes, Floats]  # vectors, norms, and the sketch's codes and steps
Scoring = tuple[Floats, Rows, Floats]  # the query vector, boosted rows, and their boosts
LeftOut = tuple[Rows, Mask]  # excluded rows, and which rows are hidden
Top = tuple[Rows, Floats]  # the best so far, padded with -1 and -inf


@kernel
def scan(
    table: Table,
    scoring: Scoring,
    left_out: LeftOut,
    rows: Rows,
    budget: int,
    top: Top,
    scratch: Floats,
) -> int:
    """Merge the best of `rows` into `top`.

    A row scores `query · vectors[row]` plus its boost, and ties go to the lower row. `rows`
    rise, and `norms[row]` bounds the length of every vector from that row on, so by
    Cauchy-Schwarz the scan can end where `|query| * norms[row]` falls to the last top score.

    Reading memory is what takes the time, so a row's `sketch`, if given, is tried first.

    It also ends after `budget` of the rows, and then returns the place in `rows` to go on from.
    Otherwise it returns -1. Boosted rows are scored wherever it ends.

    `scratch` holds a zero for each vector, and is left so.
    """
    vectors, norms, codes, steps = table
    query, boosted, boosts = scoring
    excluded, hidden = left_out
    top_rows, top_scores = top
    squares, rounding = np.float32(0), np.float32(0)
    for value in query:
        squares += value * value
        rounding += abs(value) * np.float32(0.51)  # half a step, and a little for float32
    length = np.sqrt(squares) * np.float32(ROUNDING_ALLOWANCE)
    for n in range(len(boosted)):
        scratch[boosted[n]] = boosts[n]
    for row in excluded:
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
        if len(codes):
            code, estimate = codes[row], rounding
            for column in range(len(query)):
                estimate += query[column] * np.float32(code[column])
            if score + estimate * steps[row] < top_scores[last]:
                continue
        if not in_order and len(rows) < len(vectors):
            low, high = 0, len(rows)  # np.searchsorted would add a second to the first run
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if rows[middle] < row else (low, middle)
            if low == len(rows) or rows[low] != row:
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
    for row in excluded:
        scratch[row] = 0
    return resume
