"""How the `row` check puts columns of any unit and shape on one scale."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from aloof.engine.distance import ColumnKind, Metric
from aloof.methods.auto.row.levels import Levels
from aloof.runtime.arrays import Approximate, Floats, Integers
from aloof.stats.spread import measure_spread

# A column that never varies, or only in one row, is measured in this share of its value.
_CONSTANT_UNIT = 0.1
_FARTHEST = 1e15  # in units, so that sums of points stay finite in single precision


class ScaledRows(NamedTuple):
    """Rows as the `row` check compares them, in single precision, which is twice as quick."""

    deviations: Approximate  # the numbers, in units from their medians
    points: Approximate  # the same, weighted, and by default with long tails drawn in
    filled: Approximate  # the points with the median, 0, for a gap
    levels: Integers  # the categories, as `Levels` numbers them


@dataclass(frozen=True, eq=False)
class RowSpace:
    """A Gower metric leaves the scaling to this class. Any other is the user's, and is kept."""

    metric: Metric
    numbers: Integers  # the places of the compared columns of each kind
    categories: Integers
    centres: Floats
    units: Floats
    levels: Levels

    @classmethod
    def learn(cls, sample: Floats, metric: Metric) -> Self:
        # Sums round differently in another order, so the columns go in the order of their values.
        order = np.lexsort(np.r_[sample[:64], np.sort(sample, axis=0)[[0, -1]]])
        is_number = metric.columns_of(ColumnKind.NUMERIC)
        numbers = order[(is_number & ~np.isnan(sample).all(axis=0))[order]]
        categories = order[((metric.weights != 0) & ~is_number)[order]]
        centres, spreads, departures = measure_spread(sample.T[numbers])
        units = np.where(departures > 1, spreads, _CONSTANT_UNIT * np.abs(centres))
        units = np.where(units > 0, units, 1.0)
        return cls(metric, numbers, categories, centres, units, Levels.learn(sample[:, categories]))

    @property
    def is_adaptive(self) -> bool:
        return self.metric.family == "gower"

    @property
    def order(self) -> float:
        """Of the Minkowski distance between points."""
        return {"gower": 1.0, "cosine": 2.0}.get(self.metric.family, self.metric.order)

    @cached_property
    def weights(self) -> Floats:
        """Of the numbers and then of the categories. The heaviest is 1."""
        weights = np.abs(self.metric.weights[np.r_[self.numbers, self.categories]])
        if not self.is_adaptive:
            weights[: len(self.units)] *= self.units
        return weights / (weights.max(initial=0) or 1.0)

    def place(self, rows: Floats) -> ScaledRows:
        with np.errstate(over="ignore"):
            values = rows.take(self.numbers, axis=1)
            values -= self.centres
            values /= self.units
            deviations = values.astype(np.float32)
        deviations.clip(-_FARTHEST, _FARTHEST, out=deviations)
        levels = self.levels.number(rows.take(self.categories, axis=1))
        points = self._points(deviations)
        filled = np.where(is_gap, 0.0, points) if (is_gap := np.isnan(points)).any() else points
        return ScaledRows(deviations, points, filled, levels)

    def _points(self, deviations: Approximate) -> Approximate:
        weights = self.weights[: len(self.numbers)].astype(np.float32)
        if self.metric.family != "cosine":
            return (_arcsinh(deviations) if self.is_adaptive else deviations) * weights
        origin = 0.0 if self.metric.centre is None else self.metric.centre[self.numbers]
        with np.errstate(over="ignore"):
            offsets = ((self.centres - origin) / self.units).clip(-_FARTHEST, _FARTHEST)
        points = np.nan_to_num(deviations + offsets) * weights
        lengths = np.linalg.norm(points, axis=1, keepdims=True)
        directions: Floats = points / np.where(lengths > 0, lengths, 1.0)
        return directions


def _arcsinh(values: Approximate) -> Approximate:
    """Several times as quick as NumPy's, whose logarithm alone is vectorised everywhere."""
    sizes = values * values
    sizes += 1
    np.sqrt(sizes, out=sizes)
    sizes += np.abs(values)
    return np.copysign(np.log(sizes, out=sizes), values, out=sizes)
