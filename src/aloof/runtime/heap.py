"""A nudge for glibc's allocator. With any other, it does nothing."""

import ctypes
import functools
import sys


@functools.cache
def _glibc() -> ctypes.CDLL | None:
    library = ctypes.CDLL(None) if sys.platform == "linux" else None
    return library if hasattr(library, "malloc_trim") else None


def return_free_memory() -> None:
    """What one thread has freed stays with it, where other threads and Polars cannot use it."""
    if library := _glibc():
        library.malloc_trim(0)
