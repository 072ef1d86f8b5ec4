"""Sums a Gaussian kernel over the rows near a distinct row.

Each term is rounded to a whole number of small units, and a sum stays below 2 ** 53 of them. Such
numbers add up exactly, so the sum does not depend on the route that the search took.
"""

import math
from typing import NamedTuple

from aloof.engine.distance.boxes import Boxes
from aloof.engine.distance.estimates import Estimate
from aloof.engine.distance.exact import Exact, store_distances
from aloof.runtime.arrays import Approximate, Floats, Integers
from aloof.runtime.jit import compiled_methods, inline
from aloof.runtime.simd import Lanes, Mask, element, load, multiply_add, repeat, sum_lanes, where
from aloof.runtime.simd.operations import round_lanes

KERNEL_WIDTHS = 3  # The kernel ends at this many times its width.

_SQUARINGS = 6
_SERIES = tuple(1 / math.factorial(power) for power in range(9, -1, -1))


@compiled_methods
class KernelSum(NamedTuple):
    limits: Approximate
    open_limit: float
    sums: Floats  # group, lane; in units
    units: float  # how many of them make 1
    width: float
    exact: Exact
    distinct_rows: Floats
    copies: Floats  # one column; empty if no row has a copy
    query_distinct_rows: Integers  # group, lane
    distances: Floats  # room for one block's

    def accept(
        self, group: int, lane: int, block: int, members: Lanes, keys: Lanes, hits: Mask
    ) -> None:
        query = self.query_distinct_rows[group, lane]
        hits &= ~(members == query)
        rows = where(hits, members, query)
        store_distances(
            self.exact, self.distinct_rows, query, self.distinct_rows, rows, hits, self.distances, 0
        )
        distances = load(self.distances, 0)
        hits &= distances <= KERNEL_WIDTHS * self.width
        terms = round_lanes(_bell(where(hits, distances, 0) * (1 / self.width)) * self.units)
        if len(self.copies):
            terms = terms * element(self.copies, (rows, 0))
        self.sums[group, lane] += sum_lanes(where(hits, terms, 0))

    def screen(
        self,
        estimate: Estimate,
        queries: Approximate,
        group: int,
        boxes: Boxes,
        node: int,
        active: Mask,
    ) -> Mask:
        return active


@inline
def _bell(ratios: Lanes) -> Lanes:
    """`exp(-ratios ** 2)` to 13 digits, up to `KERNEL_WIDTHS`: a high root of it, then squared."""
    exponents = ratios * ratios * -(0.5**_SQUARINGS)
    values = repeat(0, ratios)
    for coefficient in _SERIES:
        values = multiply_add(values, exponents, coefficient)
    for _ in range(_SQUARINGS):
        values = values * values
    return values
