"""The links between near rows, and the sweeps over them that find peaks and reachable rows.

Ties can link every row with every other. A sweep asks only which rows are connected by links up
to some weight, and a minimum spanning forest answers that as the whole graph would. So links are
cut down to forests as they are found, and memory stays linear.
"""

import math
import threading
from typing import NamedTuple

import numpy as np

from aloof.engine import Index, Neighbourhoods
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import element

LINKED_ROWS = 10
_MOST_EDGES_PER_ROW = 4  # A forest has one, so cutting down at this size takes linear time in all.


class CandidateLinks(NamedTuple):
    starts: Integers
    ends: Integers
    weights: Floats

    def take(self, edges: slice | Integers) -> "CandidateLinks":
        return CandidateLinks(self.starts[edges], self.ends[edges], self.weights[edges])


class Links(NamedTuple):
    reaches: Floats  # each distinct row's distance to its farthest own link
    parents: Integers  # its nearest denser distinct row, where its own links settle that; else -1
    delta: Floats  # the distance to that
    by_length: list[CandidateLinks]  # weighted by distance
    by_density: list[CandidateLinks]  # weighted by minus the rho of the sparser end


def find_links(index: Index, rho: Floats) -> Links:
    """Link each distinct row with its nearest ones, ties included."""
    count = len(index.distinct_rows)
    reaches, by_length, by_density = np.empty(count), _Forests(count), _Forests(count)
    parents, delta = np.full(count, -1), np.empty(count)

    def consume(batch: Neighbourhoods) -> None:
        edges, reaches[batch.queries] = links_of(batch)
        _refine_parents(edges, rho, parents, delta)
        by_length.add(edges)
        by_density.add(edges._replace(weights=-np.minimum(rho[edges.starts], rho[edges.ends])))

    index.nearest(LINKED_ROWS).visit(consume)
    return Links(reaches, parents, delta, by_length.parts, by_density.parts)


def links_of(batch: Neighbourhoods) -> tuple[CandidateLinks, Floats]:
    """Edges from each query to its nearest distinct rows, nearest first, and the longest of
    each."""
    room = len(batch.neighbours)
    edges = CandidateLinks(np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room))
    reaches = np.empty(len(batch.queries))
    used = _list_links(batch, edges, reaches)
    return edges.take(slice(used)), reaches


@kernel
def _list_links(batch: Neighbourhoods, edges: CandidateLinks, reaches: Floats) -> int:
    used = 0
    for query in range(len(reaches)):
        first, reach = used, 0.0
        for entry in range(batch.offsets[query], batch.offsets[query + 1]):
            if batch.neighbours[entry] == batch.own[query]:
                continue
            if used - first >= LINKED_ROWS and batch.distances[entry] > reach:
                break
            edges.starts[used], edges.ends[used] = batch.queries[query], batch.neighbours[entry]
            edges.weights[used] = reach = batch.distances[entry]
            used += 1
        reaches[query] = reach
    return used


@kernel
def _refine_parents(links: CandidateLinks, rho: Floats, parents: Integers, delta: Floats) -> None:
    """Spares most rows a search. Ties in rho must wait for the ranks, and ties in distance too."""
    done = -1
    for link in range(len(links.starts)):
        start, end, length = links.starts[link], links.ends[link], links.weights[link]
        if start == done or element(rho, end) < element(rho, start):
            continue
        done, after = start, link + 1
        is_last = after == len(links.starts) or links.starts[after] != start
        if rho[end] > rho[start] and (is_last or links.weights[after] > length):
            parents[start], delta[start] = end, length


class _Forests:
    """Takes edges from several threads, and keeps those that a spanning forest could need."""

    def __init__(self, count: int) -> None:
        self.parts: list[CandidateLinks] = []
        self._count, self._held, self._lock = count, 0, threading.Lock()

    def add(self, edges: CandidateLinks) -> None:
        forest = spanning_forest([edges], self._count)
        with self._lock:
            self.parts.append(forest)
            self._held += len(forest.weights)
            if self._held > _MOST_EDGES_PER_ROW * self._count:
                self.parts = [spanning_forest(self.parts, self._count)]
                self._held = len(self.parts[0].weights)


