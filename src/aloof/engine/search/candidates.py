"""Shortlists from the candidates that a search has listed."""

from typing import NamedTuple

import numpy as np

from aloof.engine.collectors.nearest import Nearest
from aloof.engine.distance.exact import distance, store_distances
from aloof.engine.distance.margins import Margins, Rounding
from aloof.engine.search.selection import select
from aloof.engine.search.shortlists import DistinctRows, Query, Shortlist, admit
from aloof.runtime.arrays import Approximate, Integers, aligned_empty
from aloof.runtime.jit import compiled_methods, inline
from aloof.runtime.simd import (
    LANES,
    count_lanes,
    element,
    first_lane,
    leading_lanes,
    load,
    store,
    store_chosen,
    where,
)


@compiled_methods
class Candidates(NamedTuple):
    members: Integers  # slot, candidate; `LANES` more can be read past the end of each list
    counts: Integers  # negative where a list overflowed

    def measure(
        self, table: DistinctRows, slot: int, query: Query, shortlist: Shortlist
    ) -> tuple[int, int]:
        listed = element(self.counts, slot)
        count = 0 if listed >= 0 else -1
        for first in range(0, listed, LANES):
            used = leading_lanes(listed - first)
            rows = where(used, load(self.members, (slot, first)), self.members[slot, first])
            used &= ~(rows == query.own)
            store_distances(
                table.exact,
                query.rows,
                query.number,
                table.distinct_rows,
                rows,
                used,
                shortlist.distances,
                count,
            )
            count = admit(shortlist, count, rows, used, query.radius)
        return count, 0


@compiled_methods
class KeyedCandidates(NamedTuple):
    """With their keys, which show that all but one or two cannot be the row of a given rank."""

    listed: Candidates
    keys: Approximate
    lengths: Approximate  # of each slot's projected row
    margins: Margins | Rounding
    spare_keys: Approximate

    @classmethod
    def of(cls, nearest: Nearest, slots: slice) -> "KeyedCandidates":
        return cls(
            Candidates(nearest.candidates[slots], nearest.counts[slots]),
            nearest.keys[slots],
            nearest.lengths.reshape(-1)[slots],
            nearest.margins,
            aligned_empty(nearest.keys.shape[1:], nearest.keys.dtype),
        )

    def measure(
        self, table: DistinctRows, slot: int, query: Query, shortlist: Shortlist
    ) -> tuple[int, int]:
        passed = 0
        if query.rank > 0:
            passed, only = _keep_doubtful(self, table, slot, query, shortlist)
            if only >= 0:
                length = distance(table.exact, query.rows, query.number, table.distinct_rows, only)
                shortlist.distances[0], shortlist.members[0] = length, only
                return 1, passed
        return self.listed.measure(table, slot, query, shortlist)[0], passed


@inline
def _keep_doubtful(
    self: KeyedCandidates, table: DistinctRows, slot: int, query: Query, shortlist: Shortlist
) -> tuple[int, int]:
    """Cut a list down to the distinct rows that may have the rank.

    Returns the rows that come before them and, if only one is left, that distinct row; or else -1.
    """
    members, count = self.listed.members, element(self.listed.counts, slot)
    table.weigh(members[slot], count, query.own, shortlist.weights)
    for first in range(0, count, LANES):
        store(self.spare_keys, first, load(self.keys, (slot, first)))
    key = select(self.spare_keys, shortlist.weights, count, query.rank)
    lowest, highest = self.margins.doubtful_keys(key, element(self.lengths, slot))
    if not highest < np.finfo(self.keys.dtype).max:  # too few rows, or too remote a query
        return 0, -1

    kept = passed = at_key = 0
    for first in range(0, count, LANES):
        keys, rows = load(self.keys, (slot, first)), load(members, (slot, first))
        used = leading_lanes(count - first) & ~(rows == query.own)
        # Found apart from the margins, so that it can be measured while they are worked out.
        is_at_key = used & (keys == key)
        if is_at_key:
            at_key = element(members, (slot, first + first_lane(is_at_key)))
        nearer = used & (keys < lowest)
        doubtful = used & ~nearer & (keys <= highest)
        while nearer and table.has_copies:
            passed += element(table.copies, element(members, (slot, first + first_lane(nearer))))
            nearer &= nearer - 1
        passed += count_lanes(nearer)
        store_chosen(members, (slot, kept), rows, doubtful)
        kept += count_lanes(doubtful)
    self.listed.counts[slot] = kept
    return passed, at_key if kept == 1 else -1
