"""Rows sorted by the site that they stand at, and the value that neighbouring sites lead one to
expect. A site is a distinct pair of coordinates, or a node of a graph."""

import math
from typing import NamedTuple

import numpy as np

from aloof.engine import Neighbourhoods
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import element


class Sites(NamedTuple):
    order: Integers  # the rows by site and then by their values, so never by the table's order
    starts: Integers  # site i has the rows from `starts[i]` to `starts[i + 1]` of that order
    values: Floats  # the attributes in that order

    @classmethod
    def sort(cls, sites: Integers, counts: Integers, values: Floats) -> "Sites":
        """`sites` has each row's site, and `counts` the number of rows at every site."""
        starts = np.zeros(len(counts) + 1, np.int64)
        np.cumsum(counts, out=starts[1:])
        order = np.empty(len(sites), np.int64)
        order[starts[sites]] = np.arange(len(sites))
        if counts.max() > 1:
            sharing = np.flatnonzero(counts[sites] > 1)
            keys = (*values[sharing].T, sites[sharing])
            order[np.repeat(counts > 1, counts)] = sharing[np.lexsort(keys)]
        return cls(order, starts, np.ascontiguousarray(values[order]))

    def expect(self, batch: Neighbourhoods, median: bool, expected: Floats) -> None:
        """Write the mean or median of each neighbourhood's rows, or NaN if it has none.

        A new row's goes to its number. A site's goes to each of its rows, in the sorted order, and
        leaves that row itself out.
        """
        _expect(batch, self, median, np.empty(len(self.values)), expected)

    def list_rows(self, batch: Neighbourhoods, itself: Integers, found: Integers) -> None:
        """Write the first rows at each query's sites, other than itself, to its line of `found`."""
        most = found.shape[1]
        counts = np.minimum(self.starts[batch.neighbours + 1] - self.starts[batch.neighbours], most)
        queries = np.repeat(np.repeat(batch.queries, np.diff(batch.offsets)), counts)
        firsts = np.repeat(self.starts[batch.neighbours] - (np.cumsum(counts) - counts), counts)
        rows = self.order[firsts + np.arange(len(queries))]
        queries, rows = queries[rows != itself[queries]], rows[rows != itself[queries]]
        turns = np.arange(len(rows))
        turns -= np.maximum.accumulate(np.where(np.diff(queries, prepend=-1) != 0, turns, 0))
        found[queries[turns < most], turns[turns < most]] = rows[turns < most]


def adjacent_nodes(links: Integers, counts: Integers, nodes: Integers | None) -> Neighbourhoods:
    """A graph's neighbourhoods: of its own nodes, or of new rows at `nodes`.

    `links` holds the sources, in order, above their targets. Node -1 has no neighbours.
    """
    own = np.arange(len(counts)) if nodes is None else np.full(len(nodes), -1)
    asked = own if nodes is None else nodes
    firsts = np.searchsorted(links[0], asked)
    sizes = np.searchsorted(links[0], asked, side="right") - firsts
    offsets = np.r_[0, np.cumsum(sizes)]
    entries = np.arange(offsets[-1]) + np.repeat(firsts - offsets[:-1], sizes)
    queries, own, targets, counts = (
        array.astype(np.int32) for array in (np.arange(len(own)), own, links[1, entries], counts)
    )
    return Neighbourhoods(queries, own, offsets, targets, np.ones(len(targets)), counts)


@kernel
def _expect(
    batch: Neighbourhoods, sites: Sites, median: bool, pool: Floats, expected: Floats
) -> None:
    for query in range(len(batch.queries)):
        own, first = batch.own[query], np.int64(batch.queries[query])
        last = first + 1
        if own >= 0:
            first, last = element(sites.starts, own), element(sites.starts, own + 1)
        # A site with several rows is among its own neighbours.
        in_pool = int(last - first > 1)
        for column in range(sites.values.shape[1]):
            size = 0
            for entry in range(batch.offsets[query], batch.offsets[query + 1]):
                site = element(batch.neighbours, entry)
                for row in range(element(sites.starts, site), element(sites.starts, site + 1)):
                    pool[np.uint64(size)] = element(sites.values, (row, column))
                    size += 1
            total, others = 0.0, size - in_pool
            if median:
                _sort(pool, size)
            else:  # Summed about one of the values, so that equal values give exactly that.
                for place in range(size):
                    total += pool[place] - pool[0]
            for row in range(first, last):
                left_out = sites.values[row, column] if in_pool else math.inf
                if others == 0:
                    expected[row, column] = math.nan
                elif median:
                    low, high = (others - 1) // 2, others // 2
                    low, high = low + (pool[low] >= left_out), high + (pool[high] >= left_out)
                    expected[row, column] = pool[low] / 2 + pool[high] / 2
                else:
                    rest = total - (left_out - pool[0]) if in_pool else total
                    expected[row, column] = pool[0] + rest / others


@inline
def _sort(values: Floats, size: int) -> None:
    """Shell's sort: Numba's own allocates."""
    step = size
    while step > 1:
        step = max(step // 3, 1) if step > 16 else 1
        for position in range(step, size):
            value, place = values[position], position
            while place >= step and element(values, place - step) > value:
                values[place] = element(values, place - step)
                place -= step
            values[place] = value
