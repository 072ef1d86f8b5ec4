"""Inputs that can be read a batch at a time: Parquet, .npy, frames, and (in `text_batches`) CSV."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.runtime.threads import Workers, slices
from aloof.table import is_frame
from aloof.table.cells import Cells, parsing
from aloof.table.read import subprocess_reader
from aloof.table.read.arrays import as_array
from aloof.table.read.frames import cells_from_frame, cells_from_polars
from aloof.table.read.opening import Stamped, opening
from aloof.table.read.parquet import ParquetFile, naming_the_damaged, parquet_files, scan_files

# Reads some consecutive rows. It can be called again, and on another machine.
Batch: TypeAlias = Callable[[], Cells | np.ndarray]

_ROWS_TO_WEIGH = 1000


class Source(ABC):
    """What is known of an input before it is read."""

    path: str | None = None
    rows: float  # roughly; infinite for a pipe
    width: int
    row_bytes: float  # as read, before any column is typed
    least_bytes: float = 0  # what reading takes, however small the batch
    array_format = "array"  # what `Table.reading` calls a batch that is an array
    is_typed = True  # whether every batch has the same column types
    obstacle: str | None = None  # why it cannot be read in batches, with the cure

    @abstractmethod
    def batches(self, rows: int) -> Sequence[Any]:
        """A `Batch` for about every so many rows."""

    def check(self, batches: Sequence[Batch]) -> None:  # noqa: B027
        """Refuse damage that could crash this process, if it were to read these batches."""


class Unbatched(Source):
    """A file that only its whole reader understands. Its size is a guess."""

    def __init__(self, path: str, size: float, format: str) -> None:
        self.path, self.rows, self.width, self.row_bytes = path, size / 100, 10, 300
        self.obstacle = f"{format} cannot be read in pieces. Convert it to Parquet or CSV"

    def batches(self, rows: int) -> Sequence[Batch]:
        raise AloofError(f"{self.obstacle}.")


class ParquetSource(Source):
    def __init__(self, path: str) -> None:
        with opening():
            self.path, self._files = path, parquet_files(path)
        with naming_the_damaged(self._files):
            survey = subprocess_reader.call(partial(_survey_parquet, self._files))
        self._counts, self._schema, self.least_bytes, row_bytes = survey
        self.rows, self.width = sum(self._counts), len(self._schema)
        self.row_bytes = row_bytes + 8 * self.width

    def check(self, batches: Sequence[Batch]) -> None:
        with naming_the_damaged(self._files):
            Workers(1).map(subprocess_reader.rehearse, batches, "Checking the file")

    def batches(self, rows: int) -> Sequence[Batch]:
        runs: list[list[tuple[ParquetFile, slice]]] = [[]]
        room = rows
        for file, count in zip(self._files, self._counts, strict=True):
            for part in slices(count, rows):
                if part.stop - part.start > room:
                    runs.append([])
                    room = rows
                runs[-1].append((file, part))
                room -= part.stop - part.start
        return [partial(_read_parquet, run, self._schema) for run in runs if run]


def _survey_parquet(files: list[ParquetFile]) -> tuple[list[int], pl.Schema, float, float]:
    """The rows in each file, the columns, and the bytes in a row group and in a row."""
    counts = [file.scan().select(pl.len()).collect().item() for file in files]
    largest = files[int(np.argmax(counts))]
    head = largest.scan().head(_ROWS_TO_WEIGH).collect()
    sizes = largest.row_group_bytes(max(counts)), head.estimated_size() / max(head.height, 1)
    return counts, scan_files(files).collect_schema(), *sizes


def _read_parquet(run: list[tuple[ParquetFile, slice]], schema: pl.Schema) -> Cells:
    parts = [file.scan().slice(part.start, part.stop - part.start) for file, part in run]
    with parsing("a file in Parquet format"):
        frame = pl.concat([pl.LazyFrame(schema=schema), *parts], how="diagonal_relaxed").collect()
    return cells_from_polars(frame, "parquet")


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
        return [partial(_read_npy, self._file, part) for part in slices(int(self.rows), rows)]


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
        whole = cells_from_frame(self._data) if is_frame(self._data) else as_array(self._data)
        return [partial(_same, take_rows(whole, part)) for part in slices(int(self.rows), rows)]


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
    return partial(_same, cells.take(slice(None)))


def take_rows(cells: Cells | np.ndarray, rows: Any) -> Any:
    """Some rows, by a slice or by their numbers."""
    return cells[rows] if isinstance(cells, np.ndarray) else cells.take(rows)


def count_rows(cells: Cells | np.ndarray) -> int:
    return len(cells if isinstance(cells, np.ndarray) else cells.frame)
