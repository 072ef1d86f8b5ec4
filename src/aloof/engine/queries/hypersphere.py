"""Runs hypersphere search, with a ball twice as large for the queries that it could not answer.

The planner never chooses it, since the tree is faster on every table measured.
"""

import math
from collections.abc import Callable

import numpy as np

from aloof.engine.distance import Metric
from aloof.engine.distance.exact import Exact, distance_table
from aloof.engine.grid.grid import EDGE, Grid, sort_by_cell, tally
from aloof.engine.grid.nearest import CROWDED, TOO_SMALL, Ball, search_ball
from aloof.engine.grid.sweep import Lines, Sweep
from aloof.engine.indexed_rows import IndexedRows
from aloof.engine.queries.count_by_cells import unusable_algorithm, why_no_grid
from aloof.engine.search.neighbourhoods import Neighbourhoods, Queries
from aloof.messages import Message
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.threads import slices
from aloof.stats.sampling import sample_of

_STEP_CANDIDATES = 2**18
_STEP_DIFFERENCES = 2**32  # if the ball were to hold every row, as it does in a wide table


def search_hyperspheres(
    indexed: IndexedRows, queries: Queries, wanted: int, consume: Callable[[Neighbourhoods], None]
) -> None:
    """Hand `consume` every row out to each query's `wanted`-th at a positive distance."""
    exact, distinct_rows, workers = indexed.exact, indexed.distinct_rows, indexed.workers
    if obstacle := why_no_grid(exact, indexed.has_gaps(queries)):
        raise unusable_algorithm("hypersphere", obstacle)
    wanted = min(wanted, len(distinct_rows))
    side = _side(exact, distinct_rows, wanted)
    grid = Grid.around(distinct_rows, exact.weights, side)
    if not np.isfinite(grid.factors).all():
        raise unusable_algorithm("hypersphere", Message("rows-too-close", "the rows are too close"))
    # New rows are tallied too, since a sweep starts from an occupied cell.
    is_whole_table = queries.rows is distinct_rows
    together = distinct_rows if is_whole_table else np.concatenate([distinct_rows, queries.rows])
    cells, cell_of_row = tally(grid, together, workers)
    cell_of_query, lines = cell_of_row[-len(queries.rows) :], Lines.of(cells)
    by_cell = sort_by_cell(distinct_rows, cell_of_row, np.ones(len(cells.counts), bool), workers)
    in_cells = Exact.of(Metric.minkowski(distinct_rows.shape[1], exact.order))
    indexed.record_search("hypersphere", "it was asked for")

    def run_round(waiting: Integers, reach: int, capacity: int) -> Integers:
        ball = Ball(exact, in_cells, grid, side, cells.coordinates, by_cell, reach)

        def search(step: slice) -> Integers:
            numbers = waiting[step]
            rows, homes = queries.rows[numbers], cell_of_query[numbers]
            sweep = Sweep.along(lines)
            candidates, counts = search_ball(ball, sweep, rows, homes, wanted, capacity)
            if (counts >= 0).any():
                consume(indexed.decide(queries, numbers, candidates, counts, wanted, math.inf))
            return counts

        size = min(_STEP_CANDIDATES // capacity, max(_STEP_DIFFERENCES // distinct_rows.size, 16))
        steps = slices(len(waiting), max(size, 1))
        return np.concatenate(workers.map(search, steps, "Finding neighbours"))

    rounds = [(np.argsort(cell_of_query).astype(np.int32), 2, 2 * wanted + 32)]
    span = cells.coordinates.max() - cells.coordinates.min()
    while rounds:
        waiting, reach, capacity = rounds.pop()
        counts = run_round(waiting, reach, capacity)
        if (counts == TOO_SMALL).any():
            larger = 2 * reach if reach < span else 2 * EDGE
            rounds.append((waiting[counts == TOO_SMALL], larger, capacity))
        if (counts == CROWDED).any():
            rounds.append((waiting[counts == CROWDED], reach, 8 * capacity))


def _side(exact: Exact, distinct_rows: Floats, wanted: int) -> float:
    """About the distance from a typical row to its `wanted`-th neighbour, from a sample."""
    sample = sample_of(
        distinct_rows, max(len(distinct_rows) // wanted, min(len(distinct_rows), 256))
    )
    table = distance_table(exact, sample_of(distinct_rows, 15), sample)
    rank = max(wanted * len(sample) // len(distinct_rows), 1) - 1
    lengths = np.partition(np.where(table > 0, table, math.inf), rank, axis=1)[:, rank]
    lengths = np.sort(lengths[lengths < math.inf])
    return float(lengths[len(lengths) // 2]) if len(lengths) else 1.0
