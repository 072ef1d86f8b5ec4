"""The angle factors over all pairs of rows, by a closed form wherever that can be trusted.

Let p = (w, a, 1) be a neighbour's entry in a `Viewpoint`, and q = (w, 1, a). A pair's value is
`<p_B, q_C>`. The sums of the values and of their squares follow from the moments `M = sum p p^T`,
at a cost that is linear in the rows, where the pairs are quadratic.
"""

import math

import numpy as np

from aloof.engine import Index
from aloof.methods.angle.pairs import Factor, Viewpoint, as_score, enumerate_pairs, look
from aloof.runtime.arrays import Floats
from aloof.runtime.jit import kernel
from aloof.runtime.simd import LANES
from aloof.runtime.threads import serial_blas, slices

_MOST_CANCELLATION = 1e5  # This leaves ten digits.
_NEAR_ROWS = 16
_STEP_SECONDS = 0.05


def enumeration_seconds(factor: Factor, neighbours: int, columns: int) -> float:
    """Roughly what one row costs one core, pair by pair."""
    per_column = 2e-11 * (1 + columns / 600)  # Wide rows outgrow the cache.
    return neighbours**2 / 2 * (per_column * (columns + 4) + 1e-8 * (factor == Factor.ANGLE))


def all_pairs_seconds(factor: Factor, rows: int, columns: int) -> float:
    """Roughly what one row costs one core, by the faster way."""
    closed = 2e-5 + rows * (columns + 6) * (7e-10 + 1.8e-11 * columns)
    return min(
        enumeration_seconds(factor, rows, columns), math.inf if factor == Factor.ANGLE else closed
    )


def score_by_all_pairs(index: Index, factor: Factor, queries: Floats) -> Floats:
    """`queries` are rows as the index places them."""
    count, columns = index.distinct_rows.shape
    others = np.zeros((columns, -(-count // LANES) * LANES))
    others[:, :count] = index.distinct_rows.T
    seconds = all_pairs_seconds(factor, count, columns)
    is_closed = seconds < enumeration_seconds(factor, count, columns)
    scores = np.empty(len(queries))

    def score(step: slice) -> None:
        view = Viewpoint.of(factor, index.exact.weights, count)
        for query in range(step.start, step.stop):
            exponent, present = look(view, queries[query], others, count)
            variance = _closed_variance(view.vectors, present) if is_closed else None
            scores[query] = as_score(
                enumerate_pairs(view) if variance is None else variance, exponent
            )

    size = int(min(_STEP_SECONDS / seconds, len(queries) / (4 * index.workers.count))) + 1
    # An overflow fails the test for cancellation, like any other loss of digits.
    with serial_blas(), np.errstate(all="ignore"):
        index.workers.map(score, slices(len(queries), size), "Comparing all pairs")
    return scores


def _closed_variance(vectors: Floats, present: int) -> float | None:
    """None if too many digits cancel."""
    variance = _variance(*_sum_pairs(vectors), present)
    if variance is not None:
        return variance
    # The form adds each neighbour paired with itself, then takes that off again, which for a very
    # near one drowns the rest. So the pairs of the nearest few are summed one by one.
    nearest = np.argpartition(np.einsum("cn,cn->n", vectors, vectors), -_NEAR_ROWS)[-_NEAR_ROWS:]
    near, rest = vectors[:, nearest], vectors.copy()
    rest[:, nearest] = 0
    swapped = np.concatenate([near[:-2], near[:-3:-1]]).T
    values = np.concatenate([swapped @ rest, np.triu(swapped @ near, 1)], axis=1)
    total, squares, size = _sum_pairs(rest)
    near_squares = np.vdot(values, values)
    return _variance(total + values.sum(), squares + near_squares, size + near_squares, present)


def _variance(total: float, squares: float, size: float, present: int) -> float | None:
    pairs = present * (present - 1) / 2 or math.nan
    mean = total / pairs
    variance = squares / pairs - mean * mean
    return variance if size / pairs < _MOST_CANCELLATION * variance else None


def _sum_pairs(vectors: Floats) -> tuple[float, float, float]:
    """The sum of the pairs' values, that of their squares, and the size of the terms in that."""
    return _sums_from_moments(vectors @ vectors.T, vectors, np.empty(vectors.shape[1]))


@kernel
def _sums_from_moments(
    moments: Floats, vectors: Floats, selves: Floats
) -> tuple[float, float, float]:
    columns = len(moments) - 2
    total = squares = size = 0.0
    for one in range(columns + 2):
        one_swapped = one if one < columns else 2 * columns + 1 - one
        total += moments[one, -1] * moments[one_swapped, -1]
        for other in range(columns + 2):
            other_swapped = other if other < columns else 2 * columns + 1 - other
            term = moments[one, other] * moments[one_swapped, other_swapped]
            squares, size = squares + term, size + abs(term)

    for place in range(len(selves)):
        selves[place] = 2 * vectors[columns, place]
    for column in range(columns):
        for place in range(len(selves)):
            selves[place] += vectors[column, place] ** 2
    self_total = self_squares = 0.0
    for value in selves:
        self_total, self_squares = self_total + value, self_squares + value * value
    return (total - self_total) / 2, (squares - self_squares) / 2, size / 2
