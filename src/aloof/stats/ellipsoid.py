"""Mahalanobis distance from a centre, defined for any covariance, singular or not."""

import math
from typing import NamedTuple

import numpy as np

from aloof.runtime.arrays import Floats
from aloof.runtime.jit import kernel
from aloof.runtime.simd import LANES, absolute, load, maximum, repeat, square_root, store, where
from aloof.runtime.threads import Workers

# An axis whose variance is below this share of the longest axis's is rounding error.
FLAT = 1e-12
_SHARED_PRODUCTS = 2**18  # Fewer are done before another thread can start.


class Ellipsoid(NamedTuple):
    centre: Floats
    whitening: Floats  # takes a difference from the centre to independent unit variances
    rank: int  # the number of axes that are not flat

    @classmethod
    def around(cls, rows: Floats) -> "Ellipsoid":
        """From the mean and the population covariance."""
        centre, centred = centred_rows(rows)
        # Squares of very large or very small values would leave the range of a float.
        units = np.ldexp(1.0, np.frexp(np.abs(centred).max(axis=0))[1] - 1)
        centred /= units
        return cls.of(centre, centred.T @ centred / len(rows), units)

    @classmethod
    def of(cls, centre: Floats, covariance: Floats, units: Floats | float = 1.0) -> "Ellipsoid":
        """`covariance` is that of the columns divided by `units`.

        A constant column is left out. Columns that depend on each other get a very thin axis, so
        rows that keep the dependence lose nothing, and a new row that breaks it is far away.
        """
        sigmas = np.sqrt(np.maximum(np.diag(covariance), 0))
        weights = np.divide(1.0, sigmas, out=np.zeros(len(sigmas)), where=sigmas > 0)
        variances, axes = np.linalg.eigh(weights[:, None] * covariance * weights)
        floor = FLAT * max(variances[-1], 1.0)
        whitening = (weights / units)[:, None] * axes / np.sqrt(np.maximum(variances, floor))
        return cls(centre, np.ascontiguousarray(whitening), int((variances > floor).sum()))

    def fits(self, width: int) -> bool:
        return (self.centre.shape, self.whitening.shape) == ((width,), (width, width))

    def distances(self, rows: Floats, workers: Workers) -> Floats:
        """A matrix product would give a row other last digits alone than in a batch."""
        lengths = np.empty(len(rows))

        def measure(some: Floats, found: Floats) -> None:
            projected_row = np.empty((len(self.centre) + 1, LANES))
            _measure(some, self.centre, self.whitening, projected_row, found)

        if len(rows) * self.whitening.size < _SHARED_PRODUCTS:
            measure(rows, lengths)
        else:
            workers.map_slices(lambda part: measure(rows[part], lengths[part]), len(rows), 1024)
        return lengths


def centred_rows(rows: Floats) -> tuple[Floats, Floats]:
    """The mean, and the rows less the mean, which are exactly 0 in a constant column."""
    centred = rows - rows[0]
    shift = np.einsum("rc->c", centred) / len(rows)
    centred -= shift
    return rows[0] + shift, centred


@kernel
def _measure(
    rows: Floats, centre: Floats, whitening: Floats, projected_row: Floats, lengths: Floats
) -> None:
    """A row to a lane. `projected_row` has a line for each axis, and a spare one."""
    width, zero = len(centre), repeat(0, projected_row)
    spare = projected_row[width]
    for first in range(0, len(rows), LANES):
        count = min(LANES, len(rows) - first)
        for axis in range(width + 1):
            store(projected_row, (axis, 0), zero)
        for column in range(width):
            for lane in range(count):
                spare[lane] = rows[first + lane, column]
            differences = load(spare, 0) - centre[column]
            for axis in range(width):
                moved = load(projected_row, (axis, 0)) + differences * whitening[column, axis]
                store(projected_row, (axis, 0), moved)
        total = largest = zero
        for axis in range(width):
            along = load(projected_row, (axis, 0))
            total, largest = total + along * along, maximum(absolute(along), largest)
        store(spare, 0, where(total < math.inf, square_root(total), largest))
        for lane in range(count):
            lengths[first + lane] = spare[lane]
