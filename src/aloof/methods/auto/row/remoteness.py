"""A point's *remoteness*: its distance from the median row.

A group of outliers is not isolated, since its rows keep each other company. What gives it away is
the nearly empty stretch between it and the rest, which a long natural tail does not have.
"""

import numpy as np

from aloof.runtime.arrays import Floats

_EMPTY_STRETCH = 0.75  # its least length, in units
_SURPRISE = 14  # in bits: that all the rows beyond it, if they were the tail, would skip it
_FEW = 3  # So many rows may always be outliers, and fewer need no longer a stretch.
_MOST_INSIDE = 0.3  # rows in such a stretch, for each that lies beyond it
_LOWEST_CUT = 2.0  # above the median remoteness
_LARGEST_SHARE = 0.1  # More rows than this are a part of the table, wherever they lie.


def remoteness_cuts(sample: Floats, row_count: int) -> tuple[float, float]:
    """Rows beyond the first are the oddest of the table, and those beyond the second are flagged.

    Even a natural tail has few rows in a stretch that is much shorter than its own step.
    """
    return _cut(sample, row_count, least_steps=0), _cut(sample, row_count, least_steps=1)


def _cut(sample: Floats, row_count: int, least_steps: int) -> float:
    """The end of the first nearly empty stretch beyond the bulk of the sample's remoteness."""
    rising, size = np.sort(sample), len(sample)
    most = max(int(_LARGEST_SHARE * size), min(_FEW, (size - 1) // 2))
    tail = rising[size - 1 - most :]
    # Half as many rows lie past each such step of a natural tail, which goes on beyond the sample.
    step = tail[0] - rising[max(size - 1 - 2 * most, size // 2)]
    starts = tail.searchsorted(tail, "right")
    steps = (_SURPRISE + np.log2(max(row_count / size, 1))) / np.maximum(len(tail) - starts, _FEW)
    stretch = np.maximum(_EMPTY_STRETCH * (1 + 8 / size), np.maximum(steps, least_steps) * step)
    cuts = np.maximum(tail + stretch, rising[size // 2] + _LOWEST_CUT)
    ends = tail.searchsorted(cuts, "right")
    return float(cuts[np.argmax(ends - starts <= _MOST_INSIDE * (len(tail) - ends))])
