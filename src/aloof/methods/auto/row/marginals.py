"""What each column says of a value on its own: its rank, and how rare it is."""

from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import Self

import numpy as np

from aloof.methods.auto.row.kernels import KNOTS, interpolate
from aloof.runtime.arrays import Approximate, Floats

_WINDOW = 0.25  # A value's share is that of the rows within this many sigmas of it.
_NEGLIGIBLE = 0.002  # the share of a column's rows that cannot set its sigma or vouch for a value


@dataclass(frozen=True, eq=False)
class Marginals:
    """Curves through quantiles of each column, which crowd toward its ends."""

    knots: Floats  # by column and knot
    heights: Floats  # at each knot, its normal score and its rarity

    @classmethod
    def learn(cls, deviations: Approximate) -> Self:
        """From deviations from the median. Each column has at least one."""
        width = deviations.shape[1]
        knots, heights = np.empty((width, KNOTS)), np.empty((width, KNOTS, 2))
        for column, values in enumerate(np.sort(deviations.T).astype(float)):
            values = values[~np.isnan(values)]
            places = (_normal_curve()[0] * len(values)).astype(int)
            knots[column] = values[places]
            heights[column, :, 0] = _normal_scores(values)[places]
            heights[column, :, 1] = _rarities(values, knots[column])
        return cls(knots, heights)

    def describe(self, deviations: Approximate) -> tuple[Approximate, Approximate]:
        """Each cell's normal score and rarity. A gap is typical, which is 0 for both."""
        found = interpolate(deviations, self.knots, self.heights)
        if (is_gap := np.isnan(deviations)).any():
            found[:, is_gap] = 0
        return found[0], found[1]


def rarity_of(shares: Floats) -> Floats:
    return -np.log(shares + _NEGLIGIBLE)


def _normal_scores(values: Floats) -> Floats:
    """Of sorted values: 0 at the median, and with a standard deviation of 1 despite ties."""
    ranks = (values.searchsorted(values) + values.searchsorted(values, "right")) / 2
    scores: Floats = np.interp(ranks / len(values), *_normal_curve())
    return (scores - scores[len(values) // 2]) / (scores.std() or 1.0)


def _rarities(values: Floats, knots: Floats) -> Floats:
    """At the knots, less the mean of the column."""
    trimmed = int(_NEGLIGIBLE * len(values))
    reach = _WINDOW * values.clip(values[trimmed], values[-1 - trimmed]).std()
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
