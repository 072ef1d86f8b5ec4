"""Turns shortlists into answers: neighbourhoods, the distance to the k-th row, or a count."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from aloof.engine.search.neighbourhoods import Neighbourhoods, Queries, list_neighbours
from aloof.engine.search.selection import select
from aloof.engine.search.shortlists import DistinctRows, Query, Shortlist, ShortlistSource
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import UncheckedCalls, inline, kernel
from aloof.runtime.simd import LANES, element, prefetch

LARGEST_BATCH = 2**19  # entries, of 12 bytes each


class Decider:
    """For one thread at a time. `numbers` has the query in each slot of the source, or -1."""

    def __init__(
        self,
        table: DistinctRows,
        source: ShortlistSource,
        longest: int,
        calls: UncheckedCalls | None = None,
    ) -> None:
        """`longest` is the most distinct rows that the source can put on a shortlist."""
        self._table, self._source, self._longest = table, source, longest
        self._shortlist = Shortlist.for_at_most(longest)
        self._call: Callable[..., Any] = operator.call if calls is None else calls.call

    def neighbourhoods(
        self, queries: Queries, numbers: Integers, wanted: int, radius: float, room: int
    ) -> Iterator[Neighbourhoods]:
        """Every row within `radius`, out to the `wanted`-th distinct row at a positive distance.

        The first batch has `room` for so many entries. If they need more, others follow.
        """
        table, slot, slots = self._table, 0, len(numbers)
        while True:
            served, own = np.empty(slots, np.int32), np.empty(slots, np.int32)
            offsets, size = np.empty(slots + 1, np.int64), room + self._longest + 1
            neighbours, distances = np.empty(size, np.int32), np.empty(size)
            batch = Neighbourhoods(
                served, own, offsets, neighbours, distances, table.copies, table.has_copies
            )
            slot, count = self._call(
                _fill_batch,
                self._table,
                self._source,
                self._shortlist,
                queries,
                numbers,
                slot,
                wanted,
                radius,
                batch,
            )
            for entries in (neighbours, distances):
                entries.resize(offsets[count], refcheck=False)  # A slice would hold the rest too.
            yield Neighbourhoods(
                served[:count],
                own[:count],
                offsets[: count + 1],
                neighbours,
                distances,
                table.copies,
                table.has_copies,
            )
            if slot == slots:
                return
            room = min(4 * room, LARGEST_BATCH)

    def kth_distances(self, queries: Queries, numbers: Integers, rank: int, out: Floats) -> None:
        """To the `rank`-th nearest other row; to the farthest if there are fewer; or else 0."""
        self._call(
            _find_kth, self._table, self._source, self._shortlist, queries, numbers, rank, out
        )

    def counts(
        self, queries: Queries, numbers: Integers, radius: float, enough: int, out: Integers
    ) -> None:
        """The rows within `radius`, a query's own included, or `enough` if there are more."""
        self._call(
            _count,
            self._table,
            self._source,
            self._shortlist,
            queries,
            numbers,
            radius,
            enough,
            out,
        )


@kernel
def _fill_batch(
    table: DistinctRows,
    source: ShortlistSource,
    shortlist: Shortlist,
    queries: Queries,
    numbers: Integers,
    first_slot: int,
    wanted: int,
    radius: float,
    batch: Neighbourhoods,
) -> tuple[int, int]:
    """Returns the first slot that there was no room for, and how many queries were served."""
    served = batch.offsets[0] = 0
    for slot in range(first_slot, len(numbers)):
        number = numbers[slot]
        _look_ahead(queries, numbers, slot)
        if number < 0:
            continue
        query = Query(queries.rows, number, element(queries.own, number), wanted, radius, 0)
        count = source.measure(table, slot, query, shortlist)[0]
        if count < 0:
            continue
        if _own_rows(table, query.own) > 1:
            shortlist.distances[count], shortlist.members[count] = 0.0, query.own
            count += 1
        if batch.offsets[served] + count > len(batch.neighbours):
            return slot, served
        batch.queries[served], batch.own[served] = number, query.own
        end = list_neighbours(shortlist, count, wanted, batch, batch.offsets[served])
        served += 1
        batch.offsets[served] = end
    return len(numbers), served


@kernel
def _find_kth(
    table: DistinctRows,
    source: ShortlistSource,
    shortlist: Shortlist,
    queries: Queries,
    numbers: Integers,
    rank: int,
    out: Floats,
) -> None:
    for slot, number in enumerate(numbers):
        prefetch(out, _look_ahead(queries, numbers, slot))
        if number < 0:
            continue
        own = element(queries.own, number)
        left = rank - max(_own_rows(table, own) - 1, 0)
        out[number] = 0.0
        if left > 0:
            query = Query(queries.rows, number, own, left, math.inf, left)
            count, passed = source.measure(table, slot, query, shortlist)
            if count == 1:
                out[number] = shortlist.distances[0]
            elif count > 1:
                left = min(left - passed, _weigh(table, shortlist, count))
                out[number] = select(shortlist.distances, shortlist.weights, count, left)


@kernel
def _count(
    table: DistinctRows,
    source: ShortlistSource,
    shortlist: Shortlist,
    queries: Queries,
    numbers: Integers,
    radius: float,
    enough: int,
    out: Integers,
) -> None:
    for slot, number in enumerate(numbers):
        query = Query(queries.rows, number, element(queries.own, number), enough, radius, 0)
        count = source.measure(table, slot, query, shortlist)[0]
        out[number] = min(_own_rows(table, query.own) + _weigh(table, shortlist, count), enough)


@inline
def _look_ahead(queries: Queries, numbers: Integers, slot: int) -> int:
    """Queries come in the tree's order, so each would wait for memory. Its neighbours are the
    queries around it, so they are fetched too."""
    later: int = element(numbers, min(slot + LANES, len(numbers) - 1))
    prefetch(queries.rows, (later, 0))
    prefetch(queries.own, later)
    return later


@inline
def _own_rows(table: DistinctRows, own: int) -> int:
    return 0 if own < 0 else element(table.copies, own) if table.has_copies else 1


@inline
def _weigh(table: DistinctRows, shortlist: Shortlist, count: int) -> int:
    """Fill in the rows at each member, and return their sum."""
    table.weigh(shortlist.members, count, -1, shortlist.weights)
    total = 0 if table.has_copies else count
    for place in range(count if table.has_copies else 0):
        total += element(shortlist.weights, place)
    return total
