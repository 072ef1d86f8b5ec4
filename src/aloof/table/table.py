"""A table that has been read and typed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from aloof.messages import Message
from aloof.runtime.arrays import Floats, Integers
from aloof.table.column import FIRST_HASH, Column
from aloof.table.schema import Schema
from aloof.table.spellings import require_name

if TYPE_CHECKING:
    import polars as pl

    from aloof.table.cells import Cells


@dataclass(eq=False)
class Table:
    """Every column of the input, in order. Messages count rows from 1, below the header."""

    row_count: int
    columns: list[Column]
    notes: list[Message]  # What the user should know: bad cells, likely sentinels, skipped lines.
    reading: dict[str, Any]  # How the input was read, as JSON.
    schema: Schema
    cells: "Cells | np.ndarray" = field(repr=False)  # The input as typed, column for column.
    source: str | tuple[str, ...] | None = (
        None  # The file that was read, which no writer may replace.
    )
    numbers: Integers | None = None  # Of these rows in the input, if they are only some of it.
    label: tuple[str, ...] = ()  # The columns that `labels` shows.
    is_copied: bool = False  # Whether `cells` is surely not the array that the caller holds.

    @property
    def set_aside(self) -> dict[str, Integers]:
        """Rows that are kept but not scored, such as totals: for each reason, their positions."""
        return {} if isinstance(self.cells, np.ndarray) else self.cells.set_aside

    def take(self, rows: Integers, first_row: int = 0) -> "Table":
        """Some rows as a table. `first_row` is the number of rows in earlier batches."""
        cells = self.cells[rows] if isinstance(self.cells, np.ndarray) else self.cells.take(rows)
        columns = [column.take(rows) for column in self.columns]
        numbers = first_row + rows
        return replace(self, row_count=len(rows), columns=columns, cells=cells, numbers=numbers)

    def outline(self) -> "Table":
        """The columns without any rows."""
        columns = [column.outline() for column in self.columns]
        return replace(self, row_count=0, columns=columns, cells=np.empty((0, len(columns))))

    def numbers_of(self, rows: Sequence[int] | Integers) -> Integers:
        """The numbers that these rows have in the input."""
        rows = np.asarray(rows, np.int64)
        return rows if self.numbers is None else self.numbers[rows]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {column.name: place for place, column in enumerate(self.columns)}

    def column(self, name: str) -> Column:
        """The column of that name, letter case and stray spaces aside."""
        return self.columns[self._places[require_name(str(name), self._places)]]

    def matrix(self, names: Sequence[str]) -> Floats:
        """These columns side by side, C-contiguous. A whole float64 array is not copied."""
        if isinstance(self.cells, np.ndarray) and list(names) == list(self._places):
            return np.ascontiguousarray(self.cells, dtype=np.float64)
        columns = [self.column(name).values for name in names]
        result = np.empty((self.row_count, len(columns)))
        step = max(1024, 2**16 // max(1, len(columns)))  # Fill blocks that stay in the cache.
        for start in range(0, self.row_count, step):
            for place, values in enumerate(columns):
                result[start : start + step, place] = values[start : start + step]
        return result

    def vectors(self, name: str, length: int) -> Floats:
        """A column whose cells are lists of so many numbers, as a matrix."""
        from aloof.table.vectors import read_vectors

        return read_vectors(name, self.typed(name), length)

    def typed(self, name: str) -> "pl.Series":
        """A column's cells, exactly as the input has them."""
        import polars as pl

        place = self._places[self.column(name).name]
        if isinstance(self.cells, np.ndarray):
            return pl.Series(name, self.cells[:, place])
        return self.cells.frame.to_series(place)

    def text(self, name: str, rows: Sequence[int] | None = None) -> list[str | None]:
        """A column's cells as trimmed text, whatever its role. None is a gap."""
        from aloof.table.categories import column_text, missing_spellings, unwrapped

        cells = self.typed(name) if rows is None else self.typed(name).gather(list(rows))
        missing = missing_spellings(self.column(name))
        texts = unwrapped(column_text(cells)).str.strip_chars().to_list()
        return [None if text in missing else text for text in texts]

    def group_keys(self, name: str) -> tuple[Integers, list[str]]:
        """Each row's group (-1 for a gap) and the groups' sorted names, whatever the role."""
        from aloof.table.categories import (
            DistinctCells,
            column_text,
            encode,
            find_categories,
            unwrapped,
        )

        column = self.column(name)
        is_value = column.kind != "text" and column.role != "id"
        # Past FIRST_HASH, different whole numbers may be one float.
        if is_value and np.fmax.reduce(np.abs(column.values)) < FIRST_HASH:
            # By value, so that 1,5 in this file and 1.5 in the next are one group.
            distinct, codes = np.unique(column.values, return_inverse=True)
            distinct = distinct[~np.isnan(distinct)]
            if column.kind != "number":
                names = [column.show(value) for value in distinct]
            else:
                names = [repr(value + 0.0).removesuffix(".0") for value in distinct.tolist()]
            if len(set(names)) == len(names):
                return np.where(codes < len(names), codes, -1), names
        cells = DistinctCells.of(unwrapped(column_text(self.typed(name))))
        spec = replace(column.spec, levels=()) if column.repeats else column.spec
        values, unseen = encode(cells, find_categories(cells.counts(), spec), spec)
        return np.nan_to_num(values, nan=-1).astype(np.int64), [*spec.levels, *unseen]

    def labels(self, rows: Iterable[int]) -> list[str]:
        """What to call these rows: by the `label` columns, a frame's index, or else by number."""
        rows = [int(row) for row in rows]
        parts = [self._label_part(self.column(name), rows) for name in self.label]
        if not (parts or isinstance(self.cells, np.ndarray) or self.cells.index is None):
            parts = [[str(value) for value in level] for level in self.cells.index[rows]]
        return [
            " ".join(filter(None, cells)) or f"row {row + 1}"
            for row, *cells in zip(self.numbers_of(rows).tolist(), *parts, strict=True)
        ]

    def name_row(self, row: int) -> str:
        """A row as messages call it."""
        label = self.labels([row])[0]
        return label if label.startswith("row ") else f"row {row + 1} ({label})"

    def _label_part(self, column: Column, rows: list[int]) -> list[str | None]:
        """Cells as typed, without the zeros that a typed timestamp is printed with."""
        texts = self.text(column.name, rows)
        if column.kind != "date":
            return texts
        return [t and t.replace(".000000", "").removesuffix(" 00:00:00") for t in texts]


def table_without_rows(
    schema: Schema, reading: dict[str, Any], cells: "Cells | None" = None
) -> Table:
    """A later table that is empty, as an hour without any orders is. It need name no columns."""
    columns = list(map(Column.empty, schema.columns))
    fits = cells is not None and cells.frame.columns == [column.name for column in columns]
    typed = cells if cells is not None and fits else np.empty((0, len(columns)))
    return Table(0, columns, [], reading, schema, typed)
