"""Tells glibc's allocator when to reuse memory, and when to hand it back."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def map_large_arrays() -> None:
    """So that the unused room in them takes no memory, and all of it is handed back.

    Left alone, glibc stops mapping arrays of a size once it has freed one. Each model swap would
    then fill in the room for new users and items, and each thread would keep a copy.
    """
    if libc := _glibc():
        libc.mallopt(_M_MMAP_THRESHOLD, 2**22)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**23)  # twice the other, as by glibc's own rule


def release_memory() -> None:
    """Between stages, whose tensors seldom fit the holes that the last stage's have left."""
    if libc := _glibc():
        libc.malloc_trim(0)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """glibc hands each large tensor back to the kernel, and faulting it in again is half a step."""
    if (libc := _glibc()) is None:
        yield
        return
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        libc.mallopt(_M_MMAP_MAX, 65_536)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**26)  # where glibc's own rule would settle
        libc.malloc_trim(0)
