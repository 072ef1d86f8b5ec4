"""A forked child inherits Polars' pool of threads but not the threads, and would wait for ever."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from aloof.errors import AloofError

_had_pool = _is_orphaned = False


def require_working_polars() -> None:
    if _is_orphaned:
        raise AloofError(
            "This process was forked after Polars had started its threads, so it can take only "
            "numbers in memory, and cannot read or write tables. Start it with "
            'multiprocessing.get_context("spawn") instead.'
        )


def _look_for_pool() -> None:
    global _had_pool
    names = Path("/proc/self/task").glob("*/comm") if "polars" in sys.modules else ()
    for name in names:
        with suppress(OSError):  # The thread has ended.
            _had_pool |= name.read_text() == "polars-0\n"


def _note_the_fork() -> None:
    global _is_orphaned
    _is_orphaned = _had_pool


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_look_for_pool, after_in_child=_note_the_fork)
