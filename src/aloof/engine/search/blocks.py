"""Projected rows in blocks of `LANES` rows, column by column, and the comparison of two blocks."""

from typing import Any, NamedTuple

import numpy as np

from aloof.engine.collectors import Collector
from aloof.engine.distance.estimates import Estimate
from aloof.engine.distance.projection import ProjectedRows
from aloof.runtime.arrays import Approximate, Integers, aligned_empty
from aloof.runtime.jit import compiled_methods, inline, kernel
from aloof.runtime.simd import (
    LANES,
    Mask,
    element,
    first_lane,
    four_lanes,
    load,
    prefetch,
    repeat,
    store,
)
from aloof.runtime.threads import Workers


@compiled_methods
class Blocks(NamedTuple):
    values: Approximate  # block, column, lane
    lengths: Approximate  # block, lane
    own_terms: Approximate  # block, lane
    members: Integers  # block, lane: the row's number, or -1 in the spare lanes at the end

    def part(self, blocks: Any) -> "Blocks":
        return Blocks(*(array[blocks] for array in self))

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
        """Fill `keys[lane]` for each active query of a group, against a block of like rows.

        Returns the queries that have a key within their limit.
        """
        zero = repeat(0, keys)
        own_terms = load(rows.own_terms, (block, 0))
        found = 0
        while active:
            # Four queries at once share each load, and keep the arithmetic units from waiting.
            first, second, third, fourth, active = four_lanes(active)

            one = two = three = four = estimate.begin(zero)
            for column in range(rows.values.shape[1]):
                right = load(rows.values, (block, column, 0))
                left = repeat(element(self.values, (group, column, first)), zero)
                one = estimate.include(one, left, right, column)
                left = repeat(element(self.values, (group, column, second)), zero)
                two = estimate.include(two, left, right, column)
                left = repeat(element(self.values, (group, column, third)), zero)
                three = estimate.include(three, left, right, column)
                left = repeat(element(self.values, (group, column, fourth)), zero)
                four = estimate.include(four, left, right, column)

            for lane, total in ((first, one), (second, two), (third, three), (fourth, four)):
                result = estimate.finish(total, own_terms + element(self.own_terms, (group, lane)))
                store(keys, (lane, 0), result)
                found |= int((result <= element(limits, (group, lane))) != 0) << lane
        return found


def pack(
    projected_rows: ProjectedRows, order: Integers, bounds: Integers, workers: Workers
) -> Blocks:
    """Block `i` gets the rows `order[bounds[i]:bounds[i + 1]]`."""
    count, (_, columns), precision = (
        len(bounds) - 1,
        projected_rows.values.shape,
        projected_rows.values.dtype,
    )
    blocks = Blocks(
        aligned_empty((count, columns, LANES), precision),
        np.empty((count, LANES), precision),
        np.empty((count, LANES), precision),
        np.empty((count, LANES), np.int32),
    )
    workers.map_slices(
        lambda part: pack_blocks(projected_rows, order, bounds, part.start, part.stop, blocks),
        count,
        8192 // columns,
    )
    return blocks


def thinned(blocks: Blocks, most_members: int) -> Blocks:
    """Each block several times over, with its members shared out among the repeats."""
    shares, places = np.divmod(np.arange(LANES), most_members)
    repeated, first_lanes = np.nonzero((blocks.members >= 0) & (places == 0))
    repeats = blocks.part(repeated)
    repeats.members[shares != shares[first_lanes, None]] = -1
    return repeats


def full_bounds(rows: int) -> Integers:
    """The bounds that fill every block but the last."""
    return np.minimum(np.arange(0, rows + LANES, LANES), rows)


@kernel
def pack_blocks(
    projected_rows: ProjectedRows,
    order: Integers,
    bounds: Integers,
    first: int,
    last: int,
    blocks: Blocks,
) -> None:
    for block in range(first, last):
        for lane in range(LANES):
            # Spare lanes repeat the last row, so that they widen no box.
            position = bounds[block] + lane
            row = order[min(position, bounds[block + 1] - 1)]
            later = element(order, min(position + LANES, len(order) - 1))
            prefetch(projected_rows.values, (later, 0))
            prefetch(projected_rows.lengths, later)
            prefetch(projected_rows.own_terms, later)
            blocks.members[block, lane] = row if position < bounds[block + 1] else -1
            blocks.lengths[block, lane] = element(projected_rows.lengths, row)
            blocks.own_terms[block, lane] = element(projected_rows.own_terms, row)
            for column in range(projected_rows.values.shape[1]):
                blocks.values[block, column, lane] = element(projected_rows.values, (row, column))


@inline
def offer_keys(
    collector: Collector,
    group: int,
    found: Mask,
    row_members: Integers,
    block: int,
    keys: Approximate,
) -> None:
    """Hand the collector the rows of a block that are within the limits of the `found` queries."""
    members = load(row_members, (block, 0))
    while found:
        lane = first_lane(found)
        found &= found - 1
        result = load(keys, (lane, 0))
        hits = (members >= 0) & (result <= element(collector.limits, (group, lane)))
        collector.accept(group, lane, block, members, result, hits)
