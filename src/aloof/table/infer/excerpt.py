"""What a table on disk shows of itself, so that it gets the roles that it would get in memory.

That is its sample, and the *telling* cells of each column, which answer all that `RawColumn` asks
of a whole column. The telling cells of two excerpts hold those of both, so batches can be joined.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from aloof.runtime.arrays import Integers
from aloof.table.cells import Cells
from aloof.table.infer.categories import unwrapped
from aloof.table.infer.clues import MOST_CLUES, MOST_SPELLINGS, Clue, first_different_rows
from aloof.table.infer.sample import Sample
from aloof.table.infer.table import Inference
from aloof.table.options import TableOptions
from aloof.table.read.arrays import table_from_array
from aloof.table.schema import Schema
from aloof.table.table import Table


class Excerpt(NamedTuple):
    """Of `Cells`."""

    sampled: Cells
    telling: list[pl.Series]

    def joined(self, later: Any, options: TableOptions) -> "Excerpt":
        frame = pl.concat([self.sampled.frame, later.sampled.frame], how="vertical_relaxed")
        both = pl.concat([_side_by_side(self), _side_by_side(later)], how="vertical_relaxed")
        telling = [_telling_cells(column.drop_nulls(), options) for column in both]
        return Excerpt(replace(self.sampled, frame=frame), telling)

    def outline(self, sample: Sample, options: TableOptions, schema: Schema | None) -> Table:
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

    def outline(self, sample: Sample, options: TableOptions, schema: Schema | None) -> Table:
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


def _side_by_side(excerpt: Excerpt) -> pl.DataFrame:
    height = max(1, *map(len, excerpt.telling))
    return pl.DataFrame([c.extend_constant(None, height - len(c)) for c in excerpt.telling])


def _telling_cells(cells: pl.Series, options: TableOptions) -> pl.Series:
    """In order: the first different cells, the extremes, and the first of each odd kind."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Null):
        return cells.head(1)
    is_text = cells.dtype == pl.String
    rows, most = [], MOST_SPELLINGS + 1
    if is_text or cells.dtype.is_numeric():
        numbers = cells.cast(pl.Float64, strict=False)
        is_plain = numbers.null_count() == cells.null_count()
        if not is_plain:
            rows.append((numbers.is_null() & cells.is_not_null()).arg_true().head(1))
            numbers = unwrapped(cells).cast(pl.Float64, strict=False)
        fractions = (numbers != numbers.floor()).arg_true()
        rows += [
            fractions.head(1),
            pl.Series([numbers.arg_min(), numbers.arg_max()], dtype=fractions.dtype),
        ]
        if is_plain and 2 * len(fractions) > len(cells) and not (options.roles or options.ordinal):
            most = MOST_CLUES  # Nothing will ask for its levels.
        if is_text:
            text = cells if is_plain else unwrapped(cells)
            rows += [clue.first_rows(text) for clue in ([Clue.DECIMAL_MARK] if is_plain else Clue)]
    rows.append(first_different_rows(cells, most + 1))  # One of them may be null.
    return cells.gather(pl.concat(rows).drop_nulls().unique().sort())
