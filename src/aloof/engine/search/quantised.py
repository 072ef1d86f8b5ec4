"""Blocks of projected rows in 16-bit integers, for a quicker dense Euclidean search.

A row becomes whole multiples of a *step* of its own, so that a wild row coarsens no other. The key
of two rows a and b is `|a|^2 + |b|^2 - 2ab`, with each sum taken in integers.

**The sums are exact.** The step is long enough for no value to pass 2^15 - 1 and, even if rounding
adds half a step in each column, for the row to be at most 46,340 steps long. By the Cauchy-Schwarz
inequality no dot product then passes 46,340^2, which is less than 2^31.

**The keys are within `quantised_margins`.** Quantising moves each row by at most `error` times its
length, as is measured. If the query's length is L and the pair's distance r, the other row's length
is at most L + r, so by the triangle inequality r changes by at most `error * (2L + r)`. That adds
to the `shift` and `stretch` of the float32 rows. What remains is the rounding of three exact sums
into a key: 3 roundings for each, 1 to add the squares, and a last one of at most twice their sum.
So the key is off by at most 9 roundings of `|a|^2 + |b|^2`, which is at most `3L^2 + 2r^2`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from aloof.engine.distance.estimates import Estimate
from aloof.engine.distance.margins import Margins
from aloof.engine.search.blocks import Blocks
from aloof.runtime.arrays import Approximate, Integers, aligned_empty
from aloof.runtime.jit import compiled_methods, inline, kernel
from aloof.runtime.simd import (
    LANES,
    Lanes,
    Mask,
    absolute,
    element,
    load,
    maximum,
    multiply_add,
    multiply_add_pairs,
    repeat,
    round_lanes,
    square_root,
    store,
    to_pairs,
    to_single,
    where,
)
from aloof.runtime.threads import Workers

MOST_COLUMNS = 2**16  # Up to here `error` is under 0.4%, and a tenth more covers its products.

# In steps. Each is 1 short of its limit, which covers the rounding of lengths and of steps.
_LARGEST_VALUE, _LONGEST_ROW = 32_766, 46_339
_SHORTEST_ROW = 2.0**-60  # A shorter one becomes 0, so that no step underflows.
_UNIT = 2.0**-24  # one rounding of a float32


@compiled_methods
class QuantisedBlocks(NamedTuple):
    """Serves a dense search as `Blocks` do."""

    values: Integers  # block, pair of columns, lane
    lengths: Approximate
    own_terms: Approximate
    members: Integers
    steps: Approximate  # block, lane
    errors: Approximate  # block, lane: how far the row has moved, as a share of its length
    by_row: Integers  # block, lane, pair of columns; four queries then read no others' values

    def estimate_keys(
        self,
        estimate: Estimate,
        group: int,
        active: Mask,
        rows: Any,
        block: int,
        limits: Approximate,
        keys: Approximate,
    ) -> Mask:
        own_terms, steps = load(rows.own_terms, (block, 0)), load(rows.steps, (block, 0))
        found = 0
        for first in range(0, LANES, 4):
            if not active >> first & 0b1111:
                continue
            one = two = three = four = repeat(0, rows.values)
            for pair in range(rows.values.shape[1]):
                right = load(rows.values, (block, pair, 0))
                left = element(self.by_row, (group, first, pair))
                one = multiply_add_pairs(right, left, one)
                left = element(self.by_row, (group, first + 1, pair))
                two = multiply_add_pairs(right, left, two)
                left = element(self.by_row, (group, first + 2, pair))
                three = multiply_add_pairs(right, left, three)
                left = element(self.by_row, (group, first + 3, pair))
                four = multiply_add_pairs(right, left, four)

            for lane, total in (
                (first, one),
                (first + 1, two),
                (first + 2, three),
                (first + 3, four),
            ):
                products = to_single(total) * steps * element(self.steps, (group, lane))
                squares = own_terms + element(self.own_terms, (group, lane))
                result = estimate.finish(products, squares)
                store(keys, (lane, 0), result)
                found |= int((result <= element(limits, (group, lane))) != 0) << lane
        return found


def usual_error(columns: int) -> float:
    """About the `error` of a table in which no value makes up most of its row."""
    return math.sqrt(columns / 12) / _LONGEST_ROW  # Rounding has a variance of 1/12.


def quantised_margins(direct: Margins, error: float) -> Margins:
    """From the margins of the direct estimate on the float32 rows."""
    cancelled = 9 * _UNIT
    return Margins(
        is_squared=True,
        stretch=direct.stretch * (1 + 1.1 * (error + 2 * cancelled)),
        shift=direct.shift + 2.2 * error,
        floor=direct.floor + 2.2 * _SHORTEST_ROW,
        noise=3.3 * cancelled,
    )


def quantise(blocks: Blocks, workers: Workers) -> QuantisedBlocks:
    count, columns, _ = blocks.values.shape
    pairs = (columns + 1) // 2
    own_terms, steps, errors = np.empty((3, count, LANES), np.float32)
    quantised = QuantisedBlocks(
        values=aligned_empty((count, pairs, LANES), np.int32),
        lengths=blocks.lengths,
        own_terms=own_terms,
        members=blocks.members,
        steps=steps,
        errors=errors,
        by_row=np.empty((count, LANES, pairs), np.int32),
    )
    workers.map_slices(
        lambda part: _quantise_blocks(blocks, part.start, part.stop, quantised),
        count,
        2**14 // columns + 1,
    )
    return quantised


def quantise_queries(blocks: Blocks, error: float) -> QuantisedBlocks:
    """For margins made for a table's `error`. A query that moves farther counts as longer."""
    queries = quantise(blocks, Workers(1))
    return queries._replace(lengths=queries.lengths * np.maximum(queries.errors / error, 1))


