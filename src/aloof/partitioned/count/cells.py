"""Knorr and Ng's FindAllOutsD: the count by cells, reading no page more than three times.

1. Count the rows of each cell, note which cells each page touches, and colour the cells.
2. Read the pages that hold a white or yellow row, keep those rows, and count among them.
3. Read the pages that hold a red or pink row near those, and count these too.

The cells and the kept rows stay in the caller's memory, so this serves one machine.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from aloof.engine.distance import Metric
from aloof.engine.distinct import find_rows
from aloof.engine.grid.colouring import colour_cells, grid_for, measure_layer_two
from aloof.engine.grid.grid import (
    CellRows,
    GridCells,
    merge_cells,
    sort_by_cell,
    tally,
    window_cells,
)
from aloof.engine.search.counter import CountQuestion
from aloof.partitioned.backends import Inbox, Outbox, Shuffle
from aloof.partitioned.backends.tasks import only
from aloof.partitioned.count.window import Window
from aloof.partitioned.pages import Pages
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.threads import Workers

# Shares of the budget. Tasks take under a third of theirs here, since they build no index.
_WINDOW_SHARE, _CELLS_SHARE, _KEPT_SHARE = 0.15, 0.35, 0.15
_PAIRS_FOR_A_ROW = 100  # Splitting a row by space takes about as long as measuring these.


class OutgrownError(Exception):
    """The plan would pass the budget. The message says what would."""


@dataclass
class _Layout:
    """Finds a row's cell: by its place in a window of the grid or, for a straggler, by search."""

    window: Window
    cell_of_place: Integers = field(init=False)  # At first, the rows at each place.
    cells: GridCells = field(init=False)

    def __post_init__(self) -> None:
        self.cell_of_place = np.zeros(self.window.size + 1, np.int32)

    def find(self, coordinates: Floats) -> Integers:
        return find_rows(self.cells.coordinates, coordinates, Workers(1))


class _Kept(NamedTuple):
    rows: Floats
    cells: Integers
    numbers: Integers


