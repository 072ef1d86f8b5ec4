"""Inputs that can be read a batch at a time: Parquet, .npy, frames, and (in `csv_batches`) CSV."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from aloof.errors import AloofError
from aloof.messages import Message
from aloof.runtime.threads import slices
from aloof.table import is_frame
from aloof.table.cells import Cells, parsing
from aloof.table.infer.arrays import as_array
from aloof.table.read.frames import cells_from_frame, library_of, with_totals_set_aside
from aloof.table.read.opening import Stamped

# Reads some consecutive rows. It can be called again, and on another machine.
Batch: TypeAlias = Callable[[], Cells | np.ndarray]


class Source(ABC):
    """What is known of an input before it is read."""

    path: str | tuple[str, ...] | None = None
    rows: float  # roughly; infinite for a pipe
    width: int
    row_bytes: float  # as read, before any column is typed
    least_bytes: float = 0  # what reading takes, however small the batch
    array_format = "array"  # what `Table.reading` calls a batch that is an array
    is_typed = True  # whether every batch has the same column types
    obstacle: Message | None = None  # why it cannot be read in batches, with the cure
    batch_sizes: list[int] | None = None  # set by `batches`, if they are known without reading

    @abstractmethod
    def batches(self, rows: int) -> Sequence[Any]:
        """A `Batch` for about every so many rows."""

    def check(self, batches: Sequence[Batch]) -> None:  # noqa: B027
        """Refuse damage that could crash this process, if it were to read these batches."""


class Unbatched(Source):
    """A file that only its whole reader understands. Its size is a guess."""

    def __init__(self, path: str, size: float, format: str) -> None:
        self.path, self.rows, self.width, self.row_bytes = path, size / 100, 10, 300
        self.obstacle: Message = Message(
            "not-in-pieces",
            "{what} cannot be read in pieces. Convert it to Parquet or CSV",
            what=format,
        )

    def batches(self, rows: int) -> Sequence[Batch]:
        raise AloofError("not-in-pieces", "{obstacle}.", obstacle=self.obstacle)


class NpySource(Source):
    array_format = "npy"

    def __init__(self, path: str) -> None:
        self.path, self._file = path, Stamped.of(path)
        array = _map_npy(self._file)
        if not array.ndim or not array.size:
            as_array(array)  # which says what is wrong
        self.rows, self.row_bytes = len(array), array.nbytes / len(array)
        self.width = len(array.dtype.names or ()) or array.size // len(array)

    def batches(self, rows: int) -> Sequence[Batch]:
        parts = list(slices(int(self.rows), rows))
        self.batch_sizes = [part.stop - part.start for part in parts]
        return [partial(_read_npy, self._file, part) for part in parts]


def _map_npy(file: Stamped) -> np.ndarray:
    with parsing("a .npy file of numbers"):
        return np.lib.format.open_memmap(file.unchanged(), mode="r")


def _read_npy(file: Stamped, part: slice) -> np.ndarray:
    """Mapped anew each time, since the pages of a lasting map would count as memory in use."""
    return np.array(_map_npy(file)[part], order="C")


class FrameSource(Source):
    """A frame or an array that is in memory already, though its search would not fit."""

    def __init__(self, data: Any) -> None:
        self._data, self.rows, self.width = data, data.shape[0], math.prod(data.shape[1:])
        self.row_bytes = 8 * self.width

    def batches(self, rows: int) -> Sequence[Batch]:
        whole = _whole_cells(self._data) if is_frame(self._data) else as_array(self._data)
        return [partial(_same, take_rows(whole, part)) for part in slices(int(self.rows), rows)]


def _whole_cells(frame: Any) -> Cells:
    cells = with_totals_set_aside(cells_from_frame(frame))
    if library_of(cells.original) == "pyarrow":
        from aloof.table.read.arrow import is_plain

        if all(
            map(is_plain, cells.original.schema)
        ):  # A slice would be pickled with all its table.
            return replace(cells.for_typing(), arrow_schema=cells.original.schema)
    return cells


def _same(cells: Cells | np.ndarray) -> Cells | np.ndarray:
    return cells


class DaskSource(Source):
    """Its batches are its partitions, which stay on the cluster."""

    def __init__(self, frame: Any, client: Any) -> None:
        self._frame, self._client = frame, client
        self.rows, self.width = math.inf, math.prod(frame.shape[1:])
        self.row_bytes = 8 * self.width

    def batches(self, rows: int) -> Sequence[Any]:
        partitions = self._client.compute(self._frame.to_delayed())
        return [self._client.submit(_partition_batch, partition) for partition in partitions]


def _partition_batch(partition: Any) -> Batch:
    # Each partition numbers its own rows, so an index without a name says nothing.
    is_named = any(partition.index.names)
    cells = cells_from_frame(partition if is_named else partition.reset_index(drop=True))
    return partial(_same, cells)


def take_rows(cells: Cells | np.ndarray, rows: Any) -> Any:
    """Some rows, by a slice or by their numbers."""
    return cells[rows] if isinstance(cells, np.ndarray) else cells.take(rows)


def count_rows(cells: Cells | np.ndarray) -> int:
    return len(cells if isinstance(cells, np.ndarray) else cells.frame)
