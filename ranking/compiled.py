"""The one way that kernels are compiled."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import is_jitted
from xxhash import xxh32_hexdigest

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result on disk. Kernels run without the GIL."""
    # Reordering sums lets them use SIMD. Full fastmath would also assume away infinities.
    compile_ = numba.njit(
        cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy"
    )
    function.__qualname__ += _digest_of_imports(function.__globals__)
    return cast(Function, compile_(function))


def _digest_of_imports(names: dict[str, Any]) -> str:
    """numba's cache misses a change to a kernel in another file, unless the name changes too."""
    kernels = (value.py_func for value in names.values() if is_jitted(value))
    imported = {other for other in kernels if other.__module__ != names["__name__"]}
    texts = sorted(other.__qualname__ + _source(other.__code__.co_filename) for other in imported)
    return f"_{xxh32_hexdigest(''.join(texts).encode())}" if texts else ""


@cache
def _source(file: str) -> str:
    return Path(file).read_text("utf-8")
