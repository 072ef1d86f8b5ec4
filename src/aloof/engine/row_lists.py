"""Neighbours as lists of the table's own row numbers, for callers that know nothing of copies."""

from typing import NamedTuple

import numpy as np

from aloof.engine.interface import NeighbourIndex
from aloof.engine.search.neighbourhoods import Neighbourhoods, Queries
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import element


class RowLists(NamedTuple):
    """Query i has the entries from `starts[i]` to `starts[i + 1]`, nearest first."""

    starts: Integers
    rows: Integers
    distances: Floats

    @classmethod
    def empty(cls, starts: Integers) -> "RowLists":
        return cls(starts, np.empty(starts[-1], np.int64), np.empty(starts[-1]))


class RowLister:
    """Without queries it lists the neighbours of each row of the table, in the table's order.

    Such a row is first in its own list if `with_self`, and otherwise left out. Its copies are not.
    """

    def __init__(self, index: NeighbourIndex) -> None:
        self.index = index
        if len(index.copies) == len(index.inverse):
            rows = np.empty(len(index.inverse), np.int32)
            rows[index.inverse] = np.arange(len(rows))
        else:
            rows = np.argsort(index.inverse, kind="stable").astype(np.int32)
        self._members = Members(np.append(0, np.cumsum(index.copies)), rows)

    def nearest(self, count: int, queries: Queries | None, with_self: bool) -> RowLists:
        """Exactly `count` each, of which there must be so many. Ties go by the rows' values."""
        total = len(self.index.inverse if queries is None else queries.own)
        lists = RowLists.empty(np.arange(total + 1) * count)
        graph = self.index.nearest(max(count - with_self, 1), queries)
        graph.visit(lambda batch: _fill(batch, self._members, with_self, lists))
        return lists

    def within(self, radius: float, queries: Queries | None, with_self: bool) -> RowLists:
        index = self.index
        counts = np.empty(len(index.copies if queries is None else queries.own), np.int64)
        batches: list[Neighbourhoods] = []

        def count_and_keep(batch: Neighbourhoods) -> None:
            _count_rows(batch, counts)
            batches.append(batch)

        index.within(radius, queries).visit(count_and_keep)
        lengths = counts[index.inverse] + with_self if queries is None else counts
        lists = RowLists.empty(np.append(0, np.cumsum(lengths)))
        index.workers.map(lambda batch: _fill(batch, self._members, with_self, lists), batches)
        return lists


class Members(NamedTuple):
    """The rows at distinct row i are `rows[starts[i] : starts[i + 1]]`."""

    starts: Integers
    rows: Integers


@kernel
def _count_rows(batch: Neighbourhoods, counts: Integers) -> None:
    for query in range(len(batch.queries)):
        total = 0
        for entry in range(batch.offsets[query], batch.offsets[query + 1]):
            total += batch.rows_at(query, entry)
        counts[batch.queries[query]] = total


@kernel
def _fill(batch: Neighbourhoods, members: Members, with_self: bool, lists: RowLists) -> None:
    for query in range(len(batch.queries)):
        own = batch.own[query]
        if own < 0:
            number = batch.queries[query]
            _fill_one(
                batch, query, members, -1, lists, lists.starts[number], lists.starts[number + 1]
            )
            continue
        for row in members.rows[members.starts[own] : members.starts[own + 1]]:
            place = lists.starts[row]
            if with_self:
                lists.rows[place], lists.distances[place] = row, 0.0
            _fill_one(batch, query, members, row, lists, place + with_self, lists.starts[row + 1])


@inline
def _fill_one(
    batch: Neighbourhoods,
    query: int,
    members: Members,
    left_out: int,
    lists: RowLists,
    place: int,
    end: int,
) -> None:
    for entry in range(batch.offsets[query], batch.offsets[query + 1]):
        first = element(batch.neighbours, entry)
        last = first + 1
        if batch.has_copies:
            first, last = element(members.starts, first), element(members.starts, last)
        for member in range(first, last):
            if place == end:
                return
            row = element(members.rows, member)
            lists.rows[np.uint64(place)] = row
            lists.distances[np.uint64(place)] = element(batch.distances, entry)
            place += row != left_out
