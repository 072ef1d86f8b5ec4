"""A centre and a spread that suit long tails, counts and columns that are mostly one value."""

from typing import NamedTuple

import numpy as np

from aloof.runtime.arrays import Floats, Integers

_SPREAD_QUANTILE = 0.85
_ROUNDING = 1e-12  # Values this close to the median, relative to it, differ by arithmetic alone.
_LARGEST = float(np.finfo(float).max)


class Spread(NamedTuple):
    centres: Floats  # medians; NaN where there are no values
    # The 85th percentile of the deviations that are not 0: about 1.4 sigma of a normal column,
    # and 1 for a yes-or-no column. It is 0 where no value departs from the median.
    spreads: Floats
    departures: Integers  # how many values differ from the median


def measure_spread(lines: Floats) -> Spread:
    """Of each line of a matrix, in which NaN is no value."""
    centres = lower_quantiles(lines, 0.5)
    with np.errstate(over="ignore"):
        deviations = np.minimum(np.abs(lines - centres[:, None]), _LARGEST)
    departs = deviations > _ROUNDING * np.abs(centres[:, None])
    spreads = lower_quantiles(np.where(departs, deviations, np.nan), _SPREAD_QUANTILE)
    return Spread(centres, np.nan_to_num(spreads), departs.sum(axis=1))


def lower_quantiles(lines: Floats, share: float) -> Floats:
    """Rounded down to one of the line's values, so that a wild one cannot pull it."""
    last = np.maximum(lines.shape[1] - 1 - np.isnan(lines).sum(axis=1), 0)
    return np.sort(lines)[np.arange(len(lines)), (share * last).astype(int)]
