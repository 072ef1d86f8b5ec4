"""Column statistics and ranks of scores, by passes over pages."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from aloof.partitioned.backends.tasks import Summary
from aloof.partitioned.pages import Pages, add_counts
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import kernel
from aloof.stats.columns import ColumnStatistics
from aloof.stats.ranking import Ranking

_MAGNITUDE = 0x7FFF_FFFF_FFFF_FFFF
_INFINITY = 0x7FF0_0000_0000_0000
_MOST_COUNTERS = 2**19  # in one pass of `_select`


def _select(pages: Pages, columns: Integers, ranks: Integers) -> Floats:
    """In each of the `columns`, the value that has that rank from the lowest. Gaps have none.

    Each pass counts the values by some more of their leading bits.
    """
    counters = min(_MOST_COUNTERS, max(int(pages.sizes.max()), 2**14)) // len(ranks)
    bits = min(max(counters.bit_length(), 4), 16)
    prefixes, ranks, shift = np.zeros(len(ranks), np.uint64), ranks.copy(), 64
    while shift:
        digits = min(bits, shift)
        shift -= digits
        ends = pages.total(
            "Ranking values", _count_digits, add_counts, columns, prefixes, shift, digits
        ).cumsum(axis=1)
        found = (ends <= ranks[:, None]).sum(axis=1)
        ranks -= np.where(found > 0, ends[np.arange(len(ranks)), found - 1], 0)
        prefixes = prefixes << np.uint64(digits) | found.astype(np.uint64)
    signed = (prefixes ^ np.uint64(2**63)).view(np.int64)
    return np.copysign(np.abs(signed).view(np.float64), signed)


def _count_digits(
    rows: Floats, columns: Integers, prefixes: Any, shift: int, digits: int
) -> Integers:
    counts = np.zeros((len(columns), 2**digits), np.int32)
    _count_matching(rows.view(np.int64), columns.copy(), prefixes.copy(), shift, digits, counts)
    return counts


@kernel
def _count_matching(
    bits: Integers, columns: Integers, prefixes: Any, shift: int, digits: int, counts: Integers
) -> None:
    last_digit = np.uint64(counts.shape[1] - 1)
    for row in range(len(bits)):
        for target in range(len(columns)):
            value = bits[row, columns[target]]
            magnitude = value & _MAGNITUDE
            # An unsigned number that sorts as the float does.
            key = np.uint64(-magnitude if value < 0 else magnitude) ^ np.uint64(1 << 63)
            key >>= np.uint64(shift)
            if magnitude <= _INFINITY and key >> np.uint64(digits) == prefixes[target]:
                counts[target, key & last_digit] += 1


class PagedStatistics(ColumnStatistics):
    def __init__(self, pages: Pages) -> None:
        self._pages, self.width = pages, pages.width

    def over_chunks(self, function: Callable[..., Summary], *given: Any) -> Iterator[Summary]:
        return self._pages.map("Measuring columns", function, *given)

    def values_at(self, columns: Integers, ranks: Integers) -> Floats:
        return _select(self._pages, np.tile(columns, 2), ranks.ravel()).reshape(2, -1)


class PagedRanking(Ranking):
    def __init__(self, pages: Pages) -> None:
        super().__init__(np.empty(0))
        self.pages = pages

    def over_chunks(self, function: Callable[..., Summary], *given: Any) -> Iterator[Summary]:
        return self.pages.map("Counting scores", _of_column, function, *given)

    def at(self, *ranks: int) -> list[float]:
        return _select(self.pages, np.zeros(len(ranks), np.int64), np.array(ranks)).tolist()

    def ascending(self, first: int) -> Iterator[Floats]:
        last, step = len(self) - 1, max(self.pages.backend.task_bytes // 32, 64)
        for start in range(first, max(last, first + 1), step):
            low, high = self.at(start, min(start + step, last))
            yield np.sort(np.concatenate([[low, high], *self.over_chunks(_between, low, high)]))


def _between(scores: Floats, low: float, high: float) -> Floats:
    return scores[(scores > low) & (scores < high)]


def _of_column(rows: Floats, function: Callable[..., Summary], *given: Any) -> Summary:
    return function(rows[:, 0], *given)
