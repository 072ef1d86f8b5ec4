"""Turns rows into *projected rows*: centred, scaled and rounded copies on which distances are
estimated."""

import math
from typing import Any, NamedTuple

import numpy as np

from aloof.engine.distance import estimates
from aloof.engine.distance.estimates import Estimate
from aloof.engine.distance.exact import Exact
from aloof.engine.distance.margins import Margins
from aloof.errors import AloofError
from aloof.runtime.arrays import Approximate, Flags, Floats, aligned_empty
from aloof.runtime.jit import compiled_methods, inline, kernel
from aloof.runtime.simd import LANES, element, load, multiply_add, repeat, store, sum_lanes
from aloof.runtime.simd.power import POWER_ERROR
from aloof.runtime.threads import Workers, serial_blas

_SAMPLE_ROWS = 512
_CENTRE_VALUES = 2**13  # In a wide table, the medians of the whole sample would take too long.
_MOST_ROTATED_COLUMNS = 160  # Rotating costs the square of this for each row.
_LEAST_ROTATED_ROWS = 2000
_NO_ROTATION = np.empty((0, 0))


class ProjectedRows(NamedTuple):
    values: Approximate  # one row for each row; `LANES` more elements can be read past the end
    lengths: Approximate  # infinite if the row is too far out to have a faithful projected row
    own_terms: Approximate  # the row's own part of an expanded estimate


@compiled_methods
class Transform(NamedTuple):
    centre: Floats
    factors: Floats
    counted: Flags  # the columns that rounding can move; codes of categories are exact
    rotation: Floats  # empty for none; padded to whole `LANES`
    is_squared: bool
    longest: float
    scale: float
    is_cosine: bool
    sphere_radius: float

    def projected_row_distance(self, distance: Any) -> Any:
        """A deciding distance in the units of the projected rows."""
        if self.sphere_radius:
            # The chord of that arc. Past the antipode it goes on rising, so infinity stays so.
            half = distance / (2 * self.sphere_radius)
            chord = 2 * math.sin(min(half, math.pi / 2)) + max(half - math.pi / 2, 0.0)
            return chord * self.scale
        return (np.sqrt(2 * distance) if self.is_cosine else distance) * self.scale


