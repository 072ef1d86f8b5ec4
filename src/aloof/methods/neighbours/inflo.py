"""Influenced outlierness: a row's density against that of its neighbours and reverse neighbours.

A reverse neighbour is a row that has this one among its neighbours. No pass over a row's own
neighbours can find those, so this method is not made of stages.
"""

from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from aloof.engine import Graph, Index, Neighbourhoods
from aloof.methods.base import Fit
from aloof.methods.dataset import (
    Dataset,
    State,
)
from aloof.methods.neighbours.base import BOUNDED_RATIO, UsesNeighbours, is_bounded, notes_on_gaps
from aloof.methods.neighbours.lof import k_distance
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import element
from aloof.stats.fence import at_least_the_fence
from aloof.stats.ranking import Ranking

# A reverse neighbour that is no neighbour is sparser than the row, so its ratio is below 1. Those
# ratios arrive in any order, and are summed as two whole numbers of this size to be reproducible.
_LIMB = 2.0**31
_FIRST_BAND, _SMALLEST_BAND = 8, 1024


@dataclass(frozen=True)
class InfluencedOutlierness(UsesNeighbours):
    name = "inflo"
    finds = "what lof finds, but spares the edge of a sparse cluster beside a dense one"
    cost = "one neighbour search"
    citation = "Jin, Tung, Han and Wang (2006)"

    def fit(self, data: Dataset[Any]) -> Fit[Any]:
        index = data.index()
        n_neighbors = self.usable_neighbors(len(index.rows))
        graph = index.nearest(n_neighbors, keep=True)
        radii = graph.map(lambda batch: k_distance(batch, {}, {}))
        reverse, lock = np.zeros((len(radii), 3), np.int64), Lock()

        def tell_neighbours(batch: Neighbourhoods) -> None:
            with lock:
                _tell_neighbours(batch, radii, reverse)

        graph.visit(tell_neighbours)
        scores = _factors(graph, radii, radii, reverse)[index.inverse]
        details = {"n_neighbors": n_neighbors}
        return Fit(
            scores,
            at_least_the_fence(BOUNDED_RATIO if is_bounded(data.context) else 2.0, Ranking(scores)),
            {"k_distance": radii, **details},
            details,
            notes=notes_on_gaps(data, n_neighbors),
        )

    def score(self, index: Index, state: State, rows: Floats) -> Floats:
        queries, radii = index.new_queries(rows), state["k_distance"]
        graph = index.nearest(state["n_neighbors"], queries, keep=True)
        own = graph.map(lambda batch: k_distance(batch, {}, {}))
        reverse = np.zeros((len(rows), 3), np.int64)
        for band in index.remember(state, _bands):
            ask = partial(_ask_neighbours, own, band.radii, band.copies, reverse)
            band.members.within(band.widest, queries).visit(ask)
        return _factors(graph, own, radii, reverse)


class _Band(NamedTuple):
    members: Index
    radii: Floats
    copies: Integers
    widest: float


def _bands(index: Index, state: State) -> list[_Band]:
    """The distinct rows in bands of similar k-distance, each with an index of its own.

    The reverse neighbours of a new row are then among those within one radius for each band.
    """
    order = np.argsort(state["k_distance"], kind="stable")
    radii = state["k_distance"][order]
    # The widest ball of a band has a few times the volume of the narrowest.
    widening = 4 ** (1 / min(index.rows.shape[1], 16))
    bands, stop = [], len(order)
    while stop:
        start = int(np.searchsorted(radii, radii[stop - 1] / widening))
        # Each band costs a search, so none should be small. But a few wide balls would make
        # every new row list a whole band, so the sparsest bands are.
        smallest = min(_FIRST_BAND + 3 * (len(order) - stop), _SMALLEST_BAND)
        start = max(min(start, stop - smallest), 0)
        distinct_rows = np.sort(order[start:stop])
        theirs = state["k_distance"][distinct_rows], index.copies[distinct_rows]
        bands.append(_Band(index.subset(distinct_rows), *theirs, float(radii[stop - 1])))
        stop = start
    return bands


def _factors(graph: Graph, own: Floats, radii: Floats, reverse: Integers) -> Floats:
    def average(batch: Neighbourhoods) -> Floats:
        factors = np.empty(len(batch.queries))
        _average_ratio(batch, own, radii, reverse, factors)
        return factors

    return graph.map(average)


@inline
def _add_reverse(reverse: Integers, place: int, rows: int, ratio: float) -> None:
    upper = np.int64(ratio * _LIMB)
    reverse[place, 0] += rows
    reverse[place, 1] += rows * upper
    reverse[place, 2] += rows * np.int64((ratio * _LIMB - upper) * _LIMB)


@kernel
def _tell_neighbours(batch: Neighbourhoods, radii: Floats, reverse: Integers) -> None:
    """Count each query as a reverse neighbour of those neighbours that do not reach back to it."""
    for query in range(len(batch.queries)):
        rows, radius = batch.copies[batch.own[query]], radii[batch.own[query]]
        for entry in range(batch.offsets[query], batch.offsets[query + 1]):
            neighbour = element(batch.neighbours, entry)
            if batch.distances[entry] > element(radii, neighbour):
                _add_reverse(reverse, neighbour, rows, element(radii, neighbour) / radius)


@kernel
def _ask_neighbours(
    own: Floats, radii: Floats, copies: Integers, reverse: Integers, batch: Neighbourhoods
) -> None:
    """Count the distinct rows that reach a new row, but that it does not reach."""
    for query in range(len(batch.queries)):
        row = batch.queries[query]
        for entry in range(batch.offsets[query], batch.offsets[query + 1]):
            distinct_row = batch.neighbours[entry]
            if own[row] < batch.distances[entry] <= radii[distinct_row]:
                _add_reverse(reverse, row, copies[distinct_row], own[row] / radii[distinct_row])


@kernel
def _average_ratio(
    batch: Neighbourhoods, own: Floats, radii: Floats, reverse: Integers, factors: Floats
) -> None:
    for query in range(len(factors)):
        place = batch.queries[query]
        count, total = reverse[place, 0], (reverse[place, 1] + reverse[place, 2] / _LIMB) / _LIMB
        for entry in range(batch.offsets[query], batch.offsets[query + 1]):
            rows, theirs = batch.rows_at(query, entry), element(radii, batch.neighbours[entry])
            # A k-distance is 0 only where there is no second distinct row to give a scale.
            total += rows * (own[place] / theirs if theirs > 0 else 1.0)
            count += rows
        factors[query] = total / count if count else 1.0
