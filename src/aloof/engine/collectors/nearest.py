"""Collects candidates for the k nearest rows at a positive distance, with ties and all nearer.

Candidates are appended unsorted. Now and then a count against many thresholds at once finds a key
that k of them are under, which lowers the limit. Unlike a heap, this has no branch for each row
and no cost that grows with k.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from aloof.engine.distance.boxes import Boxes
from aloof.engine.distance.estimates import Estimate
from aloof.engine.distance.margins import Margins
from aloof.runtime.arrays import Approximate, Integers, aligned_empty
from aloof.runtime.jit import compiled_methods, inline, kernel
from aloof.runtime.simd import (
    LANES,
    Lanes,
    Mask,
    count_lanes,
    element,
    first_lane,
    lane,
    largest_lane,
    leading_lanes,
    load,
    maximum,
    minimum,
    multiply_add,
    ramp,
    repeat,
    store_chosen,
    where,
)
from aloof.runtime.threads import scratch_memory

# The count of a query whose list overflowed says why:
CROWDED = -1  # many rows tie, or nearly
BLURRED = -2  # the estimate is too coarse at this query's distances
MISGUESSED = -3  # it did not overflow, but started from a limit that may have been too low

# A list can pass its capacity by one block, and is then rewritten in whole vectors.
_PADDING = 2 * LANES


@compiled_methods
class Nearest(NamedTuple):
    wanted: int
    limits: Approximate
    open_limit: float
    margins: Margins
    lengths: Approximate
    keys: Approximate  # query, candidate; where query = group * LANES + lane
    candidates: Integers
    counts: Integers
    triggers: Integers  # the count at which the limit is next lowered

    def accept(
        self, group: int, lane: int, block: int, members: Lanes, keys: Lanes, hits: Mask
    ) -> None:
        query = np.uint64(group * LANES + lane)
        count = self.counts[query]
        store_chosen(self.keys, (query, count), keys, hits)
        store_chosen(self.candidates, (query, count), members, hits)
        self.counts[query] = count + count_lanes(hits)
        if self.counts[query] >= self.triggers[query]:
            _tighten(self, group, lane)

    def accept_row(self, group: int, lane: int, place: int, member: int, key: float) -> None:
        query = np.uint64(group * LANES + lane)
        count = np.uint64(self.counts[query])
        self.keys[query, count], self.candidates[query, count] = key, member
        self.counts[query] += 1
        if self.counts[query] >= self.triggers[query]:
            _tighten(self, group, lane)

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


def start_nearest(
    members: Integers,
    lengths: Approximate,
    margins: Margins,
    wanted: int,
    capacity: int,
    reach: float,
) -> Nearest:
    """Lists for queries in blocks, which look no farther than `reach`, in projected row units.

    The lists last until this thread starts others.
    """
    room = (members.size, _width(capacity))
    memory = scratch_memory(room[0] * room[1] * (lengths.itemsize + 4))
    keys = np.ndarray(room, lengths.dtype, memory)
    candidates = np.ndarray(room, np.int32, memory, keys.nbytes)
    collector = _with_lists(wanted, margins, lengths, keys, candidates)
    open_lists(collector, members, reach)
    return collector


def lasting_nearest(lengths: Approximate, margins: Margins, capacity: int) -> Nearest:
    """Lists in memory of their own, to be opened again and again."""
    room = (lengths.size, _width(capacity))
    keys, candidates = aligned_empty(room, lengths.dtype), aligned_empty(room, np.int32)
    return _with_lists(1, margins, lengths, keys, candidates)


def overflowed_candidates(nearest: Nearest, slot: int) -> Integers:
    """Of a list that has overflowed, and so lost its count: those that it surely held."""
    capacity = nearest.keys.shape[1] - _PADDING
    return nearest.candidates[slot, : capacity - capacity // 8]


def _width(capacity: int) -> int:
    """An odd number of cache lines. With an even one, the lists would compete for a few of the
    cache's places."""
    return (-(-(capacity + _PADDING) // 16) | 1) * 16


def _with_lists(
    wanted: int, margins: Margins, lengths: Approximate, keys: Approximate, candidates: Integers
) -> Nearest:
    largest = float(np.finfo(lengths.dtype).max)  # An infinite key is a pair that is never wanted.
    counts = np.empty(lengths.size, np.int32), np.empty(lengths.size, np.int32)
    return Nearest(
        wanted, np.empty_like(lengths), largest, margins, lengths, keys, candidates, *counts
    )


@kernel
def open_lists(self: Nearest, members: Integers, reach: float) -> None:
    for group in range(len(members)):
        for number in range(LANES):
            limit = self.margins.highest_key(reach, self.lengths[group, number])
            is_spare = members[group, number] < 0
            self.limits[group, number] = -math.inf if is_spare else min(limit, self.open_limit)
            self.counts[group * LANES + number] = 0
            self.triggers[group * LANES + number] = min(self.wanted + 1, _capacity(self))


@kernel
def finish_nearest(self: Nearest, first_group: int, last_group: int) -> None:
    """Drop the candidates that the last few have made needless."""
    for group in range(first_group, last_group):
        for number in range(LANES):
            if self.counts[group * LANES + number] > self.wanted + 3:
                _tighten(self, group, number)


@inline
def _capacity(self: Nearest) -> int:
    return self.keys.shape[1] - _PADDING


@inline
def next_trigger(self: Nearest, kept: int) -> int:
    """The count at which to lower a limit that has so many rows within it."""
    return min(kept + kept // 2 + 4, _capacity(self))


@inline
def _tighten(self: Nearest, group: int, number: int) -> None:
    query = np.uint64(group * LANES + number)
    length, limit = element(self.lengths, (group, number)), element(self.limits, (group, number))
    # Keys up to this may belong to rows at distance 0, which do not count.
    zero_key = self.margins.highest_key(0.0, length)
    bound = _bound(self, query, zero_key, limit)
    bound = self.margins.highest_key(self.margins.longest_distance(bound, length), length)
    if bound < limit:
        limit = bound

    count, kept, indistinct = self.counts[query], 0, 0
    for position in range(0, count, LANES):
        keys, members = load(self.keys, (query, position)), load(self.candidates, (query, position))
        within = leading_lanes(count - position) & (keys <= limit)
        store_chosen(self.keys, (query, kept), keys, within)
        store_chosen(self.candidates, (query, kept), members, within)
        kept += count_lanes(within)
        indistinct += count_lanes(within & (keys <= 64 * zero_key))
    is_full = kept >= _capacity(self) - _capacity(self) // 8
    self.limits[np.uint64(group), np.uint64(number)] = -math.inf if is_full else limit
    self.counts[query] = (BLURRED if 2 * indistinct > kept else CROWDED) if is_full else kept
    self.triggers[query] = next_trigger(self, kept)


@inline
def _bound(self: Nearest, query: Any, low: float, high: float) -> float:
    """A key, close to the smallest, that has `wanted` candidates above `low` under it."""
    count = self.counts[query]
    if high >= self.open_limit:
        highest = repeat(0, self.keys)
        for position in range(0, count, LANES):
            keys = where(leading_lanes(count - position), load(self.keys, (query, position)), 0)
            highest = maximum(keys, highest)
        high = largest_lane(highest)
    bound, needed = math.inf, -1
    while low < high:
        step = (high - low) * (1.0001 / (LANES - 1))
        thresholds = minimum(multiply_add(ramp(self.keys), step, low), high)
        tallies = repeat(0, self.counts)
        for position in range(count):
            key = element(self.keys, (query, position))
            tallies = where(thresholds >= key, tallies + 1, tallies)
        if needed < 0:
            needed = self.wanted + lane(tallies, 0)
        enough = tallies >= needed
        if not enough:
            break
        chosen = first_lane(enough)
        bound = high = lane(thresholds, chosen)
        # Ties, or keys too close to tell apart, leave a surplus that more rounds cannot remove.
        if lane(tallies, chosen) <= needed + needed // 8 + 1 or step <= high * 1e-4 or chosen == 0:
            break
        low = lane(thresholds, chosen - 1)
    return bound