@kernel
def _quantise_blocks(blocks: Blocks, first: int, last: int, quantised: QuantisedBlocks) -> None:
    columns, zero = blocks.values.shape[1], repeat(0, blocks.values)
    longest = _LONGEST_ROW - math.sqrt(columns) / 2
    for block in range(first, last):
        largest, lengths = zero, load(blocks.lengths, (block, 0))
        for column in range(columns):
            largest = maximum(absolute(load(blocks.values, (block, column, 0))), largest)
        # A query of infinite length becomes 0 too. Its margins allow any key.
        is_kept = (lengths >= _SHORTEST_ROW) & (lengths < math.inf)
        steps = where(is_kept, maximum(lengths / longest, largest / _LARGEST_VALUE), 0)
        factors = where(is_kept, repeat(1, zero) / steps, 0)

        squares, lost = repeat(0, quantised.values), zero
        for pair in range(quantised.values.shape[1]):
            one, lost = _round(load(blocks.values, (block, 2 * pair, 0)) * factors, lost)
            other = zero
            if 2 * pair + 1 < columns:
                other, lost = _round(load(blocks.values, (block, 2 * pair + 1, 0)) * factors, lost)
            pairs = to_pairs(one, other)
            store(quantised.values, (block, pair, 0), pairs)
            squares = multiply_add_pairs(pairs, pairs, squares)
        for lane in range(LANES):
            for pair in range(quantised.values.shape[1]):
                quantised.by_row[block, lane, pair] = element(quantised.values, (block, pair, lane))

        store(quantised.steps, (block, 0), steps)
        store(quantised.own_terms, (block, 0), to_single(squares) * steps * steps)
        # The values were rounded twice on their way to being measured in steps.
        errors = where(is_kept, square_root(lost) * steps / lengths, 0) + 2 * _UNIT
        store(quantised.errors, (block, 0), errors)


@inline
def _round(values: Lanes, lost: Lanes) -> tuple[Lanes, Lanes]:
    """The nearest whole numbers; and `lost`, plus the squares of their distances."""
    whole = round_lanes(values)
    return whole, multiply_add(values - whole, values - whole, lost)
