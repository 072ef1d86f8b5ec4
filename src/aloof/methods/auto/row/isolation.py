"""A point's *isolation*: its distance from the nearest peer, in that peer's usual distances."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from aloof.methods.auto.row.kernels import nearest
from aloof.runtime.arrays import Approximate, Floats, Integers
from aloof.stats.spread import measure_spread

_NEIGHBOURS = 20
_PEER_CELLS, _FEWEST_PEERS, _MOST_PEERS = 2**18, 1024, 8192
_LOWEST_CUT = 2.1
# Isolation counts from this share of its cut. So most points are cleared by the first few peers.
CLEARED = 0.75
_FIRST_PEERS = 32
# The least resolution, in spreads, is what single precision allows. It is coarse on a line, where
# chance leaves wide gaps, and for groups, whose centres are known only roughly.
_FINE, _COARSE = 1e-6, 0.2


def peer_count(width: int) -> int:
    return min(max(_PEER_CELLS // max(width, 1), _FEWEST_PEERS), _MOST_PEERS)


@dataclass(frozen=True, eq=False)
class Peers:
    """A peer vouches for the points near it, but no better than it is vouched for itself."""

    order: float
    points: Floats  # distinct, in random order, and with the median for a gap
    radii: Floats  # the difference in a column that is usual between neighbours there
    resolutions: Floats  # for each column, the least difference that can count as usual
    isolations: Floats  # the peers' own
    cut: float

    @classmethod
    def learn(
        cls,
        sample: Approximate,
        order: float,
        support: int,
        row_count: int,
        is_grouped: bool = False,
    ) -> Self:
        """A place is ordinary if `support` other rows of the sample are near it."""
        firsts, copies = _distinct(sample)
        points, width = sample[firsts].astype(float), sample.shape[1]
        count = min(_NEIGHBOURS, len(points) - 1)
        distances, neighbours = nearest(points, points, count + 1, order=order)
        radii = distances.sum(axis=1) / max(count, 1) / width ** (1 / order)
        # An outlier's own radius is huge, so each takes that of its neighbours.
        radii = np.median(radii[neighbours], axis=1)
        self = cls(order, points, radii, _resolutions(sample, is_grouped), np.empty(0), 0.0)

        ranks = (np.cumsum(copies[neighbours], axis=1) <= support).sum(axis=1).clip(max=count)
        supporters = points[neighbours[np.arange(len(points)), ranks]]
        differences = np.abs(supporters - points) * self._weights
        largest = np.maximum(differences.max(axis=1, keepdims=True), 1e-300)
        isolations = np.linalg.norm(differences / largest, order, axis=1) * largest[:, 0]
        cut = _cut(isolations.repeat(copies), row_count)
        return replace(self, isolations=isolations, cut=cut)

    def measure(self, points: Approximate, least: float = CLEARED) -> Floats:
        """As a multiple of the cut. The higher the `least` that matters, the quicker it is."""
        lowest, unclear = np.full(len(points), np.inf), np.arange(len(points))
        start, stop = 0, _FIRST_PEERS
        while len(unclear) and start < len(self.points):
            found, _ = nearest(
                points.take(unclear, axis=0),
                self.points[start:stop],
                count=1,
                order=self.order,
                weights=self._weights[start:stop],
                least=self.isolations[start:stop],
            )
            ratios = lowest[unclear] = np.minimum(lowest[unclear], found[:, 0] / self.cut)
            unclear = unclear[ratios > least]
            start, stop = stop, 2 * stop
        return np.maximum(lowest, least)

    @cached_property
    def _weights(self) -> Floats:
        usual = np.maximum(self.radii[:, None], self.resolutions)
        weights: Floats = 1 / (usual * len(self.resolutions) ** (1 / self.order))
        return weights


def _distinct(points: Approximate) -> tuple[Integers, Integers]:
    """Where each distinct point first stands, in rising order, and how many copies it has."""
    lines = np.ascontiguousarray(points + 0.0).view(f"V{points[0].nbytes}").ravel()
    _, firsts, copies = np.unique(lines, return_index=True, return_counts=True)
    return np.sort(firsts), copies[np.argsort(firsts)]


def _resolutions(points: Approximate, is_grouped: bool) -> Floats:
    """Each column's spread, times the chance that two of its values are equal.

    That is about half a step for counts, and nearly the whole spread if most values are 0.
    """
    columns, places = np.sort(points.T).astype(float), np.arange(len(points))
    is_new = np.diff(columns, prepend=np.nan) != 0
    earlier_equals = places - np.maximum.accumulate(places * is_new, axis=1)
    chances = 2 * earlier_equals.mean(axis=1) / len(points)
    spreads = measure_spread(columns).spreads
    least = _COARSE if is_grouped or np.count_nonzero(spreads) == 1 else _FINE
    return np.where(spreads > 0, np.maximum(chances, least) * spreads, 1.0)


def _cut(isolations: Floats, row_count: int) -> float:
    """Beyond the table's own tail, the farther the longer the table, and warier in a short one."""
    middle, high = np.quantile(isolations, [0.5, 0.9], method="lower")
    reach = max(2.0, 1.5 * np.log10(row_count / 200))
    return float(max(_LOWEST_CUT, high + reach * (high - middle)) * (1 + 8 / row_count))
