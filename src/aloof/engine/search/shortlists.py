"""A query's *shortlist*: the distinct rows that may be its neighbours, at their deciding distances.

A `ShortlistSource` makes shortlists, from the lists of a search or from the table itself, and
`Decider` turns them into answers.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from aloof.engine.distance.exact import Exact
from aloof.runtime.arrays import Floats, Integers, aligned_empty
from aloof.runtime.jit import compiled_methods, inline
from aloof.runtime.simd import (
    LANES,
    Lanes,
    Mask,
    count_lanes,
    element,
    load,
    repeat,
    store,
    store_chosen,
    where,
)

DIGITS = 256


@compiled_methods
class DistinctRows(NamedTuple):
    exact: Exact
    distinct_rows: Floats
    copies: Integers  # the number of rows at each distinct row
    has_copies: bool

    def weigh(self, members: Integers, count: int, own: int, weights: Integers) -> None:
        """Fill in the rows at the first `count` members, and 0 for the distinct row `own`."""
        if self.has_copies:  # One by one, since that is quicker than a vector's gather.
            for place in range(count):
                member = element(members, place)
                weights[np.uint64(place)] = element(self.copies, member) * (member != own)
        else:
            for first in range(0, count, LANES):
                store(weights, first, where(~(load(members, first) == own), repeat(1, weights), 0))


class Query(NamedTuple):
    """One query, and what its shortlist must hold. That never includes its own distinct row."""

    rows: Floats
    number: int  # among `rows`
    own: int
    wanted: int  # every distinct row out to this one among those at a positive distance,
    radius: float  # and within this
    rank: int  # if above 0, only the distance to this nearest row matters


class Shortlist(NamedTuple):
    distances: Floats
    members: Integers
    spare: Floats  # for `select` to spoil, with the weights
    weights: Integers
    places: Integers  # for each digit of a radix sort

    @classmethod
    def for_at_most(cls, distinct_rows: int) -> "Shortlist":
        size = (distinct_rows // LANES + 3) * LANES
        floats = aligned_empty((3, size), np.float64)
        integers = floats[2].view(np.int32)
        places = np.empty(DIGITS, np.int32)
        return cls(floats[0], integers[:size], floats[1], integers[size:], places)


class ShortlistSource(Protocol):
    def measure(
        self, table: DistinctRows, slot: int, query: Query, shortlist: Shortlist
    ) -> tuple[int, int]:
        """Fill the shortlist for the `slot`-th query, and return its length: -1 if it has none.

        Given a rank, a source may pass over rows that are surely nearer. It returns how many.
        """


@inline
def admit(shortlist: Shortlist, count: int, members: Lanes, used: Mask, radius: float) -> int:
    """Of the distances just stored after the first `count`, keep those that can be neighbours'."""
    lengths = load(shortlist.distances, count)
    used &= (lengths <= radius) & (lengths < math.inf)
    store_chosen(shortlist.distances, count, lengths, used)
    store_chosen(shortlist.members, count, members, used)
    return count + count_lanes(used)