def count_by_cells(
    pages: Pages, metric: Metric, question: CountQuestion, sample: Floats, may_guess: bool
) -> tuple[Integers, Integers, dict[str, Any]]:
    """The ascending numbers of the rows that their cells do not clear, their counts, and details.

    With `may_guess`, it gives up as soon as the cells seem likely to outgrow the budget.
    """
    backend, workers = pages.backend, question.workers
    budget = backend.task_bytes * backend.slots
    grid, reach = grid_for(question.exact, question.radius, sample)
    window = Window.around(sample, metric, grid, min(_WINDOW_SHARE * budget / 4, 4 * len(pages)))
    layout, touched = _Layout(window), backend.shuffle()
    most_cells = int(_CELLS_SHARE * budget // (80 + 16 * pages.width))
    _tally_pages(pages, layout, touched, most_cells, may_guess, workers)
    colouring = colour_cells(layout.cells, reach, question.enough, workers)

    is_undecided = colouring.is_undecided
    if may_guess and colouring.pairs > _PAIRS_FOR_A_ROW * len(pages):
        raise OutgrownError("the cells leave too many pairs to measure")
    most_kept = int(_KEPT_SHARE * budget // (32 + 16 * pages.width)) + 1
    if (undecided := int(layout.cells.counts[is_undecided].sum())) > most_kept:
        raise OutgrownError(f"{undecided:,} undecided rows outgrow the budget")
    numbers, counts = np.empty(0, np.int64), np.empty(0, np.int64)
    if undecided:
        (kept,) = _rows_in(pages, layout, touched, is_undecided, undecided + 1)
        queries = sort_by_cell(kept.rows, kept.cells, is_undecided, workers)
        found = np.repeat(colouring.sure_counts, np.diff(queries.offsets))

        def count_among(others: CellRows) -> None:
            exact, radius = question.exact, question.radius
            measure_layer_two(colouring, exact, radius, queries, others, found, workers)

        count_among(queries)
        is_near = colouring.is_needed & ~is_undecided & (found.min() < question.enough)
        for near in _rows_in(pages, layout, touched, is_near, most_kept):
            count_among(sort_by_cell(near.rows, near.cells, is_near, workers))
        numbers, counts = kept.numbers, np.empty_like(found)
        counts[queries.numbers] = np.minimum(found, question.enough)
    return numbers, counts, {"cells": colouring.totals()}


def _tally_pages(
    pages: Pages,
    layout: _Layout,
    touched: Shuffle,
    most_cells: int,
    may_guess: bool,
    workers: Workers,
) -> None:
    """The first pass, which fills in the layout."""
    counts, partitions, inside = layout.cell_of_place, pages.partitions, 0
    outside = [GridCells(np.empty((0, pages.width)), np.empty(0, np.int64))]
    tallies = pages.backend.stream(
        "Counting cells", _tally, partitions, pages.shuffle, touched.out, layout.window
    )
    for done, (places, rows, stragglers) in enumerate(tallies, start=1):
        before = counts[places]
        counts[places] = before + rows
        inside += len(places) - int(np.count_nonzero(before))
        outside += stragglers
        waiting = sum(len(cells.counts) for cells in outside[1:])
        if waiting > len(outside[0].counts) or (waiting and done == len(partitions)):
            outside = [merge_cells(outside, workers)[0]]
        # Smooth data fills new cells at least this fast.
        growth = math.cbrt(len(partitions) / done) if may_guess else 1
        if (inside + len(outside[0].counts)) * growth > most_cells:
            raise OutgrownError("the table of cells outgrows the budget")
    places = np.flatnonzero(counts)
    if (window := layout.window).size:
        outside.insert(0, window_cells(window.corner, window.shape, places, counts))
    layout.cells, numbers = merge_cells(outside, workers)
    counts[places] = numbers[: len(places)]


def _tally(
    partition: int, page: Inbox, keep: Outbox, window: Window
) -> tuple[Integers, Integers, list[GridCells]]:
    rows, places = window.read(page)
    stragglers = rows[places == window.size]
    outside = [tally(window.grid, stragglers, Workers(1))[0]] if len(stragglers) else []
    places, counts = window.occupied(places)
    keep(partition, places, outside[0].coordinates if outside else stragglers)
    return places, counts, outside


def _rows_in(
    pages: Pages, layout: _Layout, touched: Shuffle, wanted: Flags, most: int
) -> Iterator[_Kept]:
    """One pass for the rows of the `wanted` cells, which come about `most` at a time."""
    at_place = wanted[layout.cell_of_place]
    at_place[-1] = True
    waiting: list[_Kept] = []
    partitions, starts = pages.partitions if wanted.any() else [], pages.starts
    for kept in pages.backend.stream(
        "Measuring rows",
        _choose,
        partitions,
        pages.shuffle,
        touched,
        layout,
        wanted,
        at_place,
        starts,
    ):
        waiting += [kept] if kept and len(kept.rows) else []
        if sum(len(part.rows) for part in waiting) >= most:
            yield _Kept(*map(np.concatenate, zip(*waiting, strict=True)))
            waiting = []
    if waiting:
        yield _Kept(*map(np.concatenate, zip(*waiting, strict=True)))


def _choose(
    partition: int,
    page: Inbox,
    touched: Inbox,
    layout: _Layout,
    wanted: Flags,
    at_place: Flags,
    starts: Integers,
) -> _Kept | None:
    occupied, outside = only(touched)
    if not (at_place[occupied].any() or wanted[layout.find(outside)].any()):
        return None
    rows, places = layout.window.read(page)
    chosen = np.flatnonzero(at_place.take(places))
    rows, places = rows[chosen], places[chosen]
    cells, is_outside = layout.cell_of_place[places], places == layout.window.size
    cells[is_outside] = layout.find(layout.window.grid.coordinates(rows[is_outside]))
    is_wanted = wanted[cells]
    return _Kept(rows[is_wanted], cells[is_wanted], starts[partition] + chosen[is_wanted])
