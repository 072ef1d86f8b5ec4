"""What a key from the GPU proves. Exactness on the GPU rests on this file and `metrics.margins`.

The plain kernel does the sums of `Projection.direct`, and keeps its margins. The tensor cores take
*halves*: the projected rows times a power of two, rounded to float16. That adds three errors.

1. Rounding moves a projected row by at most 2^-11 of its length. NVIDIA leaves the handling of
   subnormal inputs unspecified, so we set those to 0 ourselves, which moves a value by less than
   2^-14.
2. A product of two halves is exact in float32, but the order and rounding of the sum are
   unspecified too. An adder that truncates errs by less than 2^-23 of the largest magnitude for
   each term that it aligns and for each partial sum that it normalises. So 2^-22 |a| |b| for each
   column bounds the error of a dot product, in any order.
3. Values beyond `LARGEST_HALF` are clipped. Clipping never moves two rows apart, so no pair is
   wrongly discarded. It can bring them nearer, so a key proves that a pair is close only if it is
   under `TRUSTED_KEY`, which no clipped row is for a query no longer than `LONGEST_QUERY`.
"""

import math
from typing import NamedTuple

import numpy as np

from aloof.engine.distance.margins import Margins
from aloof.engine.distance.projection import Projection
from aloof.runtime.arrays import Approximate, Flags, Floats
from aloof.runtime.jit import kernel

SMALLEST_HALF, LARGEST_HALF = 2.0**-14, 2.0**15
LONGEST_QUERY, TRUSTED_KEY = 2.0**13, 2.0**28

_MOST_HALF_COLUMNS = 2**14  # Up to here, a tenth to spare covers the products of two errors.
_HALF_UNIT, _SUM_UNIT = 2.0**-11, 2.0**-22
_BULK_REACH = 256  # Rows up to so many times the median length are given faithful halves.
_WIDEST_BAND = 1.05  # A limit this far above the key of its distance calls for a finer estimate.


class Bounds(NamedTuple):
    margins: Margins
    longest_query: float  # A longer one needs a finer estimate.
    trusted_key: float  # A higher key may belong to a pair at any greater distance.
    largest_key: float  # An infinite key is a pair that is never wanted.


class KeyLimits(NamedTuple):
    """For each query."""

    highest_keys: Floats  # minus infinity if it cannot be served
    sure_keys: Floats
    is_blurred: Flags


def suits_tensor_cores(projection: Projection) -> bool:
    """They multiply and add, which gives Euclidean distance between complete rows of numbers."""
    exact = projection.exact
    return exact.order == 2 and projection.can_expand and len(exact.weights) <= _MOST_HALF_COLUMNS


def half_scale(lengths: Approximate) -> float:
    """The power of two that fits the bulk of the projected rows into float16, from a sample's
    lengths."""
    reach = _BULK_REACH * float(np.median(lengths))
    return math.ldexp(LONGEST_QUERY / 2, -max(math.frexp(reach)[1], -100))


def plain_bounds(direct: Margins, precision: type[np.floating]) -> Bounds:
    largest = float(np.finfo(precision).max)
    return Bounds(direct, math.inf, largest, largest)


def half_bounds(direct: Margins, scale: float, columns: int) -> Bounds:
    """For the halves of float32 projected rows, whose own margins are `direct`."""
    # For halves a and b that are D apart, |b| <= |a| + D, and so 2 |a| |b| <= 3 |a|^2 + D^2.
    # Eight more columns cover the float32 roundings of the own terms and of the limit.
    cancelled = (columns + 8) * _SUM_UNIT
    margins = Margins(
        is_squared=True,
        stretch=direct.stretch * (1 + 1.1 * (_HALF_UNIT + cancelled / 2)),
        shift=1.01 * direct.shift + 2.2 * _HALF_UNIT,
        floor=1.1 * direct.floor * scale + 2.2 * SMALLEST_HALF * math.sqrt(columns),
        noise=3.3 * cancelled,
    )
    return Bounds(margins, LONGEST_QUERY, TRUSTED_KEY, float(np.finfo(np.float32).max))


def limits_for(bounds: Bounds, lengths: Floats, reach: float, kth_keys: Floats) -> KeyLimits:
    """Out to `reach`, or to the farthest that a row with a query's `kth_keys` can be."""
    limits = KeyLimits(np.empty_like(lengths), np.empty_like(lengths), np.empty(len(lengths), bool))
    _fill_limits(bounds, lengths, reach, kth_keys, limits)
    return limits


@kernel
def _fill_limits(
    bounds: Bounds, lengths: Floats, reach: float, kth_keys: Floats, limits: KeyLimits
) -> None:
    margins = bounds.margins
    for query in range(len(lengths)):
        length, distance, ideal = lengths[query], reach, margins.key_of(reach)
        if kth_keys[query] <= bounds.trusted_key:
            distance = min(distance, margins.longest_distance(kth_keys[query], length))
            ideal = min(ideal, kth_keys[query])
        highest = margins.highest_key(distance, length)
        limits.is_blurred[query] = not highest < _WIDEST_BAND * ideal
        limits.highest_keys[query] = min(highest, bounds.largest_key)
        limits.sure_keys[query] = min(margins.sure_key(distance, length), bounds.trusted_key)
        if length > bounds.longest_query:
            limits.highest_keys[query] = limits.sure_keys[query] = -math.inf
            limits.is_blurred[query] = True
