"""From the user's options and the rows to a `Metric`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from aloof.engine.distance import Metric
from aloof.errors import AloofError
from aloof.messages import Message
from aloof.methods.base import Method
from aloof.model.whole_row_metrics import haversine, mahalanobis
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.options import option, require_choice
from aloof.stats.columns import ColumnStatistics
from aloof.stats.scaling import SCALINGS, column_ranges, fit_scaling, trimmed_ranges

ORDERS = {"manhattan": 1.0, "euclidean": 2.0, "chebyshev": math.inf}
# These bring their own units, so no scaling applies.
UNSCALED_METRICS = ("haversine", "mahalanobis", "precomputed")
METRICS = (*ORDERS, "minkowski", "cosine", "gower", *UNSCALED_METRICS)
OTHER_NAMES = {  # SciPy's and scikit-learn's
    "cityblock": "manhattan",
    "l1": "manhattan",
    "l2": "euclidean",
    "infinity": "chebyshev",
    "chebychev": "chebyshev",
    "p": "minkowski",
}
# A method's options that are themselves distances, and so fix the units.
DISTANCE_VALUED = ("radius", "cutoff")


@dataclass(frozen=True)
class DistanceOptions:
    metric: str | None = option(
        None,
        f"The distance between rows: {', '.join(METRICS[:-1])}. By default the method's own, or "
        "gower if there are categories.",
    )
    p: float | None = option(None, "The order of a Minkowski distance, at least 1.")
    scale: str | None = option(
        None, f"How to scale the columns: {', '.join(SCALINGS)}. By default the method's own."
    )

    def __post_init__(self) -> None:
        if isinstance(self.metric, str) and self.metric in OTHER_NAMES:
            object.__setattr__(self, "metric", OTHER_NAMES[self.metric])
        if self.metric is not None:
            require_choice("metric", self.metric, METRICS)
        if self.scale is not None:
            require_choice("scale", self.scale, SCALINGS)
        if self.metric == "gower" and self.scale not in (None, "minmax", "trimmed"):
            raise AloofError(
                "gower-scale",
                "Gower distance scales each column by its range. Leave `scale` out, or make it "
                "minmax or trimmed.",
            )
        if self.metric in UNSCALED_METRICS and self.scale not in (None, "none"):
            raise AloofError(
                "metric-and-scale",
                "The metric {metric} has units of its own. Leave `scale` out.",
                metric=self.metric,
            )
        if self.p is None:
            return
        if isinstance(self.p, bool) or not isinstance(self.p, Real) or not self.p >= 1:
            raise AloofError(
                "bad-option-value",
                "`p` must be a number of at least 1, not {value!r}.",
                value=self.p,
            )
        if self.metric not in (None, "minkowski") and ORDERS.get(self.metric or "") != self.p:
            raise AloofError(
                "metric-and-p",
                "`p` is the order of the minkowski metric, and does not fit {metric}. "
                "Give only one of `metric` and `p`.",
                metric=self.metric,
            )

    def keeps_categories(self, method: Method) -> bool:
        """Whether categories may enter: by Gower distance, unless the user has fixed the units."""
        if self.metric == "gower":
            return method.takes_categories
        given = [self.metric, self.p, self.scale]
        given += [getattr(method, name, None) for name in DISTANCE_VALUED]
        return method.takes_categories and all(value is None for value in given)

    def settled(self, method: Method, has_categories: bool, scale: str | None) -> "DistanceOptions":
        """These options with the defaults filled in, of which `scale` is one."""
        own_scale = method.scales_itself and self == DistanceOptions()
        if has_categories or own_scale or self.metric == "gower":
            if not method.takes_categories:
                raise AloofError(
                    "gower-not-taken",
                    "The method {method} cannot use Gower distance.",
                    method=method.name,
                )
            trims = scale == "trimmed" and not own_scale
            return DistanceOptions("gower", None, self.scale or ("trimmed" if trims else "minmax"))
        if "metric" in method.unused_options:
            return DistanceOptions(None, None, self.scale or scale)
        if self.metric in UNSCALED_METRICS:
            if method.scales_itself and self.metric != "precomputed":
                raise AloofError(
                    "metric-not-taken",
                    "The method {method} compares columns one by one, and cannot use the metric "
                    "{metric}. Choose a method such as knn, lof or db.",
                    method=method.name,
                    metric=self.metric,
                )
            return DistanceOptions(self.metric, None, "none")
        metric = self.metric or (method.default_metric if self.p is None else "minkowski")
        return DistanceOptions(metric, self.p, self.scale or scale)


class ColumnTraits(NamedTuple):
    """What a table says about its columns beyond their values. A bare array says nothing."""

    names: Sequence[str] = ()
    kinds: Integers | None = None  # a ColumnKind for each column; None if all are numbers
    ranges: Floats | None = None  # 1 for a category, an ordinal's steps, NaN for a number
    weights: Floats | None = None  # the user's
    in_radians: bool = False  # for haversine distance; tables have degrees


def build_metric(
    rows: Floats | ColumnStatistics, settled: DistanceOptions, layout: ColumnTraits
) -> Metric:
    """Freeze the statistics of these rows into a distance."""
    columns = rows if isinstance(rows, ColumnStatistics) else ColumnStatistics(rows)
    if settled.metric == "gower":
        return _gower(columns, layout, trims=settled.scale == "trimmed")
    if settled.metric in UNSCALED_METRICS and layout.weights is not None:
        raise AloofError(
            "metric-and-weights",
            "The metric {metric} has units of its own. Leave `weights` out.",
            metric=settled.metric,
        )
    if settled.metric == "haversine":
        return haversine(columns.width, layout.in_radians)
    if settled.metric == "mahalanobis":
        return mahalanobis(columns.rows)
    if settled.metric == "precomputed":
        raise AloofError(
            "precomputed-table",
            "A table holds values, not distances. For those, use an estimator in Python, such as "
            "aloof.LOF(metric='precomputed').",
        )
    order = ORDERS.get(settled.metric or "") or float(settled.p or 2)
    if settled.scale in (None, "none") and settled.metric != "cosine" and layout.weights is None:
        return Metric.minkowski(columns.width, order)
    scaling = fit_scaling(settled.scale or "none", columns, layout.names)
    weights = np.abs(scaling.weights)  # A negative sum mirrors its column, which no distance sees.
    if layout.weights is not None:
        weights *= layout.weights
    if settled.metric == "cosine":
        return Metric("cosine", weights, centre=scaling.centre)
    return Metric("minkowski", weights, order)


def _gower(columns: ColumnStatistics, layout: ColumnTraits, trims: bool) -> Metric:
    kinds = np.zeros(columns.width, np.int64) if layout.kinds is None else layout.kinds
    declared = np.full(columns.width, np.nan) if layout.ranges is None else layout.ranges
    is_number, varies = np.isnan(declared), columns.varies
    measured = trimmed_ranges(columns, is_number) if trims else column_ranges(columns)
    ranges = np.where(is_number, measured, declared)
    ranges[~varies] = 1
    weights = varies.astype(np.float64) if layout.weights is None else varies * layout.weights
    return Metric("gower", weights, 1.0, kinds, ranges)


def lacks_direction(rows: Floats, metric: Metric) -> Flags:
    return np.logical_not(((rows != metric.centre) & (metric.weights != 0)).any(axis=1))


def no_direction(row: str | Message) -> AloofError:
    return AloofError(
        "no-direction",
        "After scaling, {row} is all zeros, so it has no direction for cosine distance. Remove "
        "the row, or choose another `metric`.",
        row=row,
    )
