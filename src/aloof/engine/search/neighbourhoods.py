"""Queries and their neighbours, and how a shortlist is sorted into those."""

from typing import Any, NamedTuple

import numpy as np

from aloof.engine.search.selection import select
from aloof.engine.search.shortlists import DIGITS, Shortlist, admit
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import compiled_methods, inline, kernel
from aloof.runtime.simd import (
    LANES,
    element,
    lane,
    leading_lanes,
    load,
    repeat,
    store,
    sum_lanes,
    where,
)

_LONGEST_RANKED = 10 * LANES  # Ranking by counting is quadratic, but the fastest sort up to here.


class Queries(NamedTuple):
    rows: Floats  # as `IndexedRows.place` returns them, or a run of those
    own: Integers  # the distinct row that each one is, or -1 for a new row


@compiled_methods
class Neighbourhoods(NamedTuple):
    """The neighbours of a batch of queries, nearest first, and by distinct row where they tie.

    Those of `queries[i]` are the entries `offsets[i]` to `offsets[i + 1]`. A fitted row's own
    distinct row is among them only if it has copies.
    """

    queries: Integers  # distinct rows, or positions among the new rows
    own: Integers  # the distinct row of each query, or -1 for a new row
    offsets: Integers
    neighbours: Integers  # distinct rows
    distances: Floats
    copies: Integers  # the number of rows at every distinct row of the index
    has_copies: bool = True  # False spares `rows_at` a look at `copies`

    def rows_at(self, query: int, entry: int) -> int:
        """How many rows an entry stands for. A query is not its own neighbour. For kernels."""
        if not self.has_copies:
            return 1
        neighbour = element(self.neighbours, entry)
        return element(self.copies, neighbour) - (neighbour == element(self.own, query))


def neighbour_distances(batch: Neighbourhoods, count: int, mean: bool = False) -> Floats:
    """The distance to the `count`-th nearest row, copies included, or the mean up to it.

    Where gaps leave a query fewer neighbours than that, those that it has are used.
    """
    scores = np.empty(len(batch.queries))
    _aggregate(batch, count, mean, scores)
    return scores


@kernel
def _aggregate(batch: Neighbourhoods, count: int, mean: bool, scores: Floats) -> None:
    for query in range(len(scores)):
        taken, total, last = 0, 0.0, 0.0
        for entry in range(batch.offsets[query], batch.offsets[query + 1]):
            rows, last = min(batch.rows_at(query, entry), count - taken), batch.distances[entry]
            taken += rows
            total += rows * last
            if taken == count:
                break
        scores[query] = total / max(taken, 1) if mean else last


@inline
def list_neighbours(
    shortlist: Shortlist, count: int, wanted: int, batch: Neighbourhoods, start: int
) -> int:
    """Enter the members out to the `wanted`-th at a positive distance. Returns where they end."""
    distances, members = shortlist.distances, shortlist.members
    if count > 2 * wanted + LANES:
        count = _drop_farthest(shortlist, count, wanted)
    end, stop = start, start + count
    if count > _LONGEST_RANKED // 2:
        count = _place_by_digits(shortlist, count, batch, start)
    _place_by_rank(distances, members, count, batch, stop - count)
    while end < stop and batch.distances[end] == 0:
        end += 1
    end = min(end + wanted, stop)
    while end < stop and batch.distances[end] == batch.distances[end - 1]:
        end += 1
    return end


@inline
def _drop_farthest(shortlist: Shortlist, count: int, wanted: int) -> int:
    """Spares a remote query, to which all rows look alike, from sorting the whole table."""
    for first in range(0, count, LANES):
        lengths = load(shortlist.distances, first)
        store(shortlist.spare, first, lengths)
        store(shortlist.weights, first, where(lengths > 0, repeat(1, shortlist.weights), 0))
    radius, kept = select(shortlist.spare, shortlist.weights, count, wanted), 0
    for first in range(0, count, LANES):
        store(shortlist.distances, kept, load(shortlist.distances, first))
        members = load(shortlist.members, first)
        kept = admit(shortlist, kept, members, leading_lanes(count - first), radius)
    return kept


@inline
def _place_by_rank(
    distances: Floats, members: Integers, count: int, batch: Neighbourhoods, start: int
) -> None:
    """Put each candidate after as many others as come before it."""
    for first in range(0, count, LANES):
        lengths, rows = load(distances, first), load(members, first)
        nearer = tied = repeat(0, members)
        for position in range(count):
            nearer = where(lengths > distances[position], nearer + 1, nearer)
        # Ranks that add up to 0 + 1 + 2 + ... for the whole list have no tie to cut.
        if 2 * sum_lanes(where(leading_lanes(count - first), nearer, 0)) != count * (count - 1):
            for position in range(count):
                is_before = (lengths == distances[position]) & (rows > members[position])
                tied = where(is_before, tied + 1, tied)
        places = nearer + tied
        for number in range(min(LANES, count - first)):
            place = np.uint64(start + lane(places, number))
            batch.distances[place] = element(distances, first + number)
            batch.neighbours[place] = element(members, first + number)


@inline
def _place_by_digits(shortlist: Shortlist, count: int, batch: Neighbourhoods, start: int) -> int:
    """A radix sort by member and then by distance, in which those at distance 0 leave half-way.

    It ends there if the rest are few enough to rank, and returns how many are left to place.
    """
    for by_distance in (False, True):
        distances, members = _sort_by_digits(shortlist, count, by_distance)
        kept = 0
        for position in range(count):
            length, member = element(distances, position), element(members, position)
            if by_distance or length == 0:
                batch.distances[np.uint64(start)] = length
                batch.neighbours[np.uint64(start)] = member
                start += 1
            else:
                shortlist.distances[np.uint64(kept)] = length
                shortlist.members[np.uint64(kept)] = member
                kept += 1
        count = kept
        if count <= _LONGEST_RANKED:
            break
    return count


@inline
def _sort_by_digits(shortlist: Shortlist, count: int, by_distance: bool) -> tuple[Floats, Integers]:
    """Stable. Positive floats sort as their bits do. The result may be in the spare arrays."""
    distances, members, other_distances, other_members, places = shortlist
    first, varying = _bits(distances, members, np.int64(0), by_distance), 0
    for position in range(count):
        varying |= _bits(distances, members, position, by_distance) ^ first
    for shift in range(0, 64, 8):
        if not np.uint8(varying >> shift):
            continue
        for digit in range(DIGITS):
            places[digit] = 0
        for position in range(count):
            places[np.uint8(_bits(distances, members, position, by_distance) >> shift)] += 1
        total = 0
        for digit in range(DIGITS):
            places[digit], total = total, total + places[digit]
        for position in range(count):
            own_digit = np.uint8(_bits(distances, members, position, by_distance) >> shift)
            place = np.uint64(places[own_digit])
            places[own_digit] += 1
            other_distances[place] = element(distances, position)
            other_members[place] = element(members, position)
        distances, other_distances = other_distances, distances
        members, other_members = other_members, members
    return distances, members


@inline
def _bits(distances: Floats, members: Integers, position: Any, by_distance: bool) -> Any:
    bits = np.float64(element(distances, position)).view(np.int64)
    return bits if by_distance else np.int64(element(members, position))
