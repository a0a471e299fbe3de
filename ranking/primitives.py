"""Small kernels that the others are made of."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from common.arrays import Floats, Rows
from ranking.compiled import leaf

_CACHE_LINE = 64


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, address: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        # To read, into the nearest cache, as data.
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), *map(number, (0, 3, 1))])

    return types.void(address), emit


@leaf
def prefetch(table: NDArray[Any], row: int) -> None:
    """Start reading a row that is needed soon. Waiting for memory is most of a list's time."""
    start = np.int64(table.ctypes.data) + row * table.strides[0]
    for offset in range(0, table.strides[0], _CACHE_LINE):
        _prefetch(start + offset)


@leaf
def prefetch_span(values: NDArray[Any], start: int, stop: int) -> None:
    for place in range(start, stop, _CACHE_LINE // values.itemsize):
        prefetch(values, place)


@leaf
def product(table: NDArray[Any], row: int, vector: Floats) -> np.float32:
    """`table[row] @ vector`."""
    total = np.float32(0)
    for column in range(len(vector)):
        total += np.float32(table[row, column]) * vector[column]
    return total


@leaf
def length(vector: Floats) -> np.float32:
    """Never quite zero, to divide by."""
    squares = np.float32(1e-24)
    for value in vector:
        squares += value * value
    return np.float32(np.sqrt(squares))


@leaf
def add_row(total: Floats, weight: np.float32, table: Floats, row: int) -> None:
    for column in range(len(total)):
        total[column] += weight * table[row, column]


@leaf
def insert(rows: Rows, keys: Floats, found: int, row: int, key: np.float32) -> int:
    """Put a row among the `found` best so far, after any of the same key. Returns their new number.

    Where the arrays are full, the key must beat the last, which drops out.
    """
    place = min(found, len(rows) - 1)
    while place and key > keys[place - 1]:
        rows[place], keys[place] = rows[place - 1], keys[place - 1]
        place -= 1
    rows[place], keys[place] = row, key
    return min(found + 1, len(rows))


@leaf
def place_of(row: int, rows: Rows, found: int, marks: Rows) -> tuple[np.uint32, int]:
    """A row's place among the `found` distinct `rows`, which it joins if new, and their number.

    `marks` holds each one's place plus one. `rows` needs room for one more than can be found.
    """
    # Whether a row is new is a coin toss, so this has no branch. Unsigned indexes need none either.
    known = marks[np.uint32(row)]
    rows[np.uint32(found)] = row
    found += known == 0
    marks[np.uint32(row)] = own = known | found & -np.int64(known == 0)
    return np.uint32(own - 1), found


@leaf
def mark(marks: Rows, rows: Rows, value: int) -> None:
    for row in rows:
        if row < len(marks):
            marks[row] = value
