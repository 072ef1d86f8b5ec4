"""Samples that depend on a table's values alone, and never on the order of its rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.jit import kernel
from aloof.stats.sampling import sample_positions


class Sample(NamedTuple):
    """Distinct rows in lexicographic order, and how many times each was drawn."""

    rows: Floats
    copies: Integers

    def draw(self, size: int) -> tuple[Integers, "Sample"]:
        """`size` of the rows, counting copies: their numbers, and the sample that they make."""
        ends = np.cumsum(self.copies)
        drawn = np.searchsorted(ends, sample_positions(int(ends[-1]), size), "right")
        chosen, copies = np.unique(drawn, return_counts=True)
        return chosen, Sample(self.rows[chosen], copies.astype(self.copies.dtype))

    def thin(self, size: int) -> "Sample":
        """At most `size` of the rows, counting copies."""
        return self if _total(self.copies) <= size else self.draw(size)[1]

    def where(self, kept: Flags) -> "Sample":
        return Sample(self.rows[kept], self.copies[kept])

    def repeat(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values of the distinct rows, once for each copy."""
        return values.repeat(self.copies, axis=0)


@kernel
def _total(copies: Integers) -> int:
    total = 0
    for count in copies:
        total += count
    return total


@kernel
def quantile(values: Floats, share: float) -> float:
    """Rounded down to one of the values, which have no gaps. It reorders them."""
    return select(values, int(share * (len(values) - 1)))


@kernel
def select(values: Floats, rank: int) -> float:
    """The value of this rank, by Hoare's selection. It reorders the values."""
    first, last, seed = 0, len(values) - 1, 1
    while first < last:
        # Sorted rows give V-shaped values, on which any fixed choice of pivot is slow.
        seed = (seed * 1103515245 + 12345) & 0x7FFF_FFFF
        pivot, low, high = values[first + (seed * (last - first + 1) >> 31)], first, last
        while low <= high:
            while values[low] < pivot:
                low += 1
            while values[high] > pivot:
                high -= 1
            if low <= high:
                values[low], values[high] = values[high], values[low]
                low, high = low + 1, high - 1
        if high < rank:
            first = low
        if rank < low:
            last = high
    return float(values[rank])
