"""A forked child inherits Polars' pool of threads but not the threads, and would wait for ever."""

import functools
import os
import sys
from contextlib import suppress
from pathlib import Path

from aloof.errors import AloofError

_THIS_PROCESS = Path("/proc/self")
_FLAGS_FIELD, _FORKED_WITHOUT_EXEC = 6, 0x40  # in Linux's `stat` file, after the process's name


def require_working_polars() -> None:
    if _has_lost_its_threads(os.getpid()):
        raise AloofError(
            "forked-after-polars",
            "This process was forked after Polars had started its threads, so it can take only "
            "numbers in memory, and cannot read, label or write tables. Start it with "
            'multiprocessing.get_context("spawn") instead.',
        )


@functools.cache
def _has_lost_its_threads(process: int) -> bool:
    """The child finds out for itself, since its parent may have used Polars but not aloof."""
    if "polars" not in sys.modules or not _was_forked():
        return False
    before = _thread_names()
    sys.modules["polars"].thread_pool_size()  # which starts the pool, if it thinks there is none
    after = _thread_names()
    return after.keys() <= before.keys() and "polars-0\n" not in after.values()


def _was_forked() -> bool:
    with suppress(OSError):  # Elsewhere than on Linux, processes are spawned.
        fields = (_THIS_PROCESS / "stat").read_bytes().rpartition(b")")[2].split()
        return bool(int(fields[_FLAGS_FIELD]) & _FORKED_WITHOUT_EXEC)
    return False


def _thread_names() -> dict[str, str]:
    names = {}
    for thread in (_THIS_PROCESS / "task").iterdir():
        with suppress(OSError):  # The thread has ended.
            names[thread.name] = (thread / "comm").read_text(errors="replace")
    return names
