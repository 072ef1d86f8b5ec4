"""The ways to bring columns to a common unit. Each is `(value - centre) * weight`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from aloof.errors import AloofError
from aloof.runtime.arrays import Flags, Floats
from aloof.runtime.jit import kernel
from aloof.stats.columns import ColumnStatistics, Term
from aloof.stats.trimming import without_wild_values

_LARGEST = float(np.finfo(np.float64).max)
_MOST_UNITS = 1e250  # in a column's range; the distance to a wild value must still be a float
_POWERS_OF_TEN = np.array([float(f"1e{exponent}") for exponent in range(-307, 309)])


class Scaling(NamedTuple):
    """A distance applies `weights` to the raw difference, so rows tied in the file stay tied."""

    centre: Floats
    weights: Floats  # 0 for a constant column, which has no unit


def _zeros(columns: ColumnStatistics) -> Floats:
    return np.zeros(columns.width)


def _largest(columns: ColumnStatistics) -> Floats:
    low, high, _ = columns.extent
    return np.maximum(-low, high)


def _total(columns: ColumnStatistics) -> Floats:
    with np.errstate(over="ignore"):
        return columns.mean * columns.extent[2]


def _power_of_ten(columns: ColumnStatistics) -> Floats:
    above = np.searchsorted(_POWERS_OF_TEN, _largest(columns), side="right")
    return _POWERS_OF_TEN.take(above, mode="clip")


def column_ranges(columns: ColumnStatistics) -> Floats:
    """The highest value less the lowest."""
    low, high, _ = columns.extent
    with np.errstate(over="ignore"):
        return np.minimum(high - low, _LARGEST)


def trimmed_ranges(columns: ColumnStatistics, among: Flags | bool = True) -> Floats:
    """The same without the wild values of these columns."""
    ranges = column_ranges(without_wild_values(columns, among))
    return np.maximum(ranges, column_ranges(columns) / _MOST_UNITS)


def _deviation(columns: ColumnStatistics) -> Floats:
    return columns.average(Term.SQUARED, columns.mean)


_Statistic = Callable[[ColumnStatistics], Floats]
# The centre and the unit of each scaling. Without a unit, values keep their own.
SCALINGS: dict[str, tuple[_Statistic, _Statistic | None]] = {
    "none": (_zeros, None),
    "center": (lambda columns: columns.mean, None),
    "maxabs": (_zeros, _largest),
    "sum": (_zeros, _total),
    "zscore": (lambda columns: columns.mean, _deviation),
    "trimmed": (lambda columns: columns.mean, _deviation),  # of the values that are not wild
    "minmax": (lambda columns: columns.extent[0], column_ranges),
    "decimal": (_zeros, _power_of_ten),
    "robust": (
        lambda columns: columns.median,
        lambda columns: columns.average(Term.ABSOLUTE, columns.median),
    ),
}


def fit_scaling(scale: str, columns: ColumnStatistics, names: Sequence[str] = ()) -> Scaling:
    """The named scaling of these columns. `names` serve only in messages."""
    centre, unit = SCALINGS[scale]
    if unit is None:
        return Scaling(centre(columns), np.ones(columns.width))
    if scale == "sum":
        _refuse_zero_sums(columns, names)
    measured = without_wild_values(columns) if scale == "trimmed" else columns
    units = unit(measured)
    if measured is not columns:
        units = np.maximum(units, column_ranges(columns) / _MOST_UNITS)
    weights = np.empty(columns.width)
    _invert(units, columns.varies, weights)
    return Scaling(centre(measured), weights)


@kernel
def _invert(units: Floats, varies: Flags, weights: Floats) -> None:
    """Both a unit and its weight stay finite."""
    for column, unit in enumerate(units):
        weight = 1 / max(-_LARGEST, min(unit, _LARGEST))
        weights[column] = max(-_LARGEST, min(weight, _LARGEST)) if varies[column] else 0.0


def _refuse_zero_sums(columns: ColumnStatistics, names: Sequence[str]) -> None:
    size = columns.average(Term.ABSOLUTE, _zeros(columns))
    cancelled = np.flatnonzero(columns.varies & (np.abs(columns.mean) <= 1e-9 * size))
    if cancelled.size:
        raise AloofError(
            "zero-sum",
            "Column {column!r} sums to zero, so it cannot be scaled by its sum. "
            "Choose another `scale`, such as zscore or maxabs.",
            column=names[cancelled[0]] if names else int(cancelled[0]),
        )
