"""Samples that are the same on every run."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aloof.runtime.arrays import Integers

_GOLDEN_FRACTION = (5**0.5 - 1) / 2


def mixed_order(count: int) -> Integers:
    """Each number below `count` once, in strides so long that any stretch is a fair sample."""
    strides = range(int(0.618 * count), count + 1)
    return np.arange(count) * next(step for step in strides if math.gcd(step, count) == 1) % count


def sample_of(rows: NDArray[Any], size: int = 1024) -> NDArray[Any]:
    """At most `size` rows from all over a table, at no step that a period in it could match."""
    return rows if len(rows) <= size else rows[sample_positions(len(rows), size)]


def sample_positions(total: int, size: int) -> Integers:
    """One position in each of `size` equal stretches of `total` rows; all, if they are fewer."""
    edges = np.arange(min(size, total) + 1) * total // min(size, total)
    # A fixed stride could fall in step with the table, and meet the same hour of every day.
    shifts = np.arange(len(edges) - 1) * _GOLDEN_FRACTION % 1
    positions: Integers = edges[:-1] + (shifts * np.diff(edges)).astype(np.int64)
    return positions
