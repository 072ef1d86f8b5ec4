"""The count by cells, for a table in memory. It works on the raw rows."""

import math
from dataclasses import dataclass

import numpy as np

from aloof.engine.distance import Metric
from aloof.engine.distance.exact import Exact
from aloof.engine.grid.colouring import Colouring, colour_cells, grid_for, measure_layer_two
from aloof.engine.grid.grid import Grid, GridCells, sort_by_cell, tally
from aloof.engine.grid.sweep import Lines, sweep_cost
from aloof.engine.indexed_rows import IndexedRows
from aloof.engine.queries.count import count_within
from aloof.engine.search.counter import CountQuestion
from aloof.engine.search.neighbourhoods import Queries
from aloof.engine.settings import SearchSettings
from aloof.errors import AloofError
from aloof.messages import Message
from aloof.runtime.arrays import Floats, Integers

_MOST_COMPARISONS = 5e10
# A tree takes as long as measuring this many pairs, and so many more for each of its rows.
_PAIRS_FOR_A_TREE, _PAIRS_FOR_A_TREE_ROW = 1e6, 100


@dataclass(frozen=True)
class CellMap:
    """A table on the grid. Cell `c` begins at `grid.origin + coordinates[c] / grid.factors`."""

    grid: Grid
    colouring: Colouring
    cell_of_row: Integers

    @classmethod
    def of(cls, question: CountQuestion, rows: Floats) -> "CellMap":
        grid, reach = grid_for(question.exact, question.radius, rows)
        cells, cell_of_row = tally(grid, rows, question.workers)
        if len(cells.counts) ** 2 * rows.shape[1] > _MOST_COMPARISONS:
            _require_a_quick_sweep(cells, reach, question.enough)
        return cls(grid, colour_cells(cells, reach, question.enough, question.workers), cell_of_row)

    def count(self, question: CountQuestion, rows: Floats, metric: Metric) -> Integers:
        """The rows within the radius of each row, counting no further than `enough`."""
        colouring, workers, enough = self.colouring, question.workers, question.enough
        nearby = sort_by_cell(rows, self.cell_of_row, colouring.is_needed, workers)
        sizes = np.diff(nearby.offsets)
        found = np.repeat(colouring.sure_counts, sizes)
        if colouring.pairs <= _PAIRS_FOR_A_TREE + _PAIRS_FOR_A_TREE_ROW * len(found):
            exact, radius = question.exact, question.radius
            measure_layer_two(colouring, exact, radius, nearby, nearby, found, workers)
        else:
            # With a large count, layer 2 holds many rows, which a tree takes whole nodes of.
            small = IndexedRows(nearby.rows, metric, SearchSettings(threads=workers.count))
            undecided = np.flatnonzero(np.repeat(colouring.is_undecided, sizes))
            is_asked = np.zeros(len(small.distinct_rows), bool)
            is_asked[small.inverse[undecided]] = True
            own = np.flatnonzero(is_asked).astype(np.int32)
            measured = count_within(small, Queries(small.distinct_rows[own], own), question)
            found[undecided] = measured[np.cumsum(is_asked)[small.inverse[undecided]] - 1]
        counts = np.full(len(rows), enough, np.int32)
        counts[nearby.numbers] = np.minimum(found, enough)
        return counts


def _require_a_quick_sweep(cells: GridCells, reach: int, enough: int) -> None:
    thin_share = np.count_nonzero(cells.counts < enough) / len(cells.counts)
    if thin_share * sweep_cost(Lines.of(cells), reach) > _MOST_COMPARISONS:
        raise unusable_algorithm(
            "cell",
            Message(
                "too-many-cells",
                "in {columns} columns the rows fall into {cells:,} cells, each near so many "
                "others that colouring them would take minutes",
                columns=cells.coordinates.shape[1],
                cells=len(cells.counts),
            ),
        )


def unusable_algorithm(name: str, obstacle: Message) -> AloofError:
    return AloofError(
        "unusable-algorithm",
        "The algorithm {name} cannot be used: {obstacle}. Leave `algorithm` out.",
        name=name,
        obstacle=obstacle,
    )


def why_no_grid(exact: Exact, has_gaps: bool) -> Message | None:
    """What keeps a grid from serving this distance, if anything does."""
    if exact.is_gower or exact.is_cosine or exact.sphere_radius or not exact.is_plain:
        return Message(
            "grid-distance",
            "a grid serves Minkowski distances between numbers, and this is {name} distance",
            name="cosine" if exact.is_cosine else "haversine" if exact.sphere_radius else "Gower",
        )
    if has_gaps:
        return Message("grid-gap", "a row with an empty cell has no place on a grid")
    return None


def why_no_cells(exact: Exact, rows: Floats, radius: float) -> Message | None:
    """What keeps cells from counting these rows at all, if anything does."""
    if obstacle := why_no_grid(exact, math.isnan(rows.min())):
        return obstacle
    factors = grid_for(exact, max(radius, 1e-290), rows[:1])[0].factors[exact.weights != 0]
    if not (1e-290 < radius < 1e290 and ((factors > 1e-290) & (factors < 1e290)).all()):
        return Message(
            "grid-radius", "the radius is too small or too large to be divided into cells"
        )
    return None
