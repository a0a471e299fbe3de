"""Has the allocator reuse memory during a fit."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@contextmanager
def reusing_memory() -> Iterator[None]:
    """glibc hands each large tensor back to the kernel, and faulting it in again is half a step."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        libc.mallopt(_M_MMAP_MAX, 65_536)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**26)  # where glibc's own rule would settle
        libc.malloc_trim(0)
