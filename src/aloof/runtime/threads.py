"""Spreads calls of serial kernels over the cores."""

import contextvars
import functools
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from aloof.runtime.arrays import aligned_empty
from aloof.runtime.progress import current_watcher

Item = TypeVar("Item")
Output = TypeVar("Output")

_MOST_THREADS = 1024  # The pool starts a thread only when none is idle.
_FEW_ROWS = 8192
_MOST_SCRATCH_BYTES = 2**23
_CGROUPS = Path("/sys/fs/cgroup")
_scratch = threading.local()
_blas_lock, _blas_users = threading.Lock(), 0
_blas_limit: Any = None


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="aloof")


def _forget_other_threads() -> None:
    """A forked child inherits the pool and the lock, but not the threads that were using them."""
    global _blas_lock
    _pool.cache_clear()
    _blas_lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on the calling thread. Its own threads stay busy long after a call."""
    global _blas_limit, _blas_users
    with _blas_lock:  # The limit is the process's, so only the last to leave may lift it.
        if not _blas_users:
            _blas_limit = _blas().limit(limits=1)
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.restore_original_limits()


def available_cores() -> int:
    """How many threads can run at once, within the limits of a container and of joblib.

    `joblib.cpu_count` knows most of this, but importing it would slow every short command.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # joblib gives each of its workers a share of the cores in the first, and obeys the second.
    asked = os.environ.get("NUMBA_NUM_THREADS", ""), os.environ.get("LOKY_MAX_CPU_COUNT", "")
    limits = [cores, _cpu_quota(), *(int(text) for text in asked if text.isdecimal())]
    return min(filter(None, limits), default=1)


@functools.cache
def _cpu_quota() -> int | None:
    """The cores' worth of time that a container may use, in version 2 or 1 of Linux's cgroups."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = " ".join((_CGROUPS / name).read_text() for name in files).split()
            return math.ceil(int(quota) / int(period)) if quota.isdecimal() else None
    return None


def slices(total: int, size: int) -> list[slice]:
    """Cut `range(total)` into pieces of `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def scratch_memory(size: int) -> NDArray[np.uint8]:
    """Bytes that are this thread's until it next asks.

    Fresh memory costs a page fault for every 4 kB, which can outweigh the work done in it.
    """
    if size > _MOST_SCRATCH_BYTES:
        return aligned_empty((size,), np.uint8)
    if not hasattr(_scratch, "memory"):
        _scratch.memory = aligned_empty((_MOST_SCRATCH_BYTES,), np.uint8)
    return _scratch.memory[:size]


@dataclass(frozen=True)
class Workers:
    """A number of threads, of which the caller's is one."""

    asked: int | None = None  # by default, one for each core

    @functools.cached_property
    def count(self) -> int:
        """Looked up only when there is work to share, which most groups of `by` never have."""
        return self.asked or available_cores()

    def for_size(self, rows: int) -> "Workers":
        """Only the caller, for work on so few rows that waking a thread would take longer."""
        return self if rows > _FEW_ROWS else Workers(1)

    def map(
        self, function: Callable[[Item], Output], items: Sequence[Item], task: str | None = None
    ) -> list[Output]:
        """Apply `function` to each item, in any order, and report progress as `task`.

        Ctrl-C takes effect between items, so none should take more than a few tenths of a second.
        """
        if len(items) == 1:  # the usual case for small tables, where every microsecond shows
            return [function(items[0])]
        outputs: list[Any] = [None] * len(items)
        waiting = list(reversed(range(len(items))))
        watcher = current_watcher()
        finished: list[int] = []

        def work() -> None:
            try:
                while True:
                    try:
                        number = waiting.pop()
                    except IndexError:
                        return
                    outputs[number] = function(items[number])
                    if task is not None:
                        finished.append(number)
                        watcher.advance(task, len(finished), len(items))
            finally:
                waiting.clear()  # After a failure, the other threads stop too.

        others = [
            _pool().submit(contextvars.copy_context().run, work)
            for _ in range(min(self.count, len(items)) - 1)
        ]
        work()
        for other in others:
            if not other.cancel():
                other.result()
        return outputs

    def map_slices(
        self, function: Callable[[slice], Output], total: int, smallest: int = 65536
    ) -> list[Output]:
        """Apply `function` to a few pieces of `range(total)` for each thread.

        `smallest` is the size under which a piece is not worth handing to another thread. That
        takes about 0.3 ms of work, since its memory must also move to another core's cache.
        """
        if 0 < total <= smallest:
            return [function(slice(0, total))]
        return self.map(function, slices(total, max(smallest, -(-total // (4 * self.count)), 1)))
