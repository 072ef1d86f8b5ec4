"""Cuts space into equal cubes, and lists those that hold a row.

A `Grid` is fixed before any row is counted, so the chunks of a table can be tallied one by one and
their `GridCells` merged. Only occupied cells are stored, whatever the range or the number of
columns.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aloof.engine.distinct import find_rows, merge_copies
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import element
from aloof.runtime.threads import Workers, slices
from aloof.stats.sampling import sample_of

# Up to here, rounding moves a row by less than 3e-8 of a cell. Rows farther out share the *outer*
# cells at this coordinate, which prove that rows are far apart but never that they are close.
EDGE = 2**26

_LARGEST_WINDOW = 2**24


class Grid(NamedTuple):
    origin: Floats
    factors: Floats  # cells for each unit of a column; 0 for a column that is left out

    @classmethod
    def around(cls, rows: Floats, weights: Floats, side: float) -> "Grid":
        """Cubes of `side` in weighted units. The origin is a median, which a wild value spares."""
        ranked = np.sort(sample_of(rows, 101), axis=0)
        with np.errstate(over="ignore"):
            return cls(ranked[len(ranked) // 2], weights / side)

    def coordinates(self, rows: Floats) -> Floats:
        """The cell of each row, as whole numbers."""
        found = np.empty_like(rows)
        _fill_coordinates(self, rows, found)
        return found


@dataclass(frozen=True)
class GridCells:
    """The occupied cells, in lexicographic order."""

    coordinates: Floats  # cell, column
    counts: Integers  # the rows in each

    @property
    def is_outer(self) -> Flags:
        return (np.abs(self.coordinates) == EDGE) @ np.ones(self.coordinates.shape[1], bool)

    def find(self, others: "GridCells", workers: Workers) -> Integers:
        """The number among these cells of each of the `others`, or -1."""
        return find_rows(self.coordinates, others.coordinates, workers)


def merge_cells(parts: Sequence[GridCells], workers: Workers) -> tuple[GridCells, Integers]:
    """The cells of several tallies on one grid, and the new number of each part's cells in turn."""
    merged = merge_copies(np.concatenate([part.coordinates for part in parts]), workers)
    counts = np.bincount(merged.inverse, np.concatenate([part.counts for part in parts]))
    return GridCells(merged.distinct_rows, counts.astype(np.int64)), merged.inverse


