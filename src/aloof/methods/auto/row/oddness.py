"""The ranking of all rows: by their distance from the table's core, and their rare values."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from aloof.methods.auto.row.kernels import mean_nearest
from aloof.methods.auto.row.marginals import Marginals
from aloof.methods.auto.row.space import RowSpace, ScaledRows
from aloof.runtime.arrays import Approximate, Floats

_POOL, _CORE_SHARE = 512, 0.85
_SUBSET_ROWS, _FEWEST_SUBSETS = 20, 8
_SIZE_WEIGHT = 3.0  # of a value's size in its position, where its normal score counts 1
_RARITY_WEIGHT = 0.6  # where the distance counts 1
_MISMATCH = 4.0  # the distance between two categories: about that between two values of a number


@dataclass(frozen=True, eq=False)
class Oddness:
    """The core leaves out the outlying rows, so that they cannot vouch for each other."""

    space: RowSpace
    marginals: Marginals
    fullness: Floats  # the share of each column that has no gap, which is how much it counts
    core: Floats
    offset: float  # added to a distance before its logarithm
    slopes: Floats  # of that logarithm, and of the rarity

    @classmethod
    def learn(cls, sample: ScaledRows, space: RowSpace) -> Self:
        filled = np.r_[1 - np.isnan(sample.deviations).mean(axis=0), np.ones(len(space.categories))]
        marginals = Marginals.learn(sample.deviations)
        self = cls(space, marginals, filled, np.empty(0), 0.0, np.empty(0))
        positions, rarities = self._describe(sample)
        pool = positions[:_POOL].astype(float)
        # Smaller subsets look farther, past a tight group of outliers.
        distances = replace(self, core=pool)._distances(pool, _SUBSET_ROWS // 3)
        core = pool[distances <= np.quantile(distances, _CORE_SHARE)]
        self = replace(self, core=core, offset=0.1 * distances.mean() or 1.0)
        calibrating = slice(4 * _POOL)
        logs = np.log(self._distances(positions[calibrating]) + self.offset)
        spreads = np.array([logs.std(), rarities[calibrating].std()])
        shares = np.array([1, _RARITY_WEIGHT * space.is_adaptive])
        return replace(self, slopes=shares / np.maximum(spreads, 1e-6))

    def measure(self, rows: ScaledRows) -> Floats:
        """In about the standard deviations of the table's rows, from no particular origin."""
        positions, rarities = self._describe(rows)
        logs = np.log(self._distances(positions) + self.offset)
        oddness: Floats = self.slopes[0] * logs + self.slopes[1] * rarities
        return oddness

    @property
    def _mismatches(self) -> Floats:
        return _MISMATCH * self.space.weights[len(self.space.numbers) :]

    def _describe(self, rows: ScaledRows) -> tuple[Approximate, Approximate]:
        """Each row's position, and the total rarity of its cells."""
        if not self.space.is_adaptive:
            return rows.filled, np.zeros(len(rows.points))
        # Rank alone would hide how far out a value is, and size alone a skewed column's detail.
        ranks, rarities = self.marginals.describe(rows.deviations)
        weights, fullness = self.space.weights.astype(np.float32), self.fullness.astype(np.float32)
        positions = ranks * weights[: ranks.shape[1]] + _SIZE_WEIGHT * rows.filled
        if rows.levels.size:
            positions = np.c_[positions, self._mismatches * rows.levels]
            rarities = np.c_[rarities, self.space.levels.rarities[rows.levels]]
        return positions * fullness, np.einsum("ij,j->i", rarities, weights * fullness)

    def _distances(self, positions: Approximate, subset_rows: int = _SUBSET_ROWS) -> Floats:
        subsets = max(len(self.core) // subset_rows, min(len(self.core), _FEWEST_SUBSETS))
        most = np.r_[np.full(len(self.space.numbers), np.inf), self._mismatches]
        return mean_nearest(positions, self.core, subsets, self.space.order, most)
