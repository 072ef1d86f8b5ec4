"""The default detector's local signs: a point's *isolation* from its peers, and its *worst cell*.

The loops over a batch of neighbours are in `auto_neighbours`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aloof.engine import Index, Neighbourhoods
from aloof.methods.auto.geometry import SMALLEST_KIND, Geometry, filled_cells
from aloof.methods.auto.isolation import Columns, Differences, differences, write_ratios
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.jit import kernel
from aloof.stats.robust_scaler import column_steps
from aloof.stats.weighted_sample import Sample

_NEIGHBOURS, _DONORS = 20, 10
# Narrow rows are cheap to search, so they get more peers, and finer detail.
_PEER_CELLS, _FEWEST_PEERS = 20_480, 2048
_NOMINAL_COST = 5  # in numeric columns, because of the many ties that categories bring
# The least difference that is expected of a category, where 1 is to differ from all neighbours.
# Yes-or-no columns can come by the hundred. Each is a chance to differ, and raises their floor.
_NOMINAL_FLOOR, _TWO_VALUED_FLOOR, _TWO_VALUED_RISE = 0.15, 0.2, 0.02
# In a normal column the 90th percentile of the differences is this many times their mean. Judging
# by it allows for long tails, and a few errors cannot move it.
_NINETIETH_TO_MEAN = 1.5


def _peer_count(nominal: Flags) -> int:
    cost = len(nominal) + (_NOMINAL_COST - 1) * int(np.count_nonzero(nominal))
    return max(_PEER_CELLS // cost, _FEWEST_PEERS)


def rarest_level(rows: int, nominal: Flags) -> float:
    """How many of a sample's rows a category needs, to be a kind of its own among the peers."""
    return SMALLEST_KIND * max(rows / _peer_count(nominal), 1.0)


def draw_peers(geometry: Geometry, sample: Sample, has_gaps: bool) -> tuple[Sample, Flags | None]:
    """The points that others are compared with, and which of their cells were gaps, if any.

    A nearly empty row can be close to anything, so it is left out. The other gaps are filled
    from the nearest rows, or a wild value would find neighbours that lack its column.
    """
    size = _peer_count(geometry.nominal)
    if not has_gaps:
        return sample.thin(size), None
    drawn = sample.where(2 * filled_cells(sample.rows) >= geometry.usual_cells).thin(size)
    gaps = np.isnan(drawn.rows)
    filled = np.where(gaps, np.nan_to_num(_medians(drawn.rows.T)), drawn.rows)
    gapped, index = np.flatnonzero(gaps.any(axis=1)), geometry.index(drawn.rows)

    def fill(batch: Neighbourhoods) -> None:
        rows = gapped[batch.queries]
        query, column = np.nonzero(gaps[rows])
        entries = batch.offsets[query, None] + np.arange(_DONORS + 1)
        is_neighbour = entries < batch.offsets[query + 1, None]
        donors = batch.neighbours.take(entries, mode="clip")
        offered = _medians(
            np.where(is_neighbour, index.distinct_rows[donors, column[:, None]], np.nan)
        )
        known = ~np.isnan(offered)
        filled[rows[query[known]], column[known]] = offered[known]

    if geometry.usual_cells and len(gapped):
        index.nearest(_DONORS, index.new_queries(drawn.rows[gapped])).visit(fill)
    return Sample(filled, drawn.copies), gaps


def _medians(lists: Floats) -> Floats:
    """The lower median of each row, leaving out the gaps."""
    last = np.maximum(lists.shape[1] - 1 - np.isnan(lists).sum(axis=1), 0)
    return np.sort(lists)[np.arange(len(lists)), last // 2]


@dataclass(eq=False)
class Peers:
    """Points from all over the table, and how much each differs from its own neighbours."""

    geometry: Geometry
    index: Index
    categories: Flags  # the nominal columns, and those with only two values
    floors: Floats  # no mean difference counts as less, since the column cannot resolve it
    log_cells: Floats  # by distinct point and column
    log_spreads: Floats  # by distinct point, in one column
    usual_cells: Floats  # by kind

    @classmethod
    def learn(
        cls, geometry: Geometry, sample: Sample, drawn: Sample, gaps: Flags | None
    ) -> tuple["Peers", Floats]:
        """Returns the signs of the `drawn` points too."""
        floors, value_counts = column_steps(sample.rows)
        categories = np.empty(len(floors), bool)
        _set_floors(geometry.nominal, value_counts, categories, floors)
        index = geometry.index(drawn.repeat(drawn.rows))
        columns = Columns(geometry.nominal, categories, floors, geometry.metric.weights)
        batches: list[Differences] = []
        _compare(index, columns, index.distinct_rows, batches.append)
        own = Differences.join(batches)

        distinct_rows = index.inverse.take(drawn.copies.cumsum() - 1)
        observed = own.cells.take(distinct_rows, axis=0)
        if gaps is not None:
            observed[gaps] = np.nan
        usual = geometry.usual_by_kind(drawn.rows, observed, 0.9)
        _settle_usual(geometry.nominal, geometry.kind_edges, usual)
        logs = np.log(own.cells), np.log(own.spreads[:, None])
        peers = cls(geometry, index, categories, floors, *logs, usual)
        signs = np.empty((len(index.distinct_rows), 2))
        peers._judge(index.distinct_rows, own, signs)
        return peers, signs.take(distinct_rows, axis=0)

    def signs(self, points: Floats) -> Floats:
        """Each point's isolation and worst cell, in two columns."""
        geometry, signs = self.geometry, np.empty((len(points), 2))
        columns = Columns(geometry.nominal, self.categories, self.floors, geometry.metric.weights)
        _compare(self.index, columns, points, lambda found: self._judge(points, found, signs))
        return signs

    def _judge(self, points: Floats, found: Differences, signs: Floats) -> None:
        kinds = self.geometry.nominal, self.geometry.kind_edges, self.usual_cells
        write_ratios(*found, points, *kinds, self.log_cells, self.log_spreads, signs)


def _compare(
    index: Index, columns: Columns, points: Floats, consume: Callable[[Differences], None]
) -> None:
    count, queries = min(_NEIGHBOURS, max(len(index.rows) // 4, 2)), index.new_queries(points)
    index.nearest(count, queries).visit(
        lambda batch: consume(differences(batch, queries.rows, index.distinct_rows, columns, count))
    )


@kernel
def _set_floors(nominal: Flags, value_counts: Integers, categories: Flags, steps: Floats) -> None:
    """Turns the columns' steps into their floors."""
    two_valued = 0
    for column in range(len(nominal)):
        categories[column] = nominal[column] or value_counts[column] <= 2
        two_valued += categories[column] and not nominal[column]
    floor = min(_TWO_VALUED_FLOOR + _TWO_VALUED_RISE * two_valued, 1.0)
    for column in range(len(nominal)):
        if categories[column]:
            steps[column] = _NOMINAL_FLOOR if nominal[column] else floor
        else:
            steps[column] /= 2


@kernel
def _settle_usual(nominal: Flags, edges: Integers, usual: Floats) -> None:
    """Turns each kind's 90th percentile into the mean difference that is expected of it."""
    for kind in range(len(usual)):
        usual[kind] = 1.0 if np.isnan(usual[kind]) else usual[kind] / _NINETIETH_TO_MEAN
    # Where most values are the median, a row among the others differs as much as they do.
    for column in range(len(nominal)):
        if not nominal[column]:
            at_median = edges[column] + 1
            sides = min(usual[at_median - 1], usual[at_median + 1])
            usual[at_median] = max(usual[at_median], sides)
