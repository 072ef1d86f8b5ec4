"""Density peaks with a 3-sigma rule, which docs/methods/peaks.md describes step by step.

`peaks_density` gives the cutoff and rho, `peaks_clusters` gives delta and the clusters, and
`peaks_links` says how long a hop each row needs. Here those become limits and scores.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from aloof.engine import Index, Neighbourhoods
from aloof.errors import AloofError
from aloof.messages import Message, count_of
from aloof.methods.base import Fit, Method
from aloof.methods.dataset import (
    Dataset,
    State,
)
from aloof.methods.peaks.clusters import DecisionGraph
from aloof.methods.peaks.density import choose_cutoff, densities
from aloof.methods.peaks.links import (
    LINKED_ROWS,
    CandidateLinks,
    Links,
    find_links,
    links_of,
    shortest_hops,
    spanning_forest,
)
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.options import option, require_between, require_choice, require_count

_SMALL_GROUP = 12  # Among fewer rows than this, none can be 3 sigma from their mean.
_WILD_MEDIANS = 20  # A delta beyond this many medians would hide the local outliers.
_DOUBTFUL_SCORE = 3  # Up to here, a row that is part of a group is let off.
_HIGHEST_SCORE = np.finfo(np.float64).max


@dataclass(frozen=True)
class DensityPeaksMethod(Method):
    """The state holds `rho`, `delta`, `parents`, `clusters`, `hops` and `scores` by distinct row,
    `centres` (distinct rows) and `limits` (0 if undefined) by cluster, and the `cutoff`."""

    name = "peaks"
    picture = "decision_graph"
    finds = "rows out of reach of their own cluster, whatever its shape and density; and clusters"
    cost = "a count within the cutoff, and two neighbour searches"
    citation = "Rodriguez and Laio (2014); the 3-sigma rule: patent application CN104462819A"

    has_plateaus = True  # All the rows beyond one hop share its score.

    fraction: float = option(0.02, "The share of pairs of rows that are within the cutoff.")
    cutoff: float | None = option(None, "The radius of a row's density, in place of fraction.")
    sigmas: float = option(3.0, "How many sigmas above its cluster's mean a hop may be.")
    n_clusters: int | None = option(None, "Take this many centres, instead of finding them.")
    centers: Sequence[int] | None = option(None, "Take these rows as centres, counting from 0.")
    min_cluster_size: int | None = option(
        None, "The fewest rows that make a cluster. By default the root of the rows, at least 12."
    )
    density: str = option("count", "Count the rows within the cutoff, or use a gaussian kernel.")

    def __post_init__(self) -> None:
        require_between("fraction", self.fraction, 0, 1)
        require_between("sigmas", self.sigmas, 0)
        require_choice("density", self.density, ("count", "gaussian"))
        if self.cutoff is not None:
            require_between("cutoff", self.cutoff, 0)
            if self.fraction != type(self).fraction:
                raise AloofError(
                    "fraction-and-cutoff",
                    "`fraction` and `cutoff` each set the cutoff. Give only one.",
                )
        for name in ("n_clusters", "min_cluster_size"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))
        if self.centers is None:
            return
        if self.n_clusters is not None:
            raise AloofError(
                "n-clusters-and-centers",
                "`n_clusters` and `centers` each choose the centres. Give only one.",
            )
        rows = list(self.centers) if isinstance(self.centers, Iterable) else [self.centers]
        if not rows:
            raise AloofError(
                "no-centers", "`centers` names no row. Leave it out to have the centres found."
            )
        for row in rows:
            require_count(Message("center", "Each of `centers`"), row, minimum=0)
        object.__setattr__(self, "centers", tuple(map(int, rows)))

    def why_no_refit(self, state: State) -> Message | None:
        if self.centers is None:
            return None
        return Message("names-rows", "names its `centers` by row: give `n_clusters` instead")

    def for_rows(self, members: Integers, scored: Integers) -> Self:
        if self.centers is None:
            return self
        if unknown := [row for row in self.centers if row not in scored]:
            raise AloofError(
                "center-unscored",
                "`centers` names row {center} (counting from 0), which is not among the rows that "
                "can be scored. Choose another.",
                center=unknown[0],
            )
        # A group in which the user picked no row has its centres found.
        own = np.flatnonzero(np.isin(members, self.centers)).tolist()
        return replace(self, centers=own or None)

    def fit(self, data: Dataset[Any]) -> Fit[Any]:
        index = data.index()
        self._check_against(index)
        cutoff = float(self.cutoff or choose_cutoff(index, self.fraction))
        smallest = int(
            self.min_cluster_size or max(_SMALL_GROUP, math.isqrt(len(index.rows) - 1) + 1)
        )
        rho = densities(index, cutoff, self.density if cutoff else "count")
        links = find_links(index, rho)
        decision_graph = DecisionGraph.survey(index, rho, links)

        own_centres = self._find_clusters(index, decision_graph, links, cutoff, smallest)
        is_centre = own_centres == np.arange(len(rho))
        centres = decision_graph.order[is_centre[decision_graph.order]]
        numbers = np.empty(len(rho), np.int64)
        numbers[centres] = np.arange(len(centres))
        clusters = numbers[own_centres]
        limits = self._limits(clusters, np.where(is_centre, 0, decision_graph.delta), index.copies)

        children = np.flatnonzero(decision_graph.parents >= 0).astype(np.int32)
        steps = CandidateLinks(
            children,
            decision_graph.parents[children].astype(np.int32),
            decision_graph.delta[children],
        )
        forest = spanning_forest([*links.by_length, steps], len(rho))
        goals = [(is_centre.astype(np.int32), 1), (index.copies, _SMALL_GROUP)]
        workers = index.workers.for_size(len(rho))
        hops, hops_to_group = workers.map(lambda goal: shortest_hops(forest, *goal), goals)
        scores = _ratios(hops, limits[clusters])
        scores[(scores > 1) & (scores <= _DOUBTFUL_SCORE) & (hops_to_group <= limits[clusters])] = 1
        is_small = np.bincount(clusters) < _SMALL_GROUP
        scores[is_small[clusters] & (index.copies >= smallest)] = 0

        state = {"rho": rho, "delta": decision_graph.delta, "parents": decision_graph.parents}
        state |= {"clusters": clusters, "hops": hops, "scores": scores}
        return Fit(
            scores[index.inverse],
            threshold=1.0,
            state={**state, "centres": centres, "limits": limits, "cutoff": cutoff},
            details={"cutoff": cutoff, "min_cluster_size": smallest, "clusters": len(centres)},
            columns={"cluster": clusters[index.inverse]},
        )

    def _check_against(self, index: Index) -> None:
        if len(index.rows) < 2:
            raise AloofError(
                "too-few-rows",
                "{method} compares rows with each other, so it needs at least 2.",
                method=self.name,
            )
        if (self.n_clusters or 0) > len(index.distinct_rows):
            raise AloofError(
                "too-many-clusters",
                "`n_clusters` is {asked:,}, but the table has only {rows}. Lower it.",
                asked=self.n_clusters,
                rows=count_of(len(index.distinct_rows), "distinct row"),
            )
        if self.centers is not None and max(self.centers) >= len(index.rows):
            raise AloofError(
                "center-out-of-range",
                "`centers` names row {center}, but the rows are numbered from 0 to {last}.",
                center=max(self.centers),
                last=len(index.rows) - 1,
            )

    def _find_clusters(
        self,
        index: Index,
        decision_graph: DecisionGraph,
        links: Links,
        cutoff: float,
        smallest: int,
    ) -> Integers:
        """The centre of each distinct row."""
        if self.n_clusters is not None:
            return decision_graph.follow_parents(decision_graph.highest_centres(self.n_clusters))
        top = decision_graph.order[0]
        if self.centers is not None:
            is_centre = np.zeros(len(index.distinct_rows), bool)
            is_centre[index.inverse[list(self.centers)]] = True
            centres = decision_graph.follow_parents(is_centre)
            keeps_top = is_centre[top]
        else:
            is_centre = decision_graph.natural_centres(links, index.copies, cutoff, smallest)
            centres = decision_graph.follow_parents(is_centre)
            keeps_top = index.copies[centres == top].sum() >= smallest
        if not keeps_top:
            decision_graph.dissolve_top(index, centres)
        return centres

    def _limits(self, clusters: Integers, deltas: Floats, copies: Integers) -> Floats:
        """The longest ordinary hop in each cluster, or 0 if it has no positive delta."""
        sizes = np.bincount(clusters)
        by_cluster = np.argsort(clusters.astype(np.min_scalar_type(len(sizes))), kind="stable")
        limits = np.zeros(len(sizes))
        for cluster, members in enumerate(np.split(by_cluster, np.cumsum(sizes)[:-1])):
            hops = deltas[members]
            if not len(hops := hops[hops > 0]):
                continue
            ordered = np.sort(hops)  # `np.median` takes several times as long on a small cluster.
            median = (ordered[(len(hops) - 1) // 2] + ordered[len(hops) // 2]) / 2
            exponent = math.frexp(median)[1]  # A unit in which the squares stay in range.
            hops = np.ldexp(hops[hops <= _WILD_MEDIANS * median], -exponent)
            if len(members) < _SMALL_GROUP:
                hops = np.pad(hops, (0, copies[members].sum() - len(members)))
            limit = np.ldexp(hops.mean() + self.sigmas * hops.std(), exponent)
            limits[cluster] = limit * (1 + 1e-9)  # Equal hops, as on a grid, must all pass.
        return limits

    def fits(self, index: Index, state: State) -> bool:
        by_distinct_row = {name: state[name] for name in state.keys() - {"centres", "limits"}}
        return super().fits(index, by_distinct_row) and len(state["limits"]) == len(
            state["centres"]
        )

    def score(self, index: Index, state: State, rows: Floats) -> Floats:
        if len(index.distinct_rows) < 2:
            return np.zeros(len(rows))
        clusters, hops, hops_to_normal, reaches = _attach(index, state, rows)
        # A cluster of identical rows has no limit, but must not take in whatever is nearest to it.
        limits: Floats = state["limits"][clusters]
        limits[limits == 0] = state["cutoff"]
        scores = _ratios(hops, limits)
        if (clusters < 0).any():  # Such a row is too far to measure, or shares no column.
            is_compared = (index.metric.weights != 0) & ~np.isnan(index.distinct_rows).all(axis=0)
            scores[(clusters < 0) & np.isnan(rows[:, is_compared]).all(axis=1)] = math.nan
        # Where every linked row is within the limit and none is normal, one further on may be.
        crowded = np.flatnonzero((scores > 1) & (reaches <= limits) & (hops_to_normal > limits))
        if len(crowded):
            hops_to_normal[crowded] = _nearest_normal(index, state, rows[crowded], limits[crowded])
        return np.where(hops_to_normal <= limits, np.minimum(scores, 1), scores)

    def describe(self, index: Index, state: State, rows: Floats) -> dict[str, NDArray[Any]]:
        distinct_rows = index.find(rows)
        clusters = state["clusters"][distinct_rows]
        clusters[distinct_rows < 0] = _attach(index, state, rows[distinct_rows < 0])[0]
        return {"cluster": clusters}


def _ratios(hops: Floats, limits: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.minimum(hops / np.where(limits > 0, limits, math.inf), _HIGHEST_SCORE)


def _attach(index: Index, state: State, rows: Floats) -> tuple[Integers, Floats, Floats, Floats]:
    """For each new row: its cluster; the longest hop on its best way to a centre; its shortest
    link to a normal row; and its longest link."""
    clusters, reaches = np.full(len(rows), -1), np.empty(len(rows))
    hops, hops_to_normal = np.full((2, len(rows)), math.inf)

    def consume(batch: Neighbourhoods) -> None:
        (queries, ends, lengths), reaches[batch.queries] = links_of(batch)
        firsts = np.flatnonzero(np.diff(queries, prepend=-1))
        linked = queries[firsts]
        clusters[linked] = state["clusters"][ends[firsts]]
        hops[linked] = np.minimum.reduceat(np.maximum(lengths, state["hops"][ends]), firsts)
        to_normal = np.where(state["scores"][ends] <= 1, lengths, math.inf)
        hops_to_normal[linked] = np.minimum.reduceat(to_normal, firsts)

    index.nearest(LINKED_ROWS, index.new_queries(rows)).visit(consume)
    return clusters, hops, hops_to_normal, reaches


def _nearest_normal(index: Index, state: State, rows: Floats, limits: Floats) -> Floats:
    """Each row's distance to a normal row, if that is within its limit."""
    distances = np.full(len(rows), math.inf)

    def consume(batch: Neighbourhoods) -> None:
        is_normal = state["scores"][batch.neighbours] <= 1
        queries = np.repeat(batch.queries, np.diff(batch.offsets))
        np.minimum.at(distances, queries[is_normal], batch.distances[is_normal])

    index.within(limits.max(), index.new_queries(rows)).visit(consume)
    return distances
