"""Rosner's generalised extreme Studentised deviate test, column by column."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from aloof.methods.base import Learned, RowMethod
from aloof.methods.dataset import (
    Context,
    Dataset,
    Scorer,
    State,
)
from aloof.methods.statistical.zscore import deviation_scorer
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import kernel
from aloof.runtime.options import option, require_between, require_count
from aloof.runtime.threads import Workers

_SHARED_ROWS = 4096  # A shorter column is sorted before another thread can start.


@dataclass(frozen=True)
class ExtremeStudentisedDeviate(RowMethod):
    name = "esd"
    finds = "values that a significance test rejects from a normal column, even several together"
    cost = "one sort of each column"
    citation = "Rosner (1983)"

    default_scale = None
    takes_categories = False
    unused_options = ("metric", "p", "weights")

    alpha: float = option(0.05, "The chance that anything is flagged in a clean column.")
    max_outliers: int | None = option(
        None, "The most outliers in one column. By default a tenth of its values."
    )

    def __post_init__(self) -> None:
        require_between("alpha", self.alpha, 0, 1)
        if self.max_outliers is not None:
            require_count("max_outliers", self.max_outliers)

    def rows_to_learn(self, rows: float, width: int) -> float:
        return rows

    def learn(self, data: Dataset[Any]) -> Learned:
        index = data.index()
        workers = index.workers if len(index.rows) > _SHARED_ROWS else Workers(1)
        fences = np.array(workers.map(self._fences, list(index.rows.T)))
        weights = np.divide(
            1, fences[:, 1:], out=np.zeros((len(fences), 2)), where=fences[:, 1:] > 0
        )
        state = {"means": fences[:, 0].copy(), "weights": weights.T.copy()}
        return Learned(state, 1.0, {})

    def scorer(self, state: State, context: Context) -> Scorer:
        below, above = state["weights"]
        return deviation_scorer(state["means"], below, above, context)

    def _fences(self, column: Floats) -> tuple[float, float, float]:
        """The mean of the values that the test keeps, and how far below and above it they end."""
        values = np.sort(column)
        values = values[: np.searchsorted(values, np.nan)]
        count = len(values)
        if not count or values[0] == values[-1]:
            return 0.0, 0.0, 0.0
        steps = min(self.max_outliers or math.ceil(count / 10), (count - 1) // 2)
        means, sigmas, deviates, lows = peel(values, steps)
        # Critical values fall with each step, so the last one spares computing most of them.
        lowest = critical_values(count - max(steps - 1, 0), self.alpha)
        likely = (deviates[:-1] > lowest).nonzero()[0]
        removed = 0
        if len(likely):
            # A step that parts equal values does not count, since copies share one verdict.
            low = lows[likely + 1]
            high = low + count - likely - 1
            is_whole = (values[low - 1] != values[low]) & (values[high - 1] != values[high % count])
            is_significant = deviates[likely] > critical_values(count - likely, self.alpha)
            removed = int(likely[is_whole & is_significant].max(initial=-1)) + 1

        mean, low, high = means[removed], lows[removed], lows[removed] + count - removed
        reach = float(critical_values(count - removed, self.alpha)) * sigmas[removed]
        # On each side: how far the last value that is kept lies, and the first that is not.
        below = mean - values[low], mean - values[low - 1] if low else math.inf
        above = values[high - 1] - mean, values[high] - mean if high < count else math.inf
        reach = reach or min(below[1], above[1]) / 2
        return mean, _fence(reach, *below), _fence(reach, *above)


def _fence(reach: float, kept: float, removed: float) -> float:
    """`reach`, unless that would give a fitted value another verdict than the test's."""
    fence = max(reach, kept * (1 + 1e-12))
    return fence if fence * (1 + 1e-12) < removed else kept / 2 + removed / 2


def critical_values(counts: Integers | int, alpha: float) -> Floats:
    """Rosner's lambda, for the steps that start with these numbers of values."""
    from scipy.special import stdtrit

    sizes = np.maximum(counts, 3.0)
    quantiles = stdtrit(sizes - 2, alpha / (2 * sizes))
    return (sizes - 1) / np.sqrt(sizes * (1 + (sizes - 2) / (quantiles * quantiles)))


def peel(values: Floats, steps: int) -> tuple[Floats, Floats, Floats, Integers]:
    """Remove the sorted values' most extreme one, `steps` times, for fewer than half of them.

    Returns, before each step and after the last: the mean, the sample standard deviation, Rosner's
    R, and how many have gone from the low end.
    """
    unit = math.ldexp(1, math.frexp(max(-values[0], values[-1]))[1] - 1)
    found = np.empty(steps + 1), np.empty(steps + 1), np.empty(steps + 1)
    lows = np.empty(steps + 1, np.int64)
    _peel(values, unit, np.empty((2, steps + 1, 2)), *found, lows)
    return *found, lows


@kernel
def _peel(
    values: Floats,
    unit: float,
    sums: Floats,
    means: Floats,
    sigmas: Floats,
    deviates: Floats,
    lows: Integers,
) -> None:
    """`sums` is room for each end's sum and sum of squares, by the values gone from that end."""
    middle, last = len(values) // 2, len(values) - 1
    origin = values[middle] / unit
    # Sums run outward from the middle, so a wild value leaves no rounding error once it is gone.
    for end in range(2):
        total = squares = 0.0
        for gone in range(last - middle if end else middle, -1, -1):
            centred = values[last - gone if end else gone] / unit - origin
            total += centred
            squares += centred * centred
            if gone < len(means):
                sums[end, gone, 0], sums[end, gone, 1] = total, squares
    low = high = 0
    for step in range(len(means)):
        count = len(values) - step
        mean = (sums[0, low, 0] + sums[1, high, 0]) / count
        squares = sums[0, low, 1] + sums[1, high, 1]
        sigma = math.sqrt(max(squares - count * mean**2, 0) / (count - 1))
        below = mean - (values[low] / unit - origin)
        above = values[last - high] / unit - origin - mean
        means[step], sigmas[step], lows[step] = values[middle] + mean * unit, sigma * unit, low
        deviates[step] = max(below, above) / sigma if sigma > 0 else 0.0
        low, high = (low + 1, high) if below >= above else (low, high + 1)