class Projection:
    """The projected rows of one table and of rows that are compared with it, with their error
    bounds."""

    def __init__(
        self, exact: Exact, rows: Floats, extent: Floats, has_gaps: bool, precision: type[Any]
    ) -> None:
        """`extent` is each column's largest magnitude; `has_gaps` covers the queries too."""
        self.exact, self.has_gaps, self.precision = exact, has_gaps, precision
        self.is_partial = has_gaps or bool(exact.asymmetric.any())
        self._is_squared = exact.order == 2
        # Powers of two that keep squares, and their sums, within the range of the precision.
        top, longest, self._floor = (40, 56, -56) if precision is np.float32 else (440, 490, -490)

        counted = ~exact.nominal
        total = exact.weights.sum() if exact.is_gower else 1.0
        weights = exact.weights / exact.ranges / (total or 1.0)
        with np.errstate(over="ignore"):
            largest = float((np.where(counted, extent, 1.0) * weights).max()) * 2
        if not math.isfinite(largest * len(weights)):
            raise AloofError(
                "values-too-large",
                "The values are too large to measure distances. Scale them down.",
            )
        exponent = top - math.frexp(max(largest, float(exact.is_gower)))[1]
        self.scale = math.ldexp(1.0, min(exponent, 990 - math.frexp(weights.max())[1], 990))
        self._caps = np.where(counted, math.inf, weights * self.scale)
        # Codes are spaced by a power of two, at least as wide as the cap, so they stay exact.
        spacing = np.ldexp(1.0, np.frexp(weights * self.scale)[1])
        factors = np.where(counted, weights * self.scale, spacing)

        sample = rows[:: -(-len(rows) // _SAMPLE_ROWS)]
        few = sample[:: max(min(sample.size // _CENTRE_VALUES, len(sample) // 31), 1)]
        centre = np.where(counted & ~exact.asymmetric, _middle_values(few), 0.0)
        rotation = _NO_ROTATION
        if self.can_expand and self._is_squared and len(rows) >= _LEAST_ROTATED_ROWS:
            rotation = _principal_axes((sample - centre) * factors)
        self.is_rotated = len(rotation) > 0
        self.transform = Transform(
            centre,
            factors,
            counted,
            rotation,
            self._is_squared,
            2.0**longest,
            self.scale,
            exact.is_cosine,
            exact.sphere_radius,
        )
        self.direct = self._direct_estimate(), self._margins(expanded=False)
        self.fastest = self.direct
        if self.can_expand:
            form = estimates.ExpandedEuclidean if self._is_squared else estimates.ExpandedManhattan
            self.fastest = form(), self._margins(expanded=True)

    @property
    def can_expand(self) -> bool:
        return self.exact.order in (1, 2) and not (self.is_partial or self.exact.nominal.any())

    def projected_row_distance(self, distance: Any) -> Any:
        return self.transform.projected_row_distance(distance)

    def projected_rows(self, rows: Floats, workers: Workers) -> ProjectedRows:
        values = np.empty(rows.size + LANES, self.precision)[: rows.size].reshape(rows.shape)
        projected_rows = ProjectedRows(values, *np.empty((2, len(rows)), self.precision))

        def project(part: slice) -> None:
            scratch = np.empty((2, rows.shape[1] + LANES))
            project_rows(self.transform, rows, part.start, part.stop, scratch, projected_rows)

        workers.map_slices(project, len(rows), 2**18 // rows.shape[1])
        return projected_rows

    def _direct_estimate(self) -> Estimate:
        exact = self.exact
        named = {1: estimates.Manhattan, 2: estimates.Euclidean, math.inf: estimates.Chebyshev}
        estimate: Any = named.get(exact.order, lambda: estimates.AnyOrder(exact.order))()
        if exact.nominal.any():
            estimate = estimates.WithCategories(estimate, self._caps.astype(self.precision))
        if self.is_partial:
            estimate = estimates.WithGaps(
                estimate,
                self._shares().astype(self.precision),
                np.where(exact.asymmetric, 0, -math.inf).astype(self.precision),
                exponent=1.0 if self._is_squared else 1 / exact.order,
                ceiling=self.scale if exact.is_gower else math.inf,
            )
        return estimate

    def _shares(self) -> Floats:
        shares = self.exact.weights if self.exact.is_gower else self.exact.weights != 0
        return shares / shares.sum()

    def _margins(self, expanded: bool) -> Margins:
        columns = len(self.exact.weights)
        unit, fine_unit = float(np.finfo(self.precision).eps) / 2, 2.0**-53
        # A projected row is worked out in float64 and rounded once. A rotation is a sum over the
        # columns, by axes that are orthogonal to within a similar error.
        moved = unit + fine_unit * (8 + 16 * columns**1.5 * self.is_rotated)
        # Dividing by the shared part of the columns magnifies that.
        shares = self._shares() if self.is_partial else np.ones(1)
        magnified = 1 / shares[shares > 0].min()
        # The key is a sum over the columns, as are the shares and the deciding distance.
        relative = 2 * moved + (columns + 8) * (unit * (1 + self.is_partial) + 2 * fine_unit)
        if self.exact.order not in (1, 2):
            relative += (columns + 4) * POWER_ERROR
        # An expanded key is off by this fraction of the two rows' sums of squares, or of
        # magnitudes. The other row's sum is at most twice the query's plus twice the key.
        cancelled = (columns + 6) * unit * (1 if self._is_squared else 2) * expanded
        return Margins(
            is_squared=self._is_squared,
            stretch=1 + 1.1 * (relative + 2 * cancelled),
            shift=2.2 * moved * magnified,
            floor=max(2.0**self._floor, 1e-29 * (self.exact.order not in (1, 2)))
            * columns
            * magnified,
            noise=max(3.3 * cancelled, 1e-300),  # Not 0, which an infinite length would make NaN.
        )


def _middle_values(sample: Floats) -> Floats:
    """Each column's median, which a wild value cannot drag away from the other rows."""
    present = np.count_nonzero(~np.isnan(sample), axis=0)
    middle = np.sort(sample, axis=0)[present // 2, np.arange(sample.shape[1])]
    return np.where(present > 0, middle, 0.0)


def _principal_axes(sample: Floats) -> Floats:
    """A rotation that lets boxes fit correlated columns, if it is worth its cost."""
    columns = sample.shape[1]
    if not 3 < columns <= _MOST_ROTATED_COLUMNS:
        return _NO_ROTATION
    lengths = np.abs(sample).max(axis=1)
    bulk = sample[lengths <= np.sort(lengths)[int(0.98 * len(lengths))]]
    bulk = (bulk - bulk.mean(axis=0)) / (np.abs(bulk).max() or 1.0)
    with serial_blas():
        covariance = bulk.T @ bulk
        variances, axes = np.linalg.eigh(covariance)
    # Directions far narrower than the widest are never split, whichever way they point.
    narrow = variances[-1] / 100 + 1e-300
    gain = np.log(np.diag(covariance) + narrow).sum() - np.log(np.abs(variances) + narrow).sum()
    if gain < 1.5 + columns**2 / len(bulk):  # The second term is what chance alone would give.
        return _NO_ROTATION
    rotation: Floats = aligned_empty((columns, -(-columns // LANES) * LANES), np.float64)
    rotation[:, :columns], rotation[:, columns:] = axes[:, ::-1], 0
    return rotation


@kernel
def project_rows(
    transform: Transform,
    rows: Floats,
    start: int,
    stop: int,
    scratch: Floats,
    projected_rows: ProjectedRows,
) -> None:
    columns, is_rotated = rows.shape[1], len(transform.rotation) > 0
    for row in range(start, stop):
        for column in range(columns):
            value = (rows[row, column] - transform.centre[column]) * transform.factors[column]
            is_counted = transform.counted[column] & (not math.isnan(value))
            term = value * value if transform.is_squared else abs(value)
            scratch[1, column] = term if is_counted else 0.0
            clamped = min(max(value, -transform.longest), transform.longest)
            scratch[0, column] = clamped if is_counted else value
        size = _total(scratch[1], columns)
        length = math.sqrt(size) if transform.is_squared else size
        projected_rows.lengths[row] = length if length < transform.longest else math.inf

        for first in range(0, transform.rotation.shape[1], LANES):
            turned = repeat(0, scratch)
            for column in range(columns):
                axes = load(transform.rotation, (column, first))
                turned = multiply_add(axes, scratch[0, column], turned)
            store(scratch, (1, first), turned)

        values = scratch[int(is_rotated)]
        for column in range(columns):
            projected_rows.values[row, column] = values[column]
        for column in range(columns):
            value = np.float64(projected_rows.values[row, column])
            values[column] = value * value if transform.is_squared else value
        projected_rows.own_terms[row] = min(_total(values, columns), transform.longest**2)


@inline
def _total(terms: Floats, count: int) -> float:
    """Summed apart from the loop that makes the terms, which can then be vectorised."""
    whole, total = count // LANES * LANES, 0.0
    for first in range(0, whole, LANES):
        total += sum_lanes(load(terms, first))
    for place in range(whole, count):
        total += element(terms, place)
    return total
