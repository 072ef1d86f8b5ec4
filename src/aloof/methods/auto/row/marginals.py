"""What each column says of a value on its own: its position, and how rare it is."""

from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import Self

import numpy as np

from aloof.methods.auto.row.kernels import KNOTS, interpolate
from aloof.runtime.arrays import Floats

_WINDOW = 0.25  # A value's share is that of the rows within this many sigmas of it.
_NEGLIGIBLE = 0.002  # the share of a column's rows that cannot set its sigma or vouch for a value
_SIZE_WEIGHT = 1.75  # of a value's size in its position, where its rank counts 1


@dataclass(frozen=True, eq=False)
class Marginals:
    """Curves through quantiles of each column, which crowd toward its ends."""

    knots: Floats  # by column and knot
    heights: Floats  # at each knot, its normal score and its rarity
    sigmas: Floats

    @classmethod
    def learn(cls, deviations: Floats) -> Self:
        """From deviations from the median. Each column has at least one."""
        width = deviations.shape[1]
        knots, heights = np.empty((width, KNOTS)), np.empty((width, KNOTS, 2))
        sigmas = np.empty(width)
        for column, values in enumerate(np.sort(deviations.T)):
            values = values[~np.isnan(values)]
            places = (_normal_curve()[0] * len(values)).astype(int)
            trimmed = int(_NEGLIGIBLE * len(values))
            sigma = values.clip(values[trimmed], values[-1 - trimmed]).std() or values.std() or 1.0
            knots[column], sigmas[column] = values[places], max(sigma, 1e-12)
            heights[column, :, 0] = _normal_scores(values)[places]
            heights[column, :, 1] = _rarities(values, knots[column], sigma)
        return cls(knots, heights, sigmas)

    def describe(self, deviations: Floats) -> tuple[Floats, Floats]:
        """Each cell's position and rarity. A gap is typical, which is 0 for both.

        Rank alone would hide how far out a value is, and size alone all detail of a skewed column.
        """
        deviations = np.where(is_gap := np.isnan(deviations), 0.0, deviations)
        positions, rarities = interpolate(deviations, self.knots, self.heights)
        positions += _SIZE_WEIGHT * arcsinh(deviations / self.sigmas)
        rarities[is_gap] = 0
        return positions, rarities


def arcsinh(values: Floats) -> Floats:
    """Several times as quick as NumPy's, whose logarithm alone is vectorised everywhere."""
    sizes = values * values
    sizes += 1
    np.sqrt(sizes, out=sizes)
    sizes += np.abs(values)
    return np.copysign(np.log(sizes, out=sizes), values, out=sizes)


def rarity_of(shares: Floats) -> Floats:
    return -np.log(shares + _NEGLIGIBLE)


def _normal_scores(values: Floats) -> Floats:
    """Of sorted values: 0 at the median, and with a standard deviation of 1 despite ties."""
    ranks = (values.searchsorted(values) + values.searchsorted(values, "right")) / 2
    scores: Floats = np.interp(ranks / len(values), *_normal_curve())
    return (scores - scores[len(values) // 2]) / (scores.std() or 1.0)


def _rarities(values: Floats, knots: Floats, sigma: float) -> Floats:
    """At the knots, less the mean of the column."""
    reach = _WINDOW * sigma
    near = values.searchsorted(knots + reach, "right") - values.searchsorted(knots - reach)
    rarities = rarity_of(near / len(values))
    return rarities - float(rarities @ _knot_shares())


@cache
def _normal_curve() -> tuple[Floats, Floats]:
    """The share of a normal column that lies below each knot, and the knot's normal score."""
    scores = np.linspace(-4, 4, KNOTS)
    return np.array([NormalDist().cdf(score) for score in scores]), scores


@cache
def _knot_shares() -> Floats:
    shares: Floats = np.gradient(_normal_curve()[0])
    return shares