def spanning_forest(parts: list[CandidateLinks], count: int) -> CandidateLinks:
    """A minimum spanning forest over `count` distinct rows, by rising weight (Kruskal's method)."""
    edges = (
        parts[0]
        if len(parts) == 1
        else CandidateLinks(*map(np.concatenate, zip(*parts, strict=True)))
    )
    order = np.argsort(edges.weights)
    return edges.take(order[: _keep_joining_edges(edges, order, np.empty(count, np.int32))])


@kernel
def _keep_joining_edges(edges: CandidateLinks, order: Integers, leaders: Integers) -> int:
    # A batch touches few distinct rows, so only those are set up.
    for edge in range(len(order)):
        leaders[np.uint64(edges.starts[edge])] = edges.starts[edge]
        leaders[np.uint64(edges.ends[edge])] = edges.ends[edge]
    kept = 0
    for edge in order:
        order[np.uint64(kept)] = edge
        kept += _unite(leaders, element(edges.starts, edge), element(edges.ends, edge))
    return kept


@inline
def _leader(leaders: Integers, member: int) -> int:
    """The lowest number in a member's set. Halves the path on the way."""
    place = np.uint32(member)  # Unsigned, which spares the test for a negative index.
    while leaders[place] != place:
        leaders[place] = element(leaders, leaders[place])
        place = np.uint32(leaders[place])
    return int(place)


@inline
def _unite(leaders: Integers, one: int, other: int) -> bool:
    one, other = _leader(leaders, one), _leader(leaders, other)
    leaders[np.uint64(max(one, other))] = min(one, other)
    return one != other


def stand_alone(links: Links, ranks: Integers, rho: Floats, candidates: Integers) -> Flags:
    """Whether each candidate, given by falling density, is parted from denser rows by a valley.

    It is, if every path of links to a denser row passes a row with under 0.9 of its rho.
    """
    edges = spanning_forest(links.by_density, len(ranks))
    is_alone = np.empty(len(candidates), bool)
    by_rank = CandidateLinks(ranks[edges.starts], ranks[edges.ends], edges.weights)
    leaders = np.arange(len(ranks), dtype=np.int32)
    _sweep_downhill(by_rank, ranks[candidates], rho[candidates], leaders, is_alone)
    return is_alone


@kernel
def _sweep_downhill(
    edges: CandidateLinks, candidates: Integers, rho: Floats, leaders: Integers, is_alone: Flags
) -> None:
    """Rows are named by their rank, so a set's leader is its densest row."""
    edge = 0
    for number, candidate in enumerate(candidates):
        while edge < len(edges.weights) and -10 * edges.weights[edge] >= 9 * rho[number]:
            _unite(leaders, edges.starts[edge], edges.ends[edge])
            edge += 1
        is_alone[number] = _leader(leaders, candidate) == candidate


def shortest_hops(forest: CandidateLinks, amounts: Integers, needed: int) -> Floats:
    """For each distinct row, the shortest hop with which it can reach `needed` in `amounts`."""
    hops = np.where(amounts >= needed, 0.0, math.inf)
    leaders = np.arange(len(amounts), dtype=np.int32)
    _sweep_outwards(forest, amounts.astype(np.int64), needed, leaders, leaders.copy(), hops)
    return hops


@kernel
def _sweep_outwards(
    forest: CandidateLinks,
    totals: Integers,
    needed: int,
    leaders: Integers,
    ring: Integers,
    hops: Floats,
) -> None:
    """`ring` leads round the members of each set that has too little so far."""
    for edge in range(len(forest.weights)):
        one, other = _leader(leaders, forest.starts[edge]), _leader(leaders, forest.ends[edge])
        total = totals[one] + totals[other]
        if total < needed:
            ring[one], ring[other] = ring[other], ring[one]
        else:
            for member in (one, other):
                while hops[member] == math.inf:
                    hops[member] = forest.weights[edge]
                    member = ring[member]
        leaders[max(one, other)], totals[min(one, other)] = min(one, other), total