def tally(grid: Grid, rows: Floats, workers: Workers) -> tuple[GridCells, Integers]:
    """The cells that some rows without gaps occupy, and the cell of each row.

    Sorting is the general way. But the bulk of a narrow table fits a small *window* of the grid,
    where a plain array can count it; then only the stragglers are sorted.
    """
    corner, shape = window_for(grid, rows)
    size = int(shape.prod())
    if not size:
        return _tally_by_sorting(grid, rows, workers)
    cell_of_row = np.empty(len(rows), np.int32)

    def count(part: slice) -> Integers:
        counts = np.zeros(size + 1, np.int32)  # The last place is for the stragglers.
        place_in_window(grid, corner, shape, rows[part], size, cell_of_row[part])
        _count_places(cell_of_row[part], counts)
        return counts

    parts = slices(len(rows), max(-(-len(rows) // workers.count), size, 2**15))
    counts = sum(workers.map(count, parts)[::-1], np.int32(0))
    assert isinstance(counts, np.ndarray)
    places = np.flatnonzero(counts[:size] > 0)
    cells, numbers = window_cells(corner, shape, places, counts), np.arange(len(places))
    stragglers = np.flatnonzero(cell_of_row == size) if counts[size] else places[:0]
    if len(stragglers):
        outside, cell_of_straggler = _tally_by_sorting(grid, rows[stragglers], workers)
        cells, numbers = merge_cells([cells, outside], workers)
    cell_of_place = counts
    cell_of_place[places] = numbers[: len(places)]
    workers.map(lambda part: _renumber(cell_of_row[part], cell_of_place), parts)
    if len(stragglers):
        cell_of_row[stragglers] = numbers[len(places) + cell_of_straggler]
    return cells, cell_of_row


def window_cells(corner: Floats, shape: Floats, places: Integers, counts: Integers) -> GridCells:
    """The cells at these ascending places of a window that has `counts`."""
    coordinates = np.column_stack(np.unravel_index(places, shape.astype(np.int64))) + corner
    return GridCells(coordinates, counts[places].astype(np.int64))


def _tally_by_sorting(grid: Grid, rows: Floats, workers: Workers) -> tuple[GridCells, Integers]:
    merged = merge_copies(grid.coordinates(rows), workers)
    return GridCells(merged.distinct_rows, merged.copies.astype(np.int64)), merged.inverse


def window_for(grid: Grid, rows: Floats, largest: int | None = None) -> tuple[Floats, Floats]:
    """The first cell and the shape of a box around most rows; a shape of 0 if it is too large."""
    sample = np.sort(grid.coordinates(sample_of(rows)), axis=0)
    low, high = sample[len(sample) // 200], sample[-1 - len(sample) // 200]
    if rows.shape[1] <= 32:  # NumPy's limit on the axes of a shape
        for padding in (0.6, 0.25, 0.0):
            margin = np.floor((high - low) * padding)
            shape = high - low + 2 * margin + 1
            if math.prod(shape.tolist()) <= (largest or min(4 * len(rows), _LARGEST_WINDOW)):
                return low - margin, shape
    return low, np.zeros(1)


class CellRows(NamedTuple):
    """Some rows, sorted by cell. Cell `c` has the positions `offsets[c]` to `offsets[c + 1]`."""

    rows: Floats
    numbers: Integers  # where each one came from
    offsets: Integers


def sort_by_cell(rows: Floats, cell_of_row: Integers, wanted: Flags, workers: Workers) -> CellRows:
    """The rows of the `wanted` cells."""

    def choose(part: slice) -> Integers:
        chosen = np.empty(part.stop - part.start + 1, np.int32)
        return chosen[: _choose_rows(cell_of_row, wanted, part.start, part.stop, chosen)]

    chosen = np.concatenate([np.empty(0, np.int32), *workers.map_slices(choose, len(rows), 2**16)])
    offsets, numbers = np.zeros(len(wanted) + 2, np.int64), np.empty_like(chosen)
    _counting_sort(cell_of_row, chosen, offsets, numbers)
    return CellRows(rows.take(numbers, axis=0), numbers, offsets[:-1])


@inline
def _coordinate(grid: Grid, rows: Floats, row: int, column: int) -> float:
    offset = element(rows, (row, column)) - element(grid.origin, column)
    return min(max(np.floor(offset * element(grid.factors, column)), -EDGE), EDGE)


@kernel
def _fill_coordinates(grid: Grid, rows: Floats, found: Floats) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            found[row, column] = _coordinate(grid, rows, row, column)


@kernel
def place_in_window(
    grid: Grid, corner: Floats, shape: Floats, rows: Floats, outside: int, places: Integers
) -> None:
    """Fill in each row's place in a window, or `outside`."""
    for row in range(len(rows)):
        place, is_inside = 0.0, True
        for column in range(rows.shape[1]):
            step = _coordinate(grid, rows, row, column) - corner[column]
            is_inside &= (step >= 0) & (step < shape[column])
            place = place * shape[column] + step
        places[row] = int(place) if is_inside else outside


@kernel
def _count_places(places: Integers, counts: Integers) -> None:
    for row in range(len(places)):
        counts[np.uint32(places[row])] += 1


@kernel
def _renumber(numbers: Integers, table: Integers) -> None:
    for position in range(len(numbers)):
        numbers[position] = element(table, numbers[position])


@kernel
def _choose_rows(
    cell_of_row: Integers, wanted: Flags, start: int, stop: int, chosen: Integers
) -> int:
    count = 0
    for row in range(start, stop):
        chosen[np.uint64(count)] = row
        count += wanted[np.uint32(element(cell_of_row, row))]
    return count


@kernel
def _counting_sort(
    cell_of_row: Integers, chosen: Integers, offsets: Integers, numbers: Integers
) -> None:
    for row in chosen:
        offsets[cell_of_row[row] + 2] += 1
    for cell in range(2, len(offsets)):
        offsets[cell] += offsets[cell - 1]
    for row in chosen:
        numbers[offsets[cell_of_row[row] + 1]] = row
        offsets[cell_of_row[row] + 1] += 1
