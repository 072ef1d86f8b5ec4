"""Parquet in batches.

Polars reads them where it holds every column exactly, since it can start within a row group. It
may panic or abort on a damaged file, so a helper process tries each batch first.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa

from aloof.errors import AloofError
from aloof.runtime.threads import Workers, slices
from aloof.table.cells import Cells, parsing
from aloof.table.read import subprocess_reader
from aloof.table.read.arrow import cells_from_arrow, is_plain
from aloof.table.read.frames import cells_from_polars
from aloof.table.read.parquet import ParquetFile, common_schema, joined, parquet_files
from aloof.table.read.source import Batch, Source

_ROWS_TO_WEIGH = 1000

Run = list[tuple[ParquetFile, slice]]  # Consecutive rows, from one file or from several.


class ParquetSource(Source):
    def __init__(self, path: str) -> None:
        self.path, self._files = path, parquet_files(path)
        footers = [file.footer() for file in self._files]
        self._counts = [footer.rows for footer in footers]
        self._schema = common_schema([footer.schema for footer in footers])
        self._is_plain = _suits_polars(self._schema) and all(
            footer.schema.equals(self._schema) and not footer.has_int96 for footer in footers
        )
        largest = int(np.argmax(self._counts))
        head = _read_by_arrow([(self._files[largest], slice(0, _ROWS_TO_WEIGH))], self._schema)
        self.rows, self.width = sum(self._counts), len(self._schema)
        self.row_bytes = head.frame.estimated_size() / max(head.frame.height, 1) + 8 * self.width
        self.least_bytes = footers[largest].group_bytes

    def check(self, batches: Sequence[Batch]) -> None:
        try:
            with parsing("a file in Parquet format"):
                if self._is_plain:
                    Workers(1).map(subprocess_reader.rehearse, batches, "Checking the file")
        except AloofError:
            for file, count in zip(self._files, self._counts, strict=True):
                for part in slices(count, 2**18) if file.is_one_of_many else ():
                    file.read(part)  # which names the file, if it is the damaged one
            raise

    def batches(self, rows: int) -> Sequence[Batch]:
        runs: list[Run] = [[]]
        room = rows
        for file, count in zip(self._files, self._counts, strict=True):
            for part in slices(count, rows):
                if part.stop - part.start > room:
                    runs.append([])
                    room = rows
                runs[-1].append((file, part))
                room -= part.stop - part.start
        self.batch_sizes = [sum(part.stop - part.start for _, part in run) for run in runs if run]
        read = _read_by_polars if self._is_plain else _read_by_arrow
        return [partial(read, run, self._schema) for run in runs if run]


def _suits_polars(schema: pa.Schema) -> bool:
    return all(map(is_plain, schema)) and len(set(schema.names)) == len(schema)


def _read_by_polars(run: Run, schema: pa.Schema) -> Cells:
    with parsing("a file in Parquet format"):
        parts = [file.scan().slice(part.start, part.stop - part.start) for file, part in run]
        frame = pl.concat(parts).collect()
    return replace(cells_from_polars(frame, "parquet"), arrow_schema=schema)


def _read_by_arrow(run: Run, schema: pa.Schema) -> Cells:
    tables = [file.read(part) for file, part in run]
    with parsing("a file in Parquet format"):
        return cells_from_arrow(joined(tables, schema), "parquet")
