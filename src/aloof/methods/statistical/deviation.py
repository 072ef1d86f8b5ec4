"""Deviation-based outliers: the exception set whose removal smooths a table the most.

The dissimilarity D of a set of rows is their variance, summed over the scaled columns. The
smoothing factor of a subset is `(rows that remain) * (D of all - D of those that remain)`.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aloof.engine import Index
from aloof.engine.distance.exact import Exact
from aloof.errors import AloofError
from aloof.methods.base import Learned, RowMethod, require_one_for_each_column
from aloof.methods.dataset import (
    Context,
    Dataset,
    Scorer,
    State,
)
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.options import option, require_between, require_count
from aloof.stats.columns import ColumnStatistics

_LARGEST = 1e140  # A wilder difference counts as this, so that sums of squares stay finite.


class _Remainder(NamedTuple):
    """The rows that stay when a set is removed."""

    smoothing: float
    size: int
    mean: Floats
    variance: float


@dataclass(frozen=True)
class Deviation(RowMethod):
    name = "deviation"
    finds = "the few rows whose removal makes the table most uniform"
    cost = "a sort and a few passes"
    citation = "Arning, Agrawal and Raghavan (1996)"

    takes_categories = False
    takes_gaps = False
    unused_options = ("metric", "p")

    alpha: float = option(0.001, "The share of normally distributed rows that pass the cut.")
    max_outliers: int | None = option(
        None, "The largest exception set to try. By default a tenth of the rows."
    )

    def __post_init__(self) -> None:
        require_between("alpha", self.alpha, 0, 1)
        if self.max_outliers is not None:
            require_count("max_outliers", self.max_outliers)

    def rows_to_learn(self, rows: float, width: int) -> float:
        return rows

    def learn(self, data: Dataset[Any]) -> Learned:
        index = data.index()
        count, median = len(index.rows), ColumnStatistics(index.rows).median
        points, copies = _scaled(index.distinct_rows, median, index), index.copies
        most = min(self.max_outliers or math.ceil(count / 10), (count - 1) // 2)
        whole = _Remainder(0.0, count, *_moments(points, copies))
        by_median = _farthest(points, copies, np.zeros(len(median)), most)
        in_core = np.ones(len(points), bool)
        in_core[by_median] = False
        limit = self._limit(points.compress(in_core, axis=0), copies[in_core])

        def best_of(head: Integers) -> _Remainder:
            return _best_remainder(points, copies, head, limit, whole)

        tried = [best_of(by_median), best_of(_farthest(points, copies, whole.mean, most))]
        best = max(tried, key=lambda rest: rest.smoothing)
        if best is not whole:
            again = best_of(_farthest(points, copies, best.mean, most))
            best = max(best, again, key=lambda rest: rest.smoothing)

        state = {"median": median, "mean": best.mean, "size": best.size, "variance": best.variance}
        threshold = _smoothing(limit * best.variance, best.size, best.variance)
        details = {"exception_set": count - best.size, "smoothing_factor": best.smoothing}
        return Learned(state, threshold, details)

    def scorer(self, state: State, context: Context) -> Scorer:
        require_one_for_each_column(context, state["median"], state["mean"])
        weights = Exact.of(context.metric).weights
        remainder = state["mean"], state["size"], state["variance"]

        def score(rows: Floats) -> Floats:
            scores = np.empty(len(rows))
            _score_rows(rows, state["median"], weights, *remainder, scores)
            return scores

        return score

    def _limit(self, core: Floats, copies: Integers) -> float:
        """The squared distance from the mean, in variances, that `alpha` of normal rows pass.

        A sum of correlated squares is about a chi-squared of fewer degrees (Satterthwaite).
        """
        from scipy.special import fdtri

        count, reach = int(copies.sum()), max(-core.min(), core.max())
        if reach and not 1 / _LARGEST < reach < _LARGEST:
            raise AloofError(
                "squares-out-of-range",
                "deviation squares its differences, which at {size:.0e} are out of range. Set "
                "`scale` to zscore.",
                size=float(reach),
            )
        core = core - _moments(core, copies)[0]
        core *= (np.sqrt(copies) / (reach or 1.0))[:, None]
        products = core.T @ core if len(core) > core.shape[1] else core @ core.T
        degrees = np.trace(products) ** 2 / np.square(products).sum() if products.any() else 1.0
        quantile = 1 / fdtri(degrees * (count - 1), degrees, self.alpha)
        return float(quantile * (count + 1) / (count - 1))


def _scaled(rows: Floats, median: Floats, index: Index) -> Floats:
    points = np.empty_like(rows)
    _scale_rows(rows, median, index.exact.weights, points)
    return points


@inline
def _scale(value: float, median: float, weight: float) -> float:
    return min(max((value - median) * weight, -_LARGEST), _LARGEST)


@kernel
def _scale_rows(rows: Floats, median: Floats, weights: Floats, points: Floats) -> None:
    for row in range(len(rows)):
        for column in range(len(median)):
            points[row, column] = _scale(rows[row, column], median[column], weights[column])


@kernel
def _score_rows(
    rows: Floats,
    median: Floats,
    weights: Floats,
    mean: Floats,
    count: int,
    variance: float,
    scores: Floats,
) -> None:
    for row in range(len(rows)):
        total = 0.0
        for column in range(len(mean)):
            point = _scale(rows[row, column], median[column], weights[column])
            total += (point - mean[column]) ** 2
        scores[row] = _smoothing(total, count, variance)


@kernel
def _smoothing(square: float, count: int, variance: float) -> float:
    """The smoothing factor of one row, at this squared distance from the mean of `count` more."""
    share = count / (count + 1)
    return share * (share * square - variance)


def _squares(points: Floats, centre: Floats) -> Floats:
    squares = np.empty(len(points))
    _add_squares(points, centre, squares)
    return squares


@kernel
def _add_squares(points: Floats, centre: Floats, squares: Floats) -> None:
    for row in range(len(points)):
        total = 0.0
        for column in range(len(centre)):
            total += (points[row, column] - centre[column]) ** 2
        squares[row] = total


def _moments(points: Floats, copies: Integers) -> tuple[Floats, float]:
    shares = copies / copies.sum()
    mean = np.einsum("r,rc->c", shares, points)
    return mean, float((shares * _squares(points, mean)).sum())


def _farthest(points: Floats, copies: Integers, centre: Floats, most: int) -> Integers:
    """The distinct rows farthest from a centre, in that order, that hold at most `most` rows."""
    nearness, last = -_squares(points, centre), min(most, len(points) - 1)
    head = np.flatnonzero(nearness <= np.partition(nearness, last)[last])
    head = head[np.argsort(nearness[head], kind="stable")]
    return head[np.cumsum(copies[head]) <= most]


def _best_remainder(
    points: Floats, copies: Integers, head: Integers, limit: float, whole: _Remainder
) -> _Remainder:
    """Among the sets that begin `head` and whose last row deviates from all that remain, the one
    with the greatest smoothing factor. If there is none, the `whole` table remains."""
    if not len(head):
        return whole
    in_core = copies.copy()
    in_core[head] = 0
    centre, variance = _moments(points, in_core)
    # The candidates join the core from the innermost outward, so a wild row is the last in a sum.
    joining = points.take(head[::-1], axis=0) - centre
    weights, origin = copies[head[::-1]], 0 * centre

    def before_each(terms: Floats | Integers) -> Floats:
        sums = np.zeros(terms.shape)
        np.add.accumulate(terms[:-1], out=sums[1:])
        return sums

    counts = in_core.sum() + before_each(weights)
    means = before_each(weights[:, None] * joining) / counts[:, None]
    squares = counts[0] * variance + before_each(weights * _squares(joining, origin))
    variances = squares / counts - _squares(means, origin)
    deviates = _squares(joining - means, origin) > limit * variances
    factors = np.where(deviates, counts * (whole.variance - variances), 0)
    best = len(factors) - 1 - int(factors[::-1].argmax())  # The smallest set wins a tie.
    if factors[best] <= 0:
        return whole
    mean = centre + means[best]
    return _Remainder(float(factors[best]), int(counts[best]), mean, float(variances[best]))
