"""Chooses how to count the rows within a radius of every row of a table, and does it.

Cells and the nested loop work on the raw rows. Each is taken if it promises to finish in about the
time that merging copies and building a tree would take. The promises come from samples and counts,
never from a clock, so the same table always gets the same plan.
"""

import math
from typing import Any

import numpy as np

from aloof.engine.distance.exact import distance_table
from aloof.engine.grid.colouring import colour_cells, grid_for, rows_in_cubes
from aloof.engine.grid.grid import Grid, GridCells, tally
from aloof.engine.grid.sweep import Lines
from aloof.engine.indexed_rows import IndexedRows
from aloof.engine.queries.count import count_within
from aloof.engine.queries.count_by_cells import CellMap, unusable_algorithm, why_no_cells
from aloof.engine.queries.nested_loop import NestedLoop, blocks_for
from aloof.engine.queries.scan import scan, scanned_share
from aloof.engine.search.counter import TASK, CountQuestion
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.threads import Workers
from aloof.stats.sampling import sample_of

_ASKED = "it was asked for"
# For 1 to 4 columns, how many others a typical row must share its cell with for cells to be tried.
# With more columns, layer 1 is too small a part of the ball to decide much.
_LEAST_CELL_MATES = (0.5, 2, 6, 12)
_SCATTER = np.sqrt([1, 2, 3, 5])  # No two cells have the same sum with these weights.
_MANY_DIMENSIONS = 12
_PROBE_NANOSECONDS = 1e6
_FEW_ROWS = 1000  # Up to here, weighing the plans would take longer than any of them.
_FEW_VALUES = 50_000  # Up to here, a probe costs about as much as a wrong choice.


def count_rows(indexed: IndexedRows, question: CountQuestion, buffer: float | None) -> Integers:
    """One count for each row, in the table's order. The plan goes into `indexed.details`."""
    rows, algorithm = indexed.place(indexed.rows), indexed.settings.algorithm
    details = indexed.details
    details.clear()  # An earlier search may have served to find the radius.

    def by_cells(cell_map: CellMap, reason: str) -> Integers:
        details.update(algorithm="cell", reason=reason, cells=cell_map.colouring.totals())
        return cell_map.count(question, rows, indexed.metric)

    if algorithm == "cell":
        if obstacle := why_no_cells(question.exact, rows, question.radius):
            raise unusable_algorithm("cell", obstacle)
        return by_cells(CellMap.of(question, rows), _ASKED)
    if algorithm == "nested-loop" or (algorithm == "auto" and buffer is not None):
        reason = "a buffer was given" if algorithm == "auto" else _ASKED
        return _by_nested_loop(question, rows, buffer, reason, details)
    if algorithm == "auto" and len(rows) > _FEW_ROWS:
        costs = _Costs(question, rows)
        if cell_map := _promising_cells(question, rows, costs):
            reason = f"the rows are concentrated in {len(cell_map.colouring.colours):,} cells"
            return by_cells(cell_map, reason)
        if merit := _why_nested_loop(question, rows, costs, indexed.settings.device == "cuda"):
            return _by_nested_loop(question, rows, None, merit, details)
    return count_within(indexed, indexed.own_queries, question)[indexed.inverse]


def _by_nested_loop(
    question: CountQuestion,
    rows: Floats,
    buffer: float | None,
    reason: str,
    details: dict[str, Any],
) -> Integers:
    details.update(algorithm="nested-loop", reason=reason)
    counts = np.zeros(len(rows), np.int32)
    if buffer is None:  # The whole table is one block.
        details.update(blocks=1, block_reads=1, passes=1.0)
        return np.minimum(scan(question, rows, rows, counts, TASK), question.enough)
    loop = NestedLoop(question, blocks_for(len(rows), buffer), rows.__getitem__)
    for block, found in loop.rounds():
        counts[block] = found
    details.update(loop.details())
    return counts


