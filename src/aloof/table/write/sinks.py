"""Writes one Parquet or Arrow file from frames that arrive one after another."""

import contextvars
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import IO, Any

import polars as pl
from polars.io.plugins import register_io_source

_GROUP_BYTES, _MOST_GROUP_ROWS = 2**23, 2**18


def _group_rows(frame: pl.DataFrame) -> int:
    """Polars holds several row groups at a time, and its own are too large for a small budget."""
    fitting = int(frame.height * _GROUP_BYTES / max(frame.estimated_size(), 1))
    return min(max(frame.height, fitting), _MOST_GROUP_ROWS)


def sink(frames: Iterator[pl.DataFrame], file: IO[bytes], format: str) -> None:
    """The frames must have the same types. Only a few are held at a time."""
    ahead = deque(islice(frames, 2))
    group_rows = _group_rows(ahead[0]) if len(ahead) > 1 else None
    context, failures = contextvars.copy_context(), list[Exception]()
    is_over, turn = threading.Event(), threading.Lock()

    def following() -> pl.DataFrame | None:
        with turn:
            if is_over.is_set():
                return None
            return ahead.popleft() if ahead else context.run(next, frames, None)

    def produce(*_: Any) -> Iterator[pl.DataFrame]:
        """Polars calls this on a thread of its own, and would wrap an error in one of its own."""
        try:
            while (frame := following()) is not None:
                # Polars limits how many frames wait, whatever their size.
                yield from frame.iter_slices(frame.height // 8 + 1)
        except Exception as error:
            failures.append(error)

    whole = (
        register_io_source(produce, schema=ahead[0].schema) if len(ahead) > 1 else ahead[0].lazy()
    )

    def write() -> None:
        if format == "parquet":
            whole.sink_parquet(file, row_group_size=group_rows)
        else:
            whole.sink_ipc(file, record_batch_size=group_rows)

    with ThreadPoolExecutor(1) as pool:  # Inside Polars, this thread would not hear of SIGTERM.
        try:
            pool.submit(write).result()
        finally:
            is_over.set()
            with turn:  # After Ctrl-C, that thread may still be at work on `frames`.
                ahead.clear()
    if failures:
        raise failures[0]
