"""A column's cells before they have a role.

Roles must come out the same for a table on disk, which is never seen whole. So every share or
shape is taken from `RawColumn.sampled`. The column itself is asked only what `excerpt` keeps the
answer to: its extremes, its first different cells, and the first cells that match each `Clue`.
"""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from aloof.messages import Row
from aloof.runtime.arrays import Floats
from aloof.table.categories import DistinctCells, column_text, places_among
from aloof.table.column import NO_ROWS, Parsed
from aloof.table.infer.numbers import Survey, parse_numbers, survey, without_sentinels
from aloof.table.infer.sample import RoleSample
from aloof.table.schema import ColumnSchema

T = TypeVar("T")


class RawColumn:
    """A column's cells, and what has been worked out from them so far."""

    def __init__(
        self,
        cells: pl.Series,
        plain: pl.Series | None,
        na_values: tuple[str, ...],
        sample: RoleSample,
        sampled: "RawColumn | None" = None,
    ) -> None:
        self.cells = cells
        self.plain = plain  # For text: its cells cast to floats.
        self.na_values = na_values
        self.sample = sample
        self.odd_spellings: list[str] = []  # Such as <0.05, once `numbers` has read them.
        self._sampled = sampled
        self._remembered: dict[Hashable, Any] = {}

    @property
    def sampled(self) -> "RawColumn":
        """The cells in the rows of `sample`."""
        return self._sampled or self

    @property
    def is_plain(self) -> bool:
        """Whether this is text in which every cell is a number as a program would print it."""
        return self.plain is not None and self.plain.null_count() == self.cells.null_count()

    @cached_property
    def is_typed_number(self) -> bool:
        """Whether the source stores numbers, not text."""
        return self.cells.dtype.is_numeric() or self.cells.dtype == pl.Null

    @cached_property
    def text(self) -> pl.Series:
        """The cells as text."""
        return column_text(self.cells)

    @cached_property
    def survey(self) -> Survey:
        """How the numbers in a column of text are spelled."""
        if self.plain is None:
            return Survey()
        return survey(self.sampled.text, self.text, self.na_values)

    @cached_property
    def distinct(self) -> DistinctCells:
        """The different cells as text. Whole numbers need no Polars, which a forked child lacks."""
        if self.is_typed_number:
            values = self.cells.cast(pl.Float64).to_numpy()
            numbers, places = np.unique(values, return_inverse=True)
            numbers = numbers[~np.isnan(numbers)]
            if (np.abs(numbers) < 1e15).all() and (numbers == np.floor(numbers)).all():
                return DistinctCells(list(map(str, numbers.astype(np.int64).tolist())), places)
        return DistinctCells.of(self.text)

    def remember(self, key: Hashable, work: Callable[[], T]) -> T:
        """The result of `work`, which is done once for each key."""
        if key not in self._remembered:
            self._remembered[key] = work()
        found: T = self._remembered[key]
        return found

    def numbers(self, spec: ColumnSchema) -> Parsed:
        """The cells read as numbers."""
        is_flag = spec.role == "binary" and not (self.is_plain or self.is_typed_number)
        return self.remember(
            ("numbers", spec.decimal or ".", spec.unit, is_flag), lambda: self._read(spec)
        )

    def sampled_numbers(self, spec: ColumnSchema) -> Floats:
        """The sample's finite numbers, sorted, so that nothing comes to depend on their order."""

        def work() -> Floats:
            values = self.sampled.numbers(spec).values
            return np.sort(values[np.isfinite(values)])

        return self.remember(("sorted", spec.decimal or ".", spec.unit), work)

    def row_of(self, cell: str) -> Row | None:
        """A row that has this cell, if the sample has one."""
        places = (self.sampled.text == cell).arg_true()
        return Row(int(self.sample.rows[places[0]])) if len(places) else None

    def _read(self, spec: ColumnSchema) -> Parsed:
        bad = NO_ROWS
        if self.is_typed_number or self.cells.dtype == pl.Boolean:
            floats = self.cells.cast(pl.Float64)
            values = floats.to_numpy()
            # R's NA is a signalling NaN, on which NumPy warns.
            if np.count_nonzero(np.isnan(values)) > floats.null_count():
                values = floats.fill_nan(None).to_numpy()
        elif self.cells.dtype == pl.Duration:
            values = self.cells.dt.total_microseconds().to_numpy() / 1e6
        else:
            values, bad, self.odd_spellings = parse_numbers(self.text, spec, self.plain)
        return Parsed(without_sentinels(values, spec.na_values), bad)


def by_distinct(text: pl.Series, work: Callable[[pl.Series], Floats]) -> Floats:
    """`work(text)`, done once for each different cell. Null is NaN."""
    distinct = text.drop_nulls().unique()
    if distinct.is_empty():
        return np.full(len(text), np.nan)
    values: Floats = np.append(work(distinct), np.nan)[places_among(text, distinct)]
    return values
