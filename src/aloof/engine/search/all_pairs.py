"""Shortlists from measuring every distinct row, which on a small table beats building anything."""

import math
from typing import NamedTuple

import numpy as np

from aloof.engine.distance.exact import Exact, add_term, distance, total_at
from aloof.engine.distance.margins import Rounding
from aloof.engine.search.candidates import Candidates, KeyedCandidates
from aloof.engine.search.selection import select
from aloof.engine.search.shortlists import DistinctRows, Query, Shortlist
from aloof.runtime.arrays import Approximate, Floats, Integers, aligned_empty
from aloof.runtime.jit import compiled_methods, inline, kernel
from aloof.runtime.simd import (
    LANES,
    Lanes,
    count_lanes,
    element,
    largest_lane,
    leading_lanes,
    load,
    load_column,
    minimum,
    ramp,
    repeat,
    store,
    store_chosen,
    to_single,
    where,
)

_MOST_MISSES = 4
_LISTED = -1
_NO_LENGTH = np.zeros(1, np.float32)
_LEAST_MIRRORED_COLUMNS = 12  # With fewer, a key is quicker to work out than to mirror.
_ROUNDING = Rounding()
_NO_PAIRS = np.empty((0, 0), np.float32)
_NO_BLOCKS = np.empty((0, 0, 0))


