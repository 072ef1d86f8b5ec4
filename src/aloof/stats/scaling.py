"""The eight ways to bring columns to a common unit. Each is `(value - centre) * weight`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from aloof.errors import AloofError
from aloof.runtime.arrays import Floats
from aloof.runtime.jit import kernel
from aloof.stats.columns import ColumnStatistics, Term

_LARGEST = float(np.finfo(np.float64).max)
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
    ranges = np.empty(columns.width)
    _subtract(low, high, ranges)
    return ranges


@kernel
def _subtract(low: Floats, high: Floats, ranges: Floats) -> None:
    for column in range(len(ranges)):
        ranges[column] = min(high[column] - low[column], _LARGEST)


_Statistic = Callable[[ColumnStatistics], Floats]
# The centre and the unit of each scaling. Without a unit, values keep their own.
SCALINGS: dict[str, tuple[_Statistic, _Statistic | None]] = {
    "none": (_zeros, None),
    "center": (lambda columns: columns.mean, None),
    "maxabs": (_zeros, _largest),
    "sum": (_zeros, _total),
    "zscore": (
        lambda columns: columns.mean,
        lambda columns: columns.average(Term.SQUARED, columns.mean),
    ),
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
    low, high, _ = columns.extent
    weights = np.zeros(columns.width)
    _invert(unit(columns), low, high, weights)
    return Scaling(centre(columns), weights)


@kernel
def _invert(units: Floats, low: Floats, high: Floats, weights: Floats) -> None:
    for column in range(len(units)):
        if low[column] != high[column]:
            weight = min(1 / min(abs(units[column]), _LARGEST), _LARGEST)
            weights[column] = -weight if units[column] < 0 else weight


def _refuse_zero_sums(columns: ColumnStatistics, names: Sequence[str]) -> None:
    size = columns.average(Term.ABSOLUTE, _zeros(columns))
    cancelled = np.flatnonzero(columns.varies & (np.abs(columns.mean) <= 1e-9 * size))
    if cancelled.size:
        name = repr(names[cancelled[0]]) if names else cancelled[0]
        raise AloofError(
            f"Column {name} sums to zero, so it cannot be scaled by its sum. "
            "Choose another scale, such as zscore or maxabs."
        )
