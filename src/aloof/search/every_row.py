"""Shortlists from measuring every location, which on a small table beats building anything."""

import math
from typing import NamedTuple

import numpy as np

from aloof.arrays import Floats, Integers, aligned_empty
from aloof.jit import compiled_methods, inline, kernel
from aloof.metrics.exact import add_term, distance, total_at
from aloof.metrics.margins import Rounding
from aloof.search.candidates import Candidates, KeyedCandidates
from aloof.search.selection import select
from aloof.search.shortlists import Query, Shortlist, Table
from aloof.simd import (
    LANES,
    count_lanes,
    element,
    leading_lanes,
    load,
    minimum,
    ramp,
    repeat,
    store,
    store_chosen,
    to_single,
    where,
)

_NO_LENGTH = np.zeros(1, np.float32)
_NO_BLOCKS = np.empty((0, 0, 0))


def in_columns(locations: Floats) -> Floats:
    """By block, column and lane. The spare lanes are NaN."""
    blocks: Floats = aligned_empty((-(-len(locations) // LANES), locations.shape[1], LANES), float)
    _transpose(locations, blocks)
    return blocks


@kernel
def _transpose(locations: Floats, blocks: Floats) -> None:
    for block in range(len(blocks)):
        for lane in range(LANES):
            row = block * LANES + lane
            for column in range(locations.shape[1]):
                is_spare = row >= len(locations)
                blocks[block, column, lane] = math.nan if is_spare else locations[row, column]


@compiled_methods
class EveryRow(NamedTuple):
    blocks: Floats  # from `in_columns`; without any, the pairs are measured one by one
    found: KeyedCandidates  # one list, which at first has a key for every location

    @classmethod
    def among(cls, locations: int, blocks: Floats | None) -> "EveryRow":
        """`blocks` are for a simple metric on rows without gaps."""
        lists = aligned_empty((3, (locations // LANES + 2) * LANES), np.float32)
        listed = Candidates(lists[2:].view(np.int32), np.empty(1, np.int32))
        found = KeyedCandidates(listed, lists[:1], _NO_LENGTH, Rounding(), lists[1])
        return cls(_NO_BLOCKS if blocks is None else blocks, found)

    def measure(
        self, table: Table, slot: int, query: Query, shortlist: Shortlist
    ) -> tuple[int, int]:
        found, count = self.found, len(table.locations)
        limit = _fill_keys(self, table, query)
        # The smallest keys of each lane are of different rows, and few enough to rank quickly.
        folds = (query.wanted + query.wanted // 3) // LANES + 1
        limit = min(limit, _bound(found, count, query.wanted, folds, shortlist.weights))
        count = _keep_up_to(found, count, limit, True)
        if query.rank == 0 and count > query.wanted + 3:
            bound = _bound(found, count, query.wanted, -(-count // LANES), shortlist.weights)
            count = _keep_up_to(found, count, bound, False)
        found.listed.counts[0] = count
        return found.measure(table, 0, query, shortlist)


@inline
def _fill_keys(self: EveryRow, table: Table, query: Query) -> float:
    """Returns the key of the radius."""
    exact, blocks, keys = table.exact, self.blocks, self.found.keys
    if not len(blocks):
        for row in range(len(table.locations)):
            keys[0, row] = distance(exact, query.rows, query.number, table.locations, row)
        return query.radius
    for block in range(len(blocks)):
        total = repeat(0, blocks)
        for column in range(blocks.shape[1]):
            value = element(query.rows, (query.number, column))
            total = add_term(exact, total, load(blocks, (block, column, 0)) - value, column)
        store(keys, (0, block * LANES), to_single(total))
    return total_at(exact, query.radius)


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
def _keep_up_to(found: KeyedCandidates, count: int, key: float, is_whole_table: bool) -> int:
    members, kept = found.listed.members, 0
    limit = found.margins.doubtful_keys(key, 0.0)[1]
    for first in range(0, count, LANES):
        keys = load(found.keys, (0, first))
        rows = ramp(members) + first if is_whole_table else load(members, (0, first))
        is_kept = leading_lanes(count - first) & (keys <= limit)
        if is_kept:
            store_chosen(found.keys, (0, kept), keys, is_kept)
            store_chosen(members, (0, kept), rows, is_kept)
            kept += count_lanes(is_kept)
    return kept
