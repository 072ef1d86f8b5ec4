"""Quick looks at a table, which decide what kind of projected rows it needs."""

import math
from functools import reduce

import numpy as np

from aloof.engine.distance.exact import Exact, distance_table
from aloof.runtime.arrays import Floats
from aloof.runtime.jit import kernel
from aloof.runtime.threads import Workers
from aloof.stats.sampling import sample_positions

SHARED_VALUES = 2**19  # A glance at each of fewer is not worth another thread.

_PAIRS, _PLACES_APART = 12, 12
_BLUR = 1e-6  # of a typical distance: about ten steps of a float32


def is_blurred(exact: Exact, distinct_rows: Floats) -> bool:
    """Whether many rows are seen to be too near their neighbours for float32 to tell apart.

    Rows that are close in the sorted order show this before a search is wasted on finding out.
    """
    if len(distinct_rows) < 64 * _PLACES_APART:
        return False
    places = sample_positions(len(distinct_rows) - _PLACES_APART, _PAIRS)
    distances = distance_table(exact, distinct_rows[places], distinct_rows[places + _PLACES_APART])
    near, typical = distances.diagonal(), np.sort(distances)[:, _PAIRS // 2]
    blur = typical * (_BLUR**2 if exact.is_cosine else _BLUR)
    return bool(np.count_nonzero((near > 0) & (near < blur) & (blur < math.inf)) > _PAIRS // 4)


def any_gaps(rows: Floats, workers: Workers) -> bool:
    if rows.size <= SHARED_VALUES:
        return _has_gaps(rows)
    return any(workers.map_slices(lambda part: _has_gaps(rows[part]), len(rows), _share(rows)))


def extent_of(rows: Floats, workers: Workers) -> Floats:
    """The largest magnitude in each column."""

    def measure(part: slice) -> Floats:
        extent = np.zeros(rows.shape[1])
        _measure_extent(rows[part], extent)
        return extent

    return reduce(np.maximum, workers.map_slices(measure, len(rows), _share(rows)))


def _share(rows: Floats) -> int:
    return SHARED_VALUES // rows.shape[1]


def _has_gaps(rows: Floats) -> bool:
    return math.isnan(rows.min(initial=0))  # One NaN makes the minimum NaN.


@kernel
def _measure_extent(rows: Floats, extent: Floats) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            magnitude = abs(rows[row, column])
            extent[column] = magnitude if magnitude > extent[column] else extent[column]
