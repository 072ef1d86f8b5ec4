"""The dense scan over quantised rows: integers rule out most pairs, and the rest get float32 keys.

The pairs that are left are few and scattered. Taken one by one, each would cost a wrong branch and
a wait for memory. So they are listed, and each step runs over the whole list without branching.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from aloof.engine.collectors import RowCollector
from aloof.engine.search.quantised import QuantisedBlocks
from aloof.runtime.arrays import Approximate, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import (
    ALL_LANES,
    LANES,
    Lanes,
    element,
    first_lane,
    load,
    maximum,
    multiply_add,
    repeat,
    sum_lanes,
    to_single,
)

_LISTED_QUERIES = LANES  # With more at a time, the limits that let them through would be stale.


class Doubtful(NamedTuple):
    """Pairs of queries with the rows of one block. A query's slot is `group * LANES + lane`."""

    queries: Integers  # a slot, above a mask of the block's lanes
    pairs: Integers  # slot * LANES + the row's lane
    keys: Approximate  # of each pair
    within: Integers  # the places in `pairs` of those within a limit

    @classmethod
    def empty(cls) -> "Doubtful":
        queries = _LISTED_QUERIES + LANES
        pairs, within = np.empty((2, queries * LANES), np.int64)
        return cls(np.empty(queries, np.int64), pairs, np.empty(len(pairs), np.float32), within)


@kernel
def scan_filtered(
    queries: QuantisedBlocks,
    first_group: int,
    last_group: int,
    rows: QuantisedBlocks,
    visits: Integers,
    both_ways: bool,
    collector: RowCollector,
    doubtful: Doubtful,
) -> None:
    """As `dense._scan`."""
    limits = collector.limits
    for block in visits:
        listed: Any = np.int64(0)  # Not a literal, for which the helpers would compile again.
        stop = min(last_group, block + 1) if both_ways else last_group
        for group in range(first_group, stop):
            row_limits = load(limits, (block, 0)) if both_ways else repeat(-math.inf, limits)
            listed = _list_queries(
                queries, group, rows, block, limits, row_limits, doubtful, listed
            )
            if listed < _LISTED_QUERIES and group < stop - 1:
                continue
            count, listed = _list_pairs(doubtful, listed), 0
            _measure_pairs(queries, rows, block, doubtful, count)
            for side in range(1 + both_ways):
                members = queries.members if side else rows.members
                _offer_pairs(collector, members, block, side == 1, doubtful, count)


@inline
def _list_queries(
    queries: QuantisedBlocks,
    group: int,
    rows: QuantisedBlocks,
    block: int,
    limits: Approximate,
    row_limits: Lanes,
    doubtful: Doubtful,
    listed: int,
) -> int:
    """List the queries of a group with a lower bound within their limit or a row's."""
    own_terms = load(rows.floors, (block, 0))
    steps = load(rows.steps, (block, 0)) * -2
    for first in range(0, LANES, 4):
        one, two, three, four = queries.products(group, first, rows.values, block)
        for lane, total in ((first, one), (first + 1, two), (first + 2, three), (first + 3, four)):
            own_term = element(queries.floors, (group, lane))
            step = element(queries.steps, (group, lane))
            bounds = multiply_add(to_single(total) * steps, step, own_terms + own_term)
            passed = bounds <= maximum(row_limits, element(limits, (group, lane)))
            doubtful.queries[np.uint64(listed)] = (group * LANES + lane) << LANES | passed
            listed += passed != 0
    return listed


@inline
def _list_pairs(doubtful: Doubtful, listed: int) -> int:
    """One for each bit of each listed query's mask."""
    place = count = 0
    while place < listed:
        entry = element(doubtful.queries, place)
        doubtful.pairs[np.uint64(count)] = (entry >> LANES) * LANES + first_lane(entry)
        entry = doubtful.queries[np.uint64(place)] = entry & (entry - 1)
        place += entry & ALL_LANES == 0
        count += 1
    return count


@inline
def _measure_pairs(
    queries: QuantisedBlocks, rows: QuantisedBlocks, block: int, doubtful: Doubtful, count: int
) -> None:
    for place in range(count):
        slot, lane = divmod(element(doubtful.pairs, place), LANES)
        total = repeat(0, doubtful.keys)
        for first in range(0, rows.floats.shape[2], LANES):
            left = load(queries.floats, (0, slot, first))
            difference = left - load(rows.floats, (block, lane, first))
            total = multiply_add(difference, difference, total)
        doubtful.keys[place] = sum_lanes(total)


@inline
def _offer_pairs(
    collector: RowCollector,
    members: Integers,
    block: int,
    is_mirrored: bool,
    doubtful: Doubtful,
    count: int,
) -> None:
    """If `is_mirrored`, the block's rows are the ones that collect, except from each other."""
    kept = 0
    for place in range(count):
        slot, lane = divmod(element(doubtful.pairs, place), LANES)
        limit = element(collector.limits, (0, block * LANES + lane if is_mirrored else slot))
        doubtful.within[np.uint64(kept)] = place
        kept += (doubtful.keys[place] <= limit) & (not is_mirrored or slot // LANES != block)
    for place in doubtful.within[:kept]:
        slot, lane = divmod(element(doubtful.pairs, place), LANES)
        query, row = (block * LANES + lane, slot) if is_mirrored else (slot, block * LANES + lane)
        key, member = element(doubtful.keys, place), element(members, (0, row))
        if member >= 0 and key <= element(collector.limits, (0, query)):
            collector.accept_row(query // LANES, query % LANES, row, member, key)
