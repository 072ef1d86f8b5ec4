"""Sets aside the rows that cannot matter to `db`, where a table of all cells would be too large.

A window needs a byte or so for each cell. Its counts clear the red and pink cells as FindAllOutsD
does, and most of those are far from any undecided row. Only the rest need to be split by space.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aloof.engine.distance import Metric
from aloof.engine.grid.colouring import grid_for
from aloof.engine.grid.grid import EDGE
from aloof.engine.search.counter import CountQuestion
from aloof.partitioned.backends import Each, Inbox, Outbox, Shuffle
from aloof.partitioned.backends.tasks import only
from aloof.partitioned.count.window import Window
from aloof.partitioned.pages import Pages, read_page, send_sparse_page
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import kernel

_WINDOW_SHARE = 0.18  # of the budget, for each of three arrays
_NEAR, _UNDECIDED = 1, 2


@dataclass(frozen=True, eq=False)
class Prefiltered:
    whole: Pages
    kept: Pages  # the undecided rows, and all that may be within the radius of one
    undecided: Shuffle  # for each page: where those are in it, and where among its kept rows

    def spread(self, scores: Pages) -> Pages:
        """Scores for the whole table from those of the kept rows. A cleared row's is 0."""
        whole, shuffle = self.whole, self.whole.backend.shuffle()
        whole.backend.run(
            "Merging",
            _spread,
            whole.partitions,
            scores.shuffle,
            self.undecided,
            shuffle.out,
            Each(whole.sizes),
        )
        return whole.beside(shuffle)


def prefilter(
    pages: Pages, metric: Metric, question: CountQuestion, sample: Floats
) -> Prefiltered | None:
    """Two passes. None, and no pass, if the cells are too many or too thin to clear much."""
    backend, enough = pages.backend, question.enough
    grid, reach = grid_for(question.exact, question.radius, sample)
    room = _WINDOW_SHARE * backend.task_bytes * (backend.slots if backend.is_local else 1)
    window = Window.around(
        sample, metric, grid, min(room / _count_type(enough).itemsize, len(pages) / 2)
    )
    has_outer_cells = max(-window.corner.min(), (window.corner + window.shape).max()) >= EDGE
    if not window.size or has_outer_cells or not _clears_most(window, sample, len(pages), enough):
        return None
    counts = pages.total(
        "Counting cells", _places_of, partial(_add_rows, window.size, enough), window
    )
    verdicts = _verdicts(counts[:-1].reshape(window.shape.astype(np.int64)), enough, reach)

    undecided = backend.shuffle()
    given = (
        Each(range(len(pages.sizes))),
        undecided.out,
        window,
        backend.share(np.asarray, verdicts),
    )
    return Prefiltered(pages, pages.remade("Sieving rows", _keep, *given), undecided)


def _clears_most(window: Window, sample: Floats, rows: int, enough: int) -> bool:
    """Whether the cells within the sample's quartiles, were they filled evenly, would be pink."""
    low, high = np.quantile(window.grid.coordinates(sample), [0.25, 0.75], axis=0)
    return bool(rows * np.minimum(1.5 / (high - low + 1), 1).prod() >= 2 * enough)


def _places_of(rows: Floats, window: Window) -> Integers:
    return window.places_of(rows)[1]


def _add_rows(size: int, enough: int, total: NDArray[Any] | None, more: NDArray[Any]) -> Any:
    """Add the signed places of rows, or the unsigned counts of each place, up to `enough`."""
    total = np.zeros(size + 1, _count_type(enough)) if total is None else total
    if more.dtype.kind == "u":
        return np.minimum(np.add(total, more, out=total), enough, out=total)
    _count_up_to(more, enough, total)
    return total


def _count_type(enough: int) -> np.dtype:
    return np.min_scalar_type(3 * enough)  # A cell is added to the two beside it.


@kernel
def _count_up_to(places: Integers, enough: int, counts: NDArray[Any]) -> None:
    for place in places:
        counts[np.uint32(place)] += counts[np.uint32(place)] < enough


def _verdicts(counts: NDArray[Any], enough: int, reach: int) -> NDArray[np.uint8]:
    """For each place, and last for the stragglers: 0, `_NEAR` or `_UNDECIDED`. Uses up `counts`."""
    is_undecided = counts > 0
    for axis in range(counts.ndim):
        _add_adjacent(counts, axis, np.add)
        np.minimum(counts, enough, out=counts)
    is_undecided &= counts < enough
    verdicts = np.full(counts.size + 1, _UNDECIDED, np.uint8)
    is_near = verdicts[:-1].reshape(counts.shape)
    is_near[...] = is_undecided
    for axis in range(counts.ndim):
        np.moveaxis(is_near, axis, 0)[[0, -1]] = _NEAR  # Stragglers may lie just beyond a face.
    for axis in range(counts.ndim):
        for _ in range(reach):
            _add_adjacent(is_near, axis, np.bitwise_or)
    is_near += is_undecided
    return verdicts


def _add_adjacent(values: NDArray[Any], axis: int, add: np.ufunc) -> None:
    """Combine each cell with the one before it and the one after it."""
    before, values = np.moveaxis(values.copy(), axis, 0), np.moveaxis(values, axis, 0)
    add(values[1:], before[:-1], out=values[1:])
    add(values[:-1], before[1:], out=values[:-1])


def _keep(
    rows: Floats, partition: int, note: Outbox, window: Window, verdicts: NDArray[Any]
) -> Floats:
    found = verdicts.take(window.places_of(rows)[1])
    kept = np.flatnonzero(found != 0)
    undecided = np.flatnonzero(found[kept] == _UNDECIDED)
    note(partition, kept[undecided], undecided)
    return rows.take(kept, axis=0)


def _spread(partition: int, scores: Inbox, undecided: Inbox, send: Outbox, size: int) -> None:
    in_page, in_kept = only(undecided)
    values = read_page(scores)[in_kept, 0] if len(in_page) else np.empty(0)
    send_sparse_page(send, partition, size, in_page, values)
