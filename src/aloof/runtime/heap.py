"""Two nudges for glibc's allocator. With any other, they do nothing."""

import ctypes
import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # the parameters of mallopt
_USUAL_MMAP_THRESHOLD, _REUSED_BLOCK, _REUSED_TOTAL = 2**17, 2**25, 2**28


@functools.cache
def _glibc() -> ctypes.CDLL | None:
    library = ctypes.CDLL(None) if sys.platform == "linux" else None
    return library if hasattr(library, "malloc_trim") else None


def return_free_memory() -> None:
    """What one thread has freed stays with it, where other threads and Polars cannot use it."""
    if library := _glibc():
        library.malloc_trim(0)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Dask tells its workers to return all memory at once, so each new array costs page faults.

    Within a task, memory is reused. It is returned at the end, and Dask's setting is restored.
    """
    library, threshold = _glibc(), os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not (library and threshold.isdigit()):
        yield
        return
    library.mallopt(_TRIM_THRESHOLD, _REUSED_TOTAL)
    library.mallopt(_MMAP_THRESHOLD, _REUSED_BLOCK)
    try:
        yield
    finally:
        library.mallopt(_TRIM_THRESHOLD, int(threshold))
        library.mallopt(_MMAP_THRESHOLD, _USUAL_MMAP_THRESHOLD)
        return_free_memory()
