"""Shortlists of sparse rows: dot products discard, and the sum of squared differences decides.

A query q adds its products into a *key* for each row x, column by column: |x|² - 2 q·x. With |q|²
that is the squared distance d², to within e (|q|² + |x|²), where e counts the roundings of the
sums. As |x|² ≤ 2 |q|² + 2 d², the error is at most e (3 |q|² + 2 d²), whatever the other rows hold.
"""

import math
from typing import NamedTuple

import numpy as np

from aloof.engine.distance.placing import normalise_row
from aloof.engine.scanned.rows import Compressed
from aloof.engine.search.selection import select
from aloof.engine.search.shortlists import DistinctRows, Query, Shortlist
from aloof.runtime.arrays import Approximate, Floats, Integers
from aloof.runtime.jit import compiled_methods, inline, kernel
from aloof.runtime.simd import (
    LANES,
    element,
    first_lane,
    leading_lanes,
    load,
    minimum,
    repeat,
    store,
    where,
)


@compiled_methods
class Products(NamedTuple):
    rows: Compressed  # the distinct rows
    by_column: Compressed  # the same transposed, in the rare columns and the keys' precision
    longest_row: int  # in stored values
    queries: Compressed
    query_places: Integers  # for each of their entries, its line of `by_column`, or -1
    is_cosine: bool
    common_keys: Approximate  # without the rare columns; by slot and row, with `LANES` to spare
    keys: Approximate  # scratch for one of those lines, since a slot may be measured twice
    spare_keys: Approximate
    rounding: float  # of the keys' precision for each term, with room to spare
    underflow: float  # the most that its smallest numbers can lose in all

    def measure(
        self, table: DistinctRows, slot: int, query: Query, shortlist: Shortlist
    ) -> tuple[int, int]:
        first, last = self.queries.starts[query.number], self.queries.starts[query.number + 1]
        keys, row_count = self.keys, len(table.copies)
        for block in range(0, row_count, LANES):
            store(keys, block, load(self.common_keys, (slot, block)))
        own_square = _add_products(self, first, last)
        error = self.rounding * (self.longest_row + last - first + 8)
        noise = 3 * error * own_square + self.underflow

        # One more than is wanted, since one row may be at distance 0.
        key = _bound(keys, row_count, query.wanted + 1, self.spare_keys, shortlist.weights)
        reach = (key + own_square + noise) / (1 - 2 * error)
        reach = min(reach, 2 * query.radius if self.is_cosine else query.radius * query.radius)
        limit = reach * (1 + 3 * error) + noise - own_square

        count = 0
        for block in range(0, row_count, LANES):
            hits = leading_lanes(row_count - block) & (load(keys, block) <= limit)
            while hits:
                row = block + first_lane(hits)
                hits &= hits - 1
                total = _squared_distance(self.queries, first, last, self.rows, row)
                length = total / 2 if self.is_cosine else math.sqrt(total)
                shortlist.distances[count], shortlist.members[count] = length, row
                count += (row != query.own) & (length <= query.radius)
        return count, 0


@inline
def _add_products(self: Products, first: int, last: int) -> float:
    """Finish the keys of the query with these entries. Returns its |q|²."""
    starts, members, values = self.by_column
    own_square = 0.0
    for entry in range(first, last):
        value, place = self.queries.values[entry], self.query_places[entry]
        own_square += value * value
        if place >= 0:
            factor = self.keys.dtype.type(2 * value)
            for other in range(starts[place], starts[place + 1]):
                self.keys[np.uint32(element(members, other))] -= factor * element(values, other)
    return own_square


@inline
def _bound(
    keys: Approximate, count: int, wanted: int, spare: Approximate, weights: Integers
) -> float:
    """A key that `wanted` rows do not exceed: the least keys of some groups are of so many rows."""
    if wanted >= count:
        return math.inf
    groups = min((4 * wanted // LANES + 1) * LANES, count)
    for group in range(0, groups, LANES):
        least = repeat(math.inf, keys)
        for block in range(group, count, groups):
            least = where(leading_lanes(count - block), minimum(load(keys, block), least), least)
        store(spare, group, least)
        store(weights, group, repeat(1, weights))
    return select(spare, weights, groups, wanted)


@inline
def _squared_distance(
    left: Compressed, first: int, last: int, right: Compressed, row: int
) -> float:
    """Summed from left to right like the dense distance, to which a shared zero adds nothing."""
    other, end, total = right.starts[row], right.starts[row + 1], 0.0
    while first < last and other < end:
        ours, theirs = element(left.columns, first), element(right.columns, other)
        takes_left, takes_right = ours <= theirs, theirs <= ours
        difference = takes_left * element(left.values, first) - takes_right * element(
            right.values, other
        )
        total += difference * difference
        first, other = first + takes_left, other + takes_right
    for value in left.values[first:last]:
        total += value * value
    for value in right.values[other:end]:
        total += value * value
    return total


@kernel
def sum_squares(rows: Compressed, squares: Approximate) -> None:
    for row in range(len(rows.starts) - 1):
        total = 0.0
        for value in rows.values[rows.starts[row] : rows.starts[row + 1]]:
            total += value * value
        squares[row] = total


@kernel
def normalise_rows(starts: Integers, values: Floats) -> int:
    """In place. Stops at a row that is all zeros, and returns its number; else -1."""
    for row in range(len(starts) - 1):
        if not normalise_row(values[starts[row] : starts[row + 1]]):
            return row
    return -1
