"""The decision graph of density peaks, the centres in it, and their clusters."""

import math
from dataclasses import dataclass

import numpy as np

from aloof.engine import Index, Neighbourhoods
from aloof.engine.distance.exact import distance_table
from aloof.methods.peaks.links import Links, stand_alone
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.jit import kernel


@dataclass(frozen=True)
class DecisionGraph:
    """Arrays by distinct row."""

    rho: Floats
    order: Integers  # the distinct rows, densest first
    ranks: Integers  # the inverse of `order`
    parents: Integers  # -1 for the densest row, and for one that no denser row can be compared with
    delta: Floats

    @classmethod
    def survey(cls, index: Index, rho: Floats, links: Links) -> "DecisionGraph":
        # Two distinct rows tie in everything but their copies, and the rare one must not be the
        # centre.
        order = np.lexsort((-index.copies if len(rho) == 2 else links.reaches, -rho)).astype(
            np.int32
        )
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        is_settled = links.parents >= 0
        parents, delta = index.nearest_outranking(ranks, np.flatnonzero(~is_settled))
        parents, delta = (
            np.where(is_settled, links.parents, parents),
            np.where(is_settled, links.delta, delta),
        )
        for root in np.flatnonzero(parents < 0):
            distances = distance_table(
                index.exact, index.distinct_rows[[root]], index.distinct_rows
            )
            distances[0, root] = 0
            delta[root] = distances.max(initial=0, where=distances < math.inf)
        return cls(rho, order, ranks, parents, delta)

    def natural_centres(
        self, links: Links, copies: Integers, cutoff: float, min_cluster_size: int
    ) -> Flags:
        """The peaks that stand alone, and gather enough rows on the way up."""
        candidates = self.order[self.delta[self.order] > cutoff]
        is_centre = np.zeros(len(self.order), bool)
        is_centre[candidates] = stand_alone(links, self.ranks, self.rho, candidates)
        sizes = copies.astype(np.int64)
        _drop_small_peaks(self.order, self.parents, min_cluster_size, sizes, is_centre)
        return is_centre

    def highest_centres(self, count: int) -> Flags:
        """The distinct rows with the largest rho times delta; of those that tie, the denser."""
        heights = self.rho * np.ldexp(self.delta, -math.frexp(self.delta.max())[1])
        is_centre = np.zeros(len(self.order), bool)
        is_centre[self.order[np.argsort(-heights[self.order], kind="stable")[:count]]] = True
        return is_centre

    def follow_parents(self, is_centre: Flags) -> Integers:
        """The centre of each distinct row. A distinct row without a parent is its own."""
        centres = np.empty_like(self.order)
        _follow_parents(self.order, self.parents, is_centre, centres)
        return centres

    def dissolve_top(self, index: Index, centres: Integers) -> None:
        """Hand each member of the densest row's cluster to that of its nearest outside row.

        Nothing happens if no other cluster hangs on it, as then no path would lead to a centre.
        """
        top = self.order[0]
        is_member = centres == top
        bridges = np.flatnonzero(~is_member & (self.parents >= 0) & is_member[self.parents])
        if not len(bridges):
            return
        members, outside = np.flatnonzero(is_member), np.flatnonzero(~is_member)
        others = index.subset(outside)
        centres[members] = centres[bridges[0]]  # for one that shares no column with any outside row

        def consume(batch: Neighbourhoods) -> None:
            has_neighbour = np.diff(batch.offsets) > 0
            nearest, moved = (
                batch.offsets[:-1][has_neighbour],
                members[batch.queries[has_neighbour]],
            )
            centres[moved] = centres[outside[batch.neighbours[nearest]]]
            self.delta[moved[moved == top]] = batch.distances[nearest[moved == top]]

        others.nearest(1, others.new_queries(index.rows[index.first_rows[members]])).visit(consume)


@kernel
def _drop_small_peaks(
    order: Integers, parents: Integers, smallest: int, sizes: Integers, is_centre: Flags
) -> None:
    for distinct_row in order[::-1]:
        is_centre[distinct_row] &= sizes[distinct_row] >= smallest
        if not is_centre[distinct_row] and parents[distinct_row] >= 0:
            sizes[parents[distinct_row]] += sizes[distinct_row]


@kernel
def _follow_parents(
    order: Integers, parents: Integers, is_centre: Flags, centres: Integers
) -> None:
    for distinct_row in order:
        is_own = is_centre[distinct_row] or parents[distinct_row] < 0
        centres[distinct_row] = distinct_row if is_own else centres[parents[distinct_row]]
