"""Knorr and Ng's FindAllOutsM: decide whole cells by their counts, and measure only what is left.

Cells are so small that any two rows in the same or adjacent cells (*layer 1*) are within the
radius. Beyond `reach` cells none are. The cells between are *layer 2*.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from aloof.engine.distance.exact import Exact, distance
from aloof.engine.grid.grid import CellRows, Grid, GridCells
from aloof.engine.grid.sweep import Lines, Sweep, runs_around
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.threads import Workers, slices

_STEP_PAIRS = 2**26  # few enough for Ctrl-C
_NO_MARKS = np.empty(0, bool)


class Colour(IntEnum):
    RED = 0  # has enough rows itself
    PINK = 1  # has enough with layer 1
    YELLOW = 2  # has too few even with layer 2
    WHITE = 3  # its rows must be measured to tell


def grid_for(exact: Exact, radius: float, sample: Floats) -> tuple[Grid, int]:
    """The grid for a Minkowski distance, and its reach. Any rows of the table do as `sample`."""
    diagonal = max(exact.columns_used, 1) ** (1 / exact.order)
    # Both margins outweigh the rounding of a row's coordinates and of the deciding distance.
    cells_in_radius = 2 * diagonal / (1 - 1e-6)
    reach = math.floor(cells_in_radius * (1 + 1e-7)) + 1
    return Grid.around(sample, exact.weights, radius / cells_in_radius), reach


@dataclass(frozen=True)
class Colouring:
    cells: GridCells
    lines: Lines
    reach: int
    enough: int
    colours: Integers  # a Colour for each cell
    sure_counts: Integers  # rows known to be within the radius of every row of the cell
    is_needed: Flags  # undecided, or in the layers of a cell that is
    pairs: float  # roughly how many distances it takes to measure the undecided rows

    @property
    def is_undecided(self) -> Flags:
        """White or yellow. Yellow rows are outliers, but their scores need their counts."""
        return self.colours >= Colour.YELLOW

    def totals(self) -> dict[str, int]:
        """The number of cells of each colour."""
        counts = np.bincount(self.colours, minlength=len(Colour))
        return {colour.name.lower(): int(counts[colour]) for colour in Colour}


def colour_cells(cells: GridCells, reach: int, enough: int, workers: Workers) -> Colouring:
    """A row is decided once `enough` rows, itself included, are known to be within the radius."""
    lines, is_outer = Lines.of(cells), cells.is_outer
    is_needed = np.zeros(len(is_outer), bool)
    inner_counts = np.where(is_outer, 0, cells.counts)
    sure_counts = inner_counts.copy()
    thin = np.flatnonzero((inner_counts < enough) & ~is_outer)
    sure_counts[thin] = rows_in_cubes(lines, inner_counts, thin, 1, workers)
    undecided = np.flatnonzero(sure_counts < enough)
    most = rows_in_cubes(lines, cells.counts, undecided, reach, workers, is_needed)
    colours = np.where(inner_counts < enough, np.int8(Colour.PINK), np.int8(Colour.RED))
    colours[undecided] = np.where(most < enough, Colour.YELLOW, Colour.WHITE)
    # Many rows of layer 2 are beyond the radius, so a row meets more of them than it lacks.
    sure, met_for_each = sure_counts[undecided], 1.5 ** min(lines.heads.shape[1] + 1, 50)
    met = np.minimum(
        most - sure, np.where(is_outer[undecided], np.inf, met_for_each) * (enough - sure)
    )
    pairs = float((met * cells.counts[undecided]).sum())
    return Colouring(cells, lines, reach, enough, colours, sure_counts, is_needed, pairs)


def rows_in_cubes(
    lines: Lines,
    counts: Integers,
    chosen: Integers,
    reach: int,
    workers: Workers,
    marks: Flags = _NO_MARKS,
) -> Integers:
    """Sum the counts within `reach` of each chosen cell, and set the `marks` of those cells."""
    running, sums = np.zeros(len(counts) + 1, np.int64), np.empty(len(chosen), np.int64)
    np.cumsum(counts, out=running[1:])

    def add(part: slice) -> None:
        _sum_around(Sweep.along(lines), chosen[part], reach, running, marks, sums[part])

    workers.map(add, _steps(len(chosen), lines.heads.size + 1, workers), "Colouring cells")
    return sums


def _steps(cells: int, cost_of_each: int, workers: Workers) -> list[slice]:
    """`cost_of_each` is a bound, which a cell seldom comes near."""
    even = max(cells // (4 * workers.count), 2**17 // cost_of_each, 256)
    return slices(cells, max(min(even, _STEP_PAIRS // cost_of_each), 16))


class _Question(NamedTuple):
    exact: Exact
    radius: float
    reach: int
    enough: int
    is_outer: Flags


def measure_layer_two(
    colouring: Colouring,
    exact: Exact,
    radius: float,
    queries: CellRows,
    others: CellRows,
    counts: Integers,
    workers: Workers,
) -> None:
    """Add to the count of each query the `others` in its layer 2 that are within the radius.

    `counts` follows the positions of `queries`, and starts from the `sure_counts` of their cells.
    A count stops at `enough`. The `others` may come all at once, or in several calls.
    """
    question = _Question(exact, radius, colouring.reach, colouring.enough, colouring.cells.is_outer)
    chosen = np.flatnonzero(colouring.is_undecided & (np.diff(queries.offsets) > 0))

    def measure(part: slice) -> None:
        stretches = np.empty((2 * len(colouring.lines.heads) + 4, 2), np.int64)
        sweep = Sweep.along(colouring.lines)
        _measure(question, sweep, chosen[part], queries, others, stretches, counts)

    cost = max(colouring.enough**2 // 8, len(colouring.lines.heads))
    workers.map(measure, _steps(len(chosen), cost, workers), "Measuring rows")


@kernel
def _sum_around(
    sweep: Sweep, chosen: Integers, reach: int, running: Integers, marks: Flags, sums: Integers
) -> None:
    for position in range(len(chosen)):
        total = 0
        for run in range(runs_around(sweep, chosen[position], reach)):
            start, stop = np.uint64(sweep.starts[run]), np.uint64(sweep.stops[run])
            total += running[stop] - running[start]
            if len(marks):
                for cell in range(start, stop):
                    marks[cell] = True
        sums[position] = total


@kernel
def _measure(
    question: _Question,
    sweep: Sweep,
    chosen: Integers,
    queries: CellRows,
    others: CellRows,
    stretches: Integers,
    counts: Integers,
) -> None:
    for cell in chosen:
        found = _layer_two(question, sweep, cell, others.offsets, stretches)
        for query in range(queries.offsets[cell], queries.offsets[cell + 1]):
            count = counts[query]
            for stretch in range(found):
                for row in range(stretches[stretch, 0], stretches[stretch, 1]):
                    if count >= question.enough:
                        break
                    length = distance(question.exact, queries.rows, query, others.rows, row)
                    count += length <= question.radius
            counts[query] = count


@inline
def _layer_two(
    question: _Question, sweep: Sweep, cell: int, offsets: Integers, stretches: Integers
) -> int:
    """List, as stretches of positions, the rows around a cell that its sure count leaves out."""
    lines, found = sweep.lines, 0
    own = lines.line_of_cell[cell]
    for run in range(runs_around(sweep, cell, question.reach)):
        start, stop = sweep.starts[run], sweep.stops[run]
        is_adjacent = start < stop and not question.is_outer[cell]
        for column in range(lines.heads.shape[1] if is_adjacent else 0):
            is_adjacent &= abs(lines.heads[sweep.near[run], column] - lines.heads[own, column]) <= 1
        # The cells of layer 1 are consecutive, since outer cells are a line's ends or all of it.
        first_sure = after_sure = stop
        for other in range(start, stop if is_adjacent else start):
            if abs(lines.steps[other] - lines.steps[cell]) <= 1 and not question.is_outer[other]:
                first_sure, after_sure = min(first_sure, other), other + 1
        for low, high in ((start, first_sure), (after_sure, stop)):
            stretches[found, 0], stretches[found, 1] = offsets[low], offsets[high]
            found += offsets[low] < offsets[high]
    return found