def in_columns(distinct_rows: Floats) -> Floats:
    """By block, column and lane. The spare lanes are NaN."""
    blocks: Floats = aligned_empty(
        (-(-len(distinct_rows) // LANES), distinct_rows.shape[1], LANES), float
    )
    _transpose(distinct_rows, blocks)
    return blocks


@kernel
def _transpose(distinct_rows: Floats, blocks: Floats) -> None:
    for block in range(len(blocks)):
        for lane in range(LANES):
            row = block * LANES + lane
            for column in range(distinct_rows.shape[1]):
                is_spare = row >= len(distinct_rows)
                blocks[block, column, lane] = math.nan if is_spare else distinct_rows[row, column]


@compiled_methods
class EveryRow(NamedTuple):
    blocks: Floats  # from `in_columns`; without any, the pairs are measured one by one
    pairs: Approximate  # the keys between distinct rows, if they were worked out beforehand
    found: KeyedCandidates  # one list, which at first has a key for every distinct row
    misses: Integers  # how many queries in succession `_blocks_in_reach` has not helped

    @classmethod
    def among(cls, table: DistinctRows, blocks: Floats | None, serves_all: bool) -> "EveryRow":
        """`blocks` are for a simple metric on rows without gaps."""
        count, columns = table.distinct_rows.shape
        lists = aligned_empty((3, (count // LANES + 2) * LANES), np.float32)
        counts = np.zeros(2, np.int32)
        listed = Candidates(lists[2:].view(np.int32), counts)
        found = KeyedCandidates(listed, lists[:1], _NO_LENGTH, _ROUNDING, lists[1])
        pairs = _NO_PAIRS
        if serves_all and blocks is not None and columns >= _LEAST_MIRRORED_COLUMNS:
            pairs = aligned_empty((len(blocks) * LANES,) * 2, np.float32)
            square = aligned_empty((LANES, LANES), np.float32)
            _fill_pairs(table.exact, table.distinct_rows, blocks, square, pairs)
        return cls(_NO_BLOCKS if blocks is None else blocks, pairs, found, counts[1:])

    def measure(
        self, table: DistinctRows, slot: int, query: Query, shortlist: Shortlist
    ) -> tuple[int, int]:
        found, limit = self.found, query.radius
        if len(self.blocks):
            limit = total_at(table.exact, query.radius)
            first, last = _blocks_in_reach(self, table.exact, query, limit)
            for block in range(first, last):
                store(
                    found.keys, (0, (block - first) * LANES), _keys(self, table.exact, query, block)
                )
            start, stop = first * LANES, min(last * LANES, len(table.distinct_rows))
        else:
            start, stop = 0, len(table.distinct_rows)
            for row in range(stop):
                length = distance(table.exact, query.rows, query.number, table.distinct_rows, row)
                found.keys[0, row] = length

        # The smallest keys of each lane are of different rows, and few enough to rank quickly.
        folds = (query.wanted + query.wanted // 3) // LANES + 1
        limit = min(limit, _bound(found, stop - start, query.wanted, folds, shortlist.weights))
        count = _keep_up_to(found, stop - start, limit, start)
        if query.rank == 0 and count > query.wanted + 3:
            bound = _bound(found, count, query.wanted, -(-count // LANES), shortlist.weights)
            count = _keep_up_to(found, count, bound, _LISTED)
        found.listed.counts[0] = count
        return found.measure(table, 0, query, shortlist)


@inline
def _keys(self: EveryRow, exact: Exact, query: Query, block: int) -> Lanes:
    if len(self.pairs):
        keys: Lanes = load(self.pairs, (query.own, block * LANES))
        return keys
    return _measure_block(exact, query.rows, query.number, self.blocks, block)


@inline
def _measure_block(exact: Exact, rows: Floats, row: int, blocks: Floats, block: int) -> Lanes:
    total = repeat(0, blocks)
    for column in range(blocks.shape[1]):
        difference = load(blocks, (block, column, 0)) - element(rows, (row, column))
        total = add_term(exact, total, difference, column)
    keys: Lanes = to_single(total)
    return keys


@kernel
def _fill_pairs(
    exact: Exact, distinct_rows: Floats, blocks: Floats, square: Approximate, pairs: Approximate
) -> None:
    """Each pair of blocks is measured once, and serves both."""
    for block in range(len(blocks)):
        for first in range(0, block * LANES + 1, LANES):
            for lane in range(min(LANES, len(distinct_rows) - first)):
                keys = _measure_block(exact, distinct_rows, first + lane, blocks, block)
                store(pairs, (first + lane, block * LANES), keys)
                store(square, (lane, 0), keys)
            for lane in range(LANES if first < block * LANES else 0):
                store(pairs, (block * LANES + lane, first), load_column(square, lane))


@inline
def _blocks_in_reach(self: EveryRow, exact: Exact, query: Query, limit: float) -> tuple[int, int]:
    """The first, and the one after the last, that the first column alone does not rule out.

    Distinct rows are sorted, so in one column or a time series that leaves only a few. Elsewhere it
    is not worth the time, and is soon given up.
    """
    blocks, home = self.blocks, query.own // LANES
    if query.own < 0 or self.misses[0] >= _MOST_MISSES:
        return 0, len(blocks)
    keys = _keys(self, exact, query, home)
    if count_lanes(keys > 0) >= query.wanted:
        limit = min(limit, largest_lane(where(keys > 0, keys, 0)))
    # Beyond float32's range a key is infinite, and so is this limit.
    limit = self.found.margins.doubtful_keys(limit, 0.0)[1]
    value, first, last = element(query.rows, (query.number, 0)), 0, 0
    for block in range(len(blocks)):
        below = element(blocks, (block, 0, LANES - 1)) - value
        above = element(blocks, (block, 0, 0)) - value
        first += (block < home) & (add_term(exact, 0.0, below, 0) > limit)
        last += (block <= home) | (add_term(exact, 0.0, above, 0) <= limit)
    self.misses[0] = self.misses[0] + 1 if 2 * (last - first) > len(blocks) else 0
    return first, last


@inline
def _bound(found: KeyedCandidates, count: int, wanted: int, folds: int, weights: Integers) -> float:
    """A key that `wanted` positive ones do not exceed, from the list folded into some vectors."""
    if wanted >= count:
        return math.inf
    folded = min(folds * LANES, count)
    for fold in range(0, folded, LANES):
        least = repeat(math.inf, found.keys)
        for first in range(fold, count, folds * LANES):
            keys = load(found.keys, (0, first))
            least = where(leading_lanes(count - first) & (keys > 0), minimum(keys, least), least)
        store(found.spare_keys, fold, least)
        store(weights, fold, repeat(1, weights))
    return select(found.spare_keys, weights, folded, wanted)


@inline
def _keep_up_to(found: KeyedCandidates, count: int, key: float, start: int) -> int:
    """The keys are those of the distinct rows from `start` on, unless it is `_LISTED`."""
    members, kept = found.listed.members, 0
    limit = found.margins.doubtful_keys(key, 0.0)[1]
    for first in range(0, count, LANES):
        keys = load(found.keys, (0, first))
        rows = load(members, (0, first)) if start == _LISTED else ramp(members) + (start + first)
        is_kept = leading_lanes(count - first) & (keys <= limit)
        if is_kept:
            store_chosen(found.keys, (0, kept), keys, is_kept)
            store_chosen(members, (0, kept), rows, is_kept)
            kept += count_lanes(is_kept)
    return kept