class _Costs:
    """Rough nanoseconds, as measured on two cores. Only their ratios matter."""

    def __init__(self, question: CountQuestion, rows: Floats) -> None:
        self._rows, self._columns = rows.shape
        self._enough, exact = question.enough, question.exact
        slowness = (1 if exact.order in (1, 2, math.inf) else 8) * (1 if exact.is_plain else 2.5)
        self._pair = 0.05 + 0.007 * self._columns * slowness
        rows_met = 300 * min(1 + self._columns / 12, 4)
        per_row = 70 + 14 * self._columns + rows_met * self._pair + 2 * math.sqrt(question.enough)
        self.tree = 200_000 + self._rows * per_row

    def nested_loop(self, share: float) -> float:
        """If it compares this share of all pairs."""
        return 250_000 + self._rows * (60 + 5 * self._columns + share * self._rows * self._pair)

    def colouring(self, cells: GridCells, reach: int) -> float:
        thin, heads = np.flatnonzero(cells.counts < self._enough), self._columns - 1
        layer_one = len(thin) * (20 + 4 * 3**heads)
        if not 0 < layer_one < self.tree:
            return layer_one
        lines = Lines.of(cells)
        near = rows_in_cubes(lines, cells.counts, sample_of(thin, 48), 1, Workers(1))
        undecided = len(thin) * np.count_nonzero(near < self._enough) / len(near)
        return layer_one + undecided * (150 + 25 * min((2 * reach + 1) ** heads, len(lines.heads)))


def _promising_cells(question: CountQuestion, rows: Floats, costs: _Costs) -> CellMap | None:
    columns = rows.shape[1]
    if columns > len(_LEAST_CELL_MATES) or why_no_cells(question.exact, rows, question.radius):
        return None
    grid, reach = grid_for(question.exact, question.radius, rows)
    if _cell_mates(grid, rows) < _LEAST_CELL_MATES[columns - 1]:
        return None
    cells, cell_of_row = tally(grid, rows, question.workers)
    is_within_edge = cells.counts[cells.is_outer].sum() <= len(rows) // 10
    if not is_within_edge or costs.colouring(cells, reach) > 0.7 * costs.tree:
        return None
    return CellMap(grid, colour_cells(cells, reach, question.enough, question.workers), cell_of_row)


def _cell_mates(grid: Grid, rows: Floats) -> float:
    """How many others share a row's cell, on average, from the pairs that do in a sample."""
    sample = sample_of(rows, 4 * math.isqrt(len(rows)))
    keys = np.sort(grid.coordinates(sample) @ _SCATTER[: rows.shape[1]])
    earlier_mates = np.arange(len(keys)) - keys.searchsorted(keys)
    return 2 * int(earlier_mates.sum()) * len(rows) / len(sample) ** 2


def _why_nested_loop(
    question: CountQuestion, rows: Floats, costs: _Costs, has_gpu: bool
) -> str | None:
    if rows.shape[1] <= len(_LEAST_CELL_MATES) or rows.size <= _FEW_VALUES:
        return None
    if not has_gpu and min(rows.shape) >= _MANY_DIMENSIONS and _defeats_a_tree(question, rows):
        return "all rows are about equally far apart, so a tree could rule out few of them"
    at_best = costs.nested_loop(4 * question.enough / len(rows))
    if at_best + _PROBE_NANOSECONDS <= costs.tree:
        share = scanned_share(question, rows)
        if costs.nested_loop(share) <= costs.tree:
            return f"in a probe, a row had enough neighbours after {share:.2%} of the rows"
    return None


def _defeats_a_tree(question: CountQuestion, rows: Floats) -> bool:
    """Whether many columns vary independently, and the radius is most of a typical distance."""
    sample = sample_of(rows, 32)
    distances = distance_table(question.exact, sample[::2].copy(), sample[1::2].copy())
    low, typical, high = np.sort(distances, axis=None)[
        np.array([1, 3, 5]) * distances.size // 6
    ].tolist()
    # In d normal columns, the middle two thirds of the distances span sqrt(2 / d) of the median.
    is_even = high - low < typical * math.sqrt(2 / _MANY_DIMENSIONS)
    return is_even and 0.55 * typical < question.radius
