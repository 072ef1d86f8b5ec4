"""Roles for a table that is read in batches, which must be those that the whole table would get.

Most columns show what they are in the first batch. For the others, each batch gives up its
*witnesses*: a sample, and the rows that could overturn it, such as the extremes and each category.
The ordinary rules then judge those.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from aloof.runtime.arrays import Integers
from aloof.stats.sampling import sample_positions
from aloof.table.cells import Cells
from aloof.table.infer.categories import column_text
from aloof.table.infer.roles import MOST_LEVELS, is_whole
from aloof.table.read.source import count_rows, take_rows
from aloof.table.table import Table

# For columns by their place: how many of their values to look for. None is all of both.
Doubts: TypeAlias = Mapping[int, int] | None

_FEW_VALUES, _MANY_VALUES = 16, 5 * MOST_LEVELS + 1
_SAMPLE_CELLS, _LARGEST_SAMPLE, _SMALLEST_SAMPLE = 2**20, 20_000, 200


def uncertain_columns(table: Table) -> dict[int, int]:
    """The columns that later rows could change, and how many of each one's values to look for."""
    uncertain = {}
    may_be_commas = table.reading.get("separator", ",") != ","
    for place, column in enumerate(table.columns):
        is_number = column.kind == "number" and column.role in ("numeric", "id", "date")
        if column.role == "numeric" and is_number and not column.unit:
            is_array = isinstance(table.cells, np.ndarray)
            if is_array or not (may_be_commas or is_whole(column.values)):
                continue
        if column.role != "ignored":
            uncertain[place] = _FEW_VALUES if is_number or column.kind != "text" else _MANY_VALUES
            if column.role == "constant" and not isinstance(table.cells, np.ndarray):
                uncertain[place] = _MANY_VALUES
    return uncertain


class RoleSample(NamedTuple):
    cells: Cells | np.ndarray
    numbers: Integers  # of these rows in the table
    is_sampled: np.ndarray

    @classmethod
    def of(cls, cells: Cells | np.ndarray, uncertain: Doubts, share: float) -> "RoleSample":
        """Those of a batch that is this `share` of the table, numbered within it."""
        size = min(max(_SAMPLE_CELLS // _width_of(cells), _SMALLEST_SAMPLE), _LARGEST_SAMPLE)
        is_sampled = np.zeros(count_rows(cells), bool)
        is_sampled[sample_positions(len(is_sampled), math.ceil(size * share))] = True
        return cls(cells, np.arange(len(is_sampled)), is_sampled).thinned(uncertain)

    @classmethod
    def join(cls, parts: Sequence["RoleSample"]) -> "RoleSample":
        cells, numbers, is_sampled = zip(*parts, strict=True)
        if isinstance(first := cells[0], np.ndarray):
            whole = np.concatenate(cells)
        else:
            frame = pl.concat([part.frame for part in cells], how="vertical_relaxed")
            whole = replace(first, frame=frame, index=None, notes=[])
        return cls(whole, np.concatenate(numbers), np.concatenate(is_sampled))

    def thinned(self, uncertain: Doubts) -> "RoleSample":
        uncertain = uncertain or dict.fromkeys(range(_width_of(self.cells)), _MANY_VALUES)
        is_kept = self.is_sampled.copy()
        for place, most in uncertain.items():
            is_kept[_telling_rows(_column_of(self.cells, place), most)] = True
        kept = np.flatnonzero(is_kept)
        return RoleSample(take_rows(self.cells, kept), self.numbers[kept], self.is_sampled[kept])


def value_counts(cells: Cells | np.ndarray) -> Integers:
    """How many cells of each column are filled. An array's roles do not depend on that."""
    if isinstance(cells, np.ndarray):
        return np.zeros(0, np.int64)
    return cells.frame.height - np.array(cells.frame.null_count().row(0), np.int64)


def _width_of(cells: Cells | np.ndarray) -> int:
    if isinstance(cells, np.ndarray):
        return len(cells.dtype.names or ()) or math.prod(cells.shape[1:])
    return cells.frame.width


def _column_of(cells: Cells | np.ndarray, place: int) -> pl.Series:
    if not isinstance(cells, np.ndarray):
        return cells.frame.to_series(place)
    if cells.dtype.names:
        return pl.Series(cells[cells.dtype.names[place]])
    return pl.Series(cells.reshape(len(cells), -1)[:, place].astype(np.float64))


def _telling_rows(cells: pl.Series, most: int) -> list[int]:
    """The first row of each value up to `most`, the extremes, and the first of each odd kind."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Null):
        return []
    if cells.dtype.is_numeric() or cells.dtype.is_temporal():
        numbers = (cells if cells.dtype.is_numeric() else cells.to_physical()).cast(pl.Float64)
    else:
        cells = column_text(cells)
        numbers = cells.str.strip_chars().cast(pl.Float64, strict=False)
    numbers = numbers.fill_nan(None)
    # Hashing a whole batch is slow, and needless if its first rows have enough values.
    firsts = cells.head(2 * most).arg_unique()
    rows = (firsts if len(firsts) >= most else cells.arg_unique()).head(most).to_list()
    kinds = [numbers != numbers.floor(), numbers.is_null() & cells.is_not_null()]
    if cells.dtype == pl.String:
        # What settles a decimal mark, and what settles whether a date's day comes first.
        day = "(1[3-9]|2[0-9]|3[01])"
        patterns = r",(\d{1,2}|\d{4,})\b", r"\.(\d{1,2}|\d{4,})\b", rf"^\s*{day}\D", rf"\D{day}\D"
        kinds += [cells.str.contains(pattern) for pattern in patterns]
    rows += [row for kind in kinds for row in kind.arg_true().head(3)]
    return [row for row in (*rows, numbers.arg_min(), numbers.arg_max()) if row is not None]
