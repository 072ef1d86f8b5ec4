"""What a table on disk shows of itself, so that it gets the roles that it would get in memory.

That is its sample, and the *telling* cells of each column, which answer all that `RawColumn` asks
of a whole column. The telling cells of two excerpts hold those of both, so batches can be joined.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from aloof.runtime.arrays import Floats, Integers
from aloof.table.categories import unwrapped
from aloof.table.cells import Cells
from aloof.table.infer.arrays import table_from_array
from aloof.table.infer.clues import MOST_CLUES, MOST_SPELLINGS, Clue, first_different_rows
from aloof.table.infer.sample import RoleSample
from aloof.table.infer.table import Inference
from aloof.table.options import TableOptions
from aloof.table.schema import Schema
from aloof.table.table import Table

_MOST_CELLS = 2**18


class Excerpt(NamedTuple):
    """Of `Cells`."""

    sampled: Cells
    telling: list[pl.Series]

    def joined(self, later: Any, options: TableOptions) -> "Excerpt":
        frame = pl.concat([self.sampled.frame, later.sampled.frame], how="vertical_relaxed")
        telling = list(map(_stacked, self.telling, later.telling))
        # Thinning costs as much for a few cells as for many, so it waits until there are many.
        most = _MOST_CELLS // len(telling) + 2 * MOST_SPELLINGS
        telling = [_telling_cells(c, options) if len(c) > most else c for c in telling]
        return Excerpt(replace(self.sampled, frame=frame), telling)

    def outline(self, sample: RoleSample, options: TableOptions, schema: Schema | None) -> Table:
        """The whole table without any rows, with the notes that no batch could make."""
        whole = self.sampled.frame if sample.share == 1 else _side_by_side(self)
        sampled = None if sample.share == 1 else self.sampled.frame
        return Inference(self.sampled, whole, sampled, sample, options, schema).outline()


class ArrayExcerpt(NamedTuple):
    """Of an array whose numbers are used as they are. Only its extremes tell anything."""

    sampled: np.ndarray
    extremes: np.ndarray
    format: str

    def joined(self, later: Any, options: TableOptions) -> "ArrayExcerpt":
        sampled = np.concatenate([self.sampled, later.sampled])
        extremes = _extremes(np.concatenate([self.extremes, later.extremes]))
        return ArrayExcerpt(sampled, extremes, self.format)

    def outline(self, sample: RoleSample, options: TableOptions, schema: Schema | None) -> Table:
        reading = {"format": self.format}
        return table_from_array(self.extremes, options, schema, reading, self.sampled).outline()


def excerpt_of(
    cells: Cells | np.ndarray, rows: Integers, options: TableOptions, array_format: str
) -> Excerpt | ArrayExcerpt:
    """Of a batch, in which the table's sample has these `rows`."""
    if isinstance(cells, np.ndarray):
        return ArrayExcerpt(cells[rows], _extremes(cells), array_format)
    frame = cells.data_frame()
    sampled = replace(cells.for_typing().take(slice(0)), frame=frame[rows], notes=[])
    return Excerpt(sampled, [_telling_cells(column, options) for column in frame])


def _extremes(array: np.ndarray) -> np.ndarray:
    from aloof.stats.columns import ColumnStatistics  # which imports Numba

    return np.array(ColumnStatistics(array).extent[:2])


def _stacked(first: pl.Series, later: pl.Series) -> pl.Series:
    if first.dtype == later.dtype:
        return first.clone().append(later)
    return pl.concat([first.to_frame(), later.to_frame()], how="vertical_relaxed").to_series()


def _side_by_side(excerpt: Excerpt) -> pl.DataFrame:
    """The telling cells as a frame. Its rows mean nothing, and empty cells fill it up."""
    height = max(1, *map(len, excerpt.telling))
    return pl.DataFrame([c.extend_constant(None, height - len(c)) for c in excerpt.telling])


def _telling_cells(cells: pl.Series, options: TableOptions) -> pl.Series:
    """In order: the first different cells, the extremes, and the first of each odd kind."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Null):
        return cells.head(1)
    is_text, rows = cells.dtype == pl.String, list[Any]()
    if is_text or cells.dtype.is_numeric():
        floats = cells.cast(pl.Float64, strict=False)
        is_plain = floats.null_count() == cells.null_count()
        text = cells if is_plain else unwrapped(cells)
        numbers = (floats if text is cells else text.cast(pl.Float64, strict=False)).to_numpy()
        with np.errstate(invalid="ignore"):  # R's NA is a signalling NaN.
            has_fraction = numbers > np.floor(numbers)
        if (
            is_plain
            and not (options.roles or options.ordinal)
            and _is_measured(numbers, has_fraction)
        ):
            return cells.head(2 * MOST_CLUES)
        ends = np.fmin.reduce(numbers, initial=np.nan), np.fmax.reduce(numbers, initial=np.nan)
        rows += [np.flatnonzero(kind)[:1] for kind in (has_fraction, *(numbers == e for e in ends))]
        if not is_plain:
            rows.append((floats.is_null() & cells.is_not_null()).arg_true().head(1))
        if is_text:
            rows += [clue.first_rows(text) for clue in ([Clue.DECIMAL_MARK] if is_plain else Clue)]
    rows.append(first_different_rows(cells, MOST_SPELLINGS + 2))  # One too many, and null.
    return cells.gather(np.unique(np.concatenate([np.asarray(some, np.int64) for some in rows])))


def _is_measured(numbers: Floats, has_fraction: np.ndarray) -> bool:
    """If so, the first cells tell all, and nothing will ask for the column's levels."""
    first = numbers[: 2 * MOST_CLUES][has_fraction[: 2 * MOST_CLUES]]
    return len(np.unique(first)) >= MOST_CLUES and 2 * has_fraction.sum() > len(numbers)
