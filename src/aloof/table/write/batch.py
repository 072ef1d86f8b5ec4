"""Some rows on their way to an output."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from aloof.runtime.arrays import Integers
from aloof.runtime.threads import Workers
from aloof.table.cells import Cells, distinct_names
from aloof.table.read.frames import cells_from_array
from aloof.table.read.several import join_cells
from aloof.table.schema import ColumnSchema
from aloof.table.table import Table
from aloof.table.write.as_numbers import as_numbers

Added = Mapping[str, Any]
Output = TypeVar("Output")

_MANY_ROWS = 20_000


@dataclass
class OutputBatch:
    """The input's own columns, between any row numbers and the added columns."""

    cells: Cells
    columns: Sequence[ColumnSchema]
    added: pl.DataFrame
    numbers: pl.Series | None = None  # Of these rows in the input, from 1, for a worklist.
    task: str | None = None  # What its progress is called. A stream's batches report their own.

    @classmethod
    def of(cls, table: Table, added: Added, task: str | None = None) -> "OutputBatch":
        cells, columns = table.cells, table.columns
        if isinstance(cells, np.ndarray) and not len(cells):
            names = [column.name for column in columns]
            cells = Cells(pl.DataFrame(schema=dict.fromkeys(names, pl.Float64)), table.reading)
        elif isinstance(cells, np.ndarray):
            cells = cells_from_array(cells, table.reading["format"])
        elif cells.ends_with_index:
            frame, header = cells.frame[:, :-1], cells.header and cells.header[:-1]
            cells, columns = replace(cells, frame=frame, header=header), columns[:-1]
        new = pl.DataFrame([pl.Series(name, values) for name, values in added.items()])
        new = new.with_columns(pl.selectors.float().fill_nan(None))
        if "decimal" in table.reading:
            cells = replace(cells, reading=table.reading)
        return cls(cells, columns, new, task=task)

    @classmethod
    def joined(cls, batches: Sequence["OutputBatch"]) -> "OutputBatch":
        added = pl.concat([batch.added for batch in batches], how="vertical_relaxed")
        return replace(batches[0], cells=join_cells([b.cells for b in batches]), added=added)

    def take(self, rows: Integers) -> "OutputBatch":
        added = self.added[rows] if self.added.width else self.added
        return replace(self, cells=self.cells.take(rows), added=added)

    @property
    def is_text(self) -> bool:
        """Whether the input's format has no types, so that its text may mean numbers."""
        return self.cells.reading["format"] in ("csv", "tsv", "arff")

    @property
    def renamed(self) -> dict[str, str]:
        """The new names of the input's columns that the added ones displace."""
        taken, renamed = {*self.cells.frame.columns, *self.added.columns}, {}
        for name in (name for name in self.added.columns if name in self.cells.frame.columns):
            renamed[name] = f"{name}_previous"
            while renamed[name] in taken:
                renamed[name] += "_previous"
        return renamed

    def leading(self, with_index: bool = True) -> list[pl.Series]:
        """The row numbers and a pandas index, under names that no other column has."""
        columns = [] if self.numbers is None else [self.numbers]
        if with_index and self.cells.index is not None:
            columns += self.cells.index.get_columns()
        others = [*self.own_names(), *self.added.columns]
        names = distinct_names([*others, *(column.name for column in columns)])
        if self.numbers is not None and "row" in others:
            names[len(others)] = "outlier_row"
        return list(map(pl.Series.alias, columns, names[len(others) :]))

    def own_names(self, as_typed: bool = False) -> list[str]:
        """Those that were typed may be blank or repeated."""
        usable, renamed = self.cells.frame.columns, self.renamed
        header = self.cells.header if as_typed and self.cells.named else None
        return [renamed.get(n, typed) for n, typed in zip(usable, header or usable, strict=True)]

    def header(self) -> list[str]:
        """Every name, for the formats that allow blank and repeated ones."""
        leading = [column.name for column in self.leading()]
        return [*leading, *self.own_names(as_typed=True), *self.added.columns]

    def keys(self) -> list[str]:
        """The input's names, for the formats that need distinct ones. Those that a program gave
        are kept, while people type stray spaces."""
        typed = self.own_names(as_typed=True)
        is_typed_in = self.is_text or self.cells.reading["format"] == "excel"
        return self.own_names() if is_typed_in or len(set(typed)) < len(typed) else typed

    def typed_columns(self) -> list[pl.Series]:
        """The input's columns, with numbers for text wherever that loses nothing."""
        own = self.for_each_column(as_numbers) if self.is_text else self.cells.frame.get_columns()
        return list(map(pl.Series.alias, own, self.keys()))

    def for_each_column(self, work: Callable[[pl.Series, ColumnSchema], Output]) -> list[Output]:
        """Polars works on one column with one thread, so long ones are taken side by side."""
        pairs = list(zip(self.cells.frame, self.columns, strict=True))
        threads = pl.thread_pool_size() if self.cells.frame.height > _MANY_ROWS else 1
        return Workers(threads).map(lambda pair: work(*pair), pairs)
