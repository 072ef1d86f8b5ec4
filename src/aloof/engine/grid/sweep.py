"""Finds the occupied cells around a cell, without ever listing the empty ones.

Cells that differ only in the last column form a *line*, and are consecutive in a `GridCells`. So
the cells in a cube are one run from each nearby line. The lines are searched for once, and their
runs then slide along as a sweep moves from cell to cell.
"""

from typing import NamedTuple

import numpy as np

from aloof.engine.grid.grid import GridCells
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import element
from aloof.stats.sampling import sample_of


class Lines(NamedTuple):
    heads: Floats  # line, column: the coordinates that a line's cells share
    bounds: Integers  # line `i` has the cells `bounds[i]` to `bounds[i + 1]`
    line_of_cell: Integers
    steps: Floats  # the last coordinate of each cell

    @classmethod
    def of(cls, cells: GridCells) -> "Lines":
        heads = cells.coordinates[:, :-1]
        is_first = np.ones(len(heads) + 1, bool)
        is_first[1:-1] = (heads[1:] != heads[:-1]) @ np.ones(heads.shape[1], bool)
        bounds = np.flatnonzero(is_first)
        steps = cells.coordinates[:, -1].copy()
        return cls(heads[bounds[:-1]].copy(), bounds, np.cumsum(is_first[:-1]) - 1, steps)


class Sweep(NamedTuple):
    """One thread's place. Run `i` is the cells `starts[i]` to `stops[i]`, of line `near[i]`."""

    lines: Lines
    near: Integers
    starts: Integers
    stops: Integers
    place: Integers  # the last cell, its reach and its runs; then all lines looked at so far
    corner: Floats  # room for the coordinates that a search skips to

    @classmethod
    def along(cls, lines: Lines) -> "Sweep":
        near, starts, stops = np.empty((3, len(lines.heads)), np.int64)
        return cls(
            lines, near, starts, stops, np.array([0, -1, 0, 0]), np.empty(lines.heads.shape[1])
        )


def sweep_cost(lines: Lines, reach: int) -> float:
    """Roughly how many coordinates a sweep over all cells would compare, from a few of them."""
    sweep, probed = Sweep.along(lines), sample_of(lines.bounds[:-1], 8)
    runs = sum(runs_around(sweep, cell, reach) for cell in probed.tolist())
    searching = int(sweep.place[3]) * lines.heads.size
    return (searching + runs * len(lines.steps)) / len(probed)


@kernel
def runs_around(sweep: Sweep, cell: int, reach: int) -> int:
    """Set the runs to the cells at most `reach` from `cell` in every column, and count the runs.

    Some may be empty. This is quickest if cells are visited in order and with the same reach.
    """
    lines, last = sweep.lines, sweep.place[0]
    line = lines.line_of_cell[cell]
    if reach != sweep.place[1] or cell < last or line != lines.line_of_cell[last]:
        sweep.place[2] = _find_lines(sweep, line, reach)
    sweep.place[0], sweep.place[1] = cell, reach
    step = lines.steps[cell]
    for run in range(sweep.place[2]):
        end = element(lines.bounds, sweep.near[run] + 1)
        sweep.starts[run] = start = advance(lines.steps, sweep.starts[run], end, step - reach)
        stop = max(start, sweep.stops[run])
        sweep.stops[run] = advance(lines.steps, stop, end, step + reach + 1)
    return sweep.place[2]


@inline
def advance(steps: Floats, start: int, end: int, wanted: float) -> int:
    """The first cell from `start` on whose step is at least `wanted`, or `end`."""
    while start < end and element(steps, start) < wanted:
        # Steps are distinct whole numbers, so the answer is no farther than their difference.
        high = min(start + int(wanted - element(steps, start)), end)
        if element(steps, high - 1) < wanted:
            return high
        start += 1
        while start < high:
            middle = (start + high) >> 1
            is_before = element(steps, middle) < wanted
            start, high = (middle + 1, high) if is_before else (start, middle)
    return start


@inline
def _find_lines(sweep: Sweep, own: int, reach: int) -> int:
    """Walk the lines in order, and skip each stretch that leaves the cube in some column."""
    heads, columns = sweep.lines.heads, sweep.lines.heads.shape[1]
    line = count = 0
    while line < len(heads):
        sweep.place[3] += 1
        column = 0
        while column < columns and abs(heads[line, column] - heads[own, column]) <= reach:
            sweep.corner[column] = heads[line, column]
            column += 1
        if column == columns:
            sweep.near[count] = line
            sweep.starts[count] = sweep.stops[count] = sweep.lines.bounds[line]
            count, line = count + 1, line + 1
            continue
        if heads[line, column] < heads[own, column]:
            sweep.corner[column] = heads[own, column] - reach
        else:
            sweep.corner[column] = np.inf
        line = _skip(heads, line, sweep.corner, column + 1)
    return count


@inline
def _skip(heads: Floats, line: int, corner: Floats, columns: int) -> int:
    """The first later line that is not before `corner` in its leading `columns`."""
    stride, end = 1, len(heads)
    while line + 1 < end:
        probe = min(line + stride, (line + end) >> 1)
        column = 0
        while column + 1 < columns and element(heads, (probe, column)) == corner[column]:
            column += 1
        if element(heads, (probe, column)) < corner[column]:
            line, stride = probe, 2 * stride
        else:
            end = probe
    return end
