"""The one way that kernels are compiled, and where the result is kept."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite.binding import get_host_cpu_features
from numba.extending import is_jitted
from xxhash import xxh32_hexdigest

_PORTABLE_CPU = "x86-64-v3"  # Intel's and AMD's since about 2015
_ITS_FEATURES = ("avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use and keep the result on disk. Kernels run without the GIL."""
    return _compiled(function)


def leaf[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that makes no array and returns none, for others' inner loops.

    It counts no references to its arguments, which can take longer than its work.
    """
    return _compiled(function, _nrt=False, forceinline=True)


def _compiled[Function: Callable[..., Any]](function: Function, **options: bool) -> Function:
    # Reordering sums lets them use SIMD. Full fastmath would also assume away infinities.
    compile_ = numba.njit(
        cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy", **options
    )
    function.__qualname__ += _digest_of_imports(function.__globals__)
    try:
        return cast(Function, compile_(function))
    except RuntimeError:  # numba can write neither beside the source nor in a home folder
        _use_a_temporary_cache()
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


def _configure(**variables: str) -> None:
    """Through the environment, so that child processes share the cache."""
    os.environ.update(variables)
    numba.config.reload_config()


def _use_a_temporary_cache() -> str:
    """A new, private folder, since numba runs whatever it finds in its cache."""
    folder = tempfile.mkdtemp(prefix="socialjgcf-kernels-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    _configure(NUMBA_CACHE_DIR=folder)
    return folder


def _copy_a_read_only_cache() -> None:
    """numba does not even read a cache that it cannot write, such as the one in the image."""
    given = numba.config.CACHE_DIR
    if given and not os.access(given, os.W_OK) and (files := [*Path(given).glob("*/*.nb[ic]")]):
        copy = _use_a_temporary_cache()
        for file in files:
            Path(copy, file.parent.name).mkdir(exist_ok=True)
            shutil.copyfile(file, Path(copy, file.relative_to(given)))


def _compile_for_many_cpus() -> None:
    """numba's cache is for one exact model of CPU, and an image seldom runs where it was built."""
    if all(map(get_host_cpu_features().get, _ITS_FEATURES)):
        _configure(NUMBA_CPU_NAME=_PORTABLE_CPU, NUMBA_CPU_FEATURES="")


_copy_a_read_only_cache()
if os.environ.get("PORTABLE_KERNELS") == "1":
    _compile_for_many_cpus()
