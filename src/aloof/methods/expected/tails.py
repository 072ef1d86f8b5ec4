"""A ceiling on how likely a value can be, far out in a tail that is plainly short.

The mixture's own tails are long, as most real columns need. Where a column ends as a normal one
does, they would pass a value that is nine standard deviations out.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from aloof.methods.base import State
from aloof.methods.expected.encoding import saved_array
from aloof.runtime.arrays import Floats

_FEWEST_VALUES = 10
# Two points of a tail: the share of the values beyond each, and the fewest that may be.
_INNER, _OUTER = (0.1, 3), (0.01, 1)
_SHORT = 1.2  # the most sigmas that the outer point may imply, for each that the inner one does
_NORMAL_DECAY = 0.45  # sigmas, over which a normal tail falls by e between those points
_FEW = 8  # With so few values, a sigma may well be twice what it seems.
_MANY = 50  # With so many, one more at each end may be wrong.
_SLACK = 3.0
_SIDES = np.array([-1.0, 1.0])


@dataclass(frozen=True)
class Tails:
    """Each array is for the lower side and the upper one, on the column's own scale."""

    starts: Floats  # where each ceiling begins
    lengths: Floats  # over which it falls by e; 0 if the side has no ceiling
    beyond: float  # the share of the values beyond each start

    @classmethod
    def learn(cls, ordered: Floats, is_log: bool) -> Self:
        if (count := len(ordered)) < _FEWEST_VALUES:
            return cls.unbounded()
        middle = (ordered[count // 2] + ordered[(count - 1) // 2]) / 2
        sigmas = []
        for share, fewest in (_INNER, _OUTER):
            rank = max(int(share * count), fewest + (count >= _MANY))
            points, beyond = ordered[[rank, -1 - rank]], (rank + 1) / (count + 1)
            sigmas.append(_SIDES * (points - middle) / -NormalDist().inv_cdf(beyond))
        inner, outer = sigmas
        # By chance one side of a few values can be very short, so it borrows from the other.
        sigma = np.maximum(np.maximum(inner, outer), outer.mean()) * (1 + _FEW / count)
        is_short = outer < _SHORT * (1 + 3 * _FEW / count) * inner
        # Where amounts run down to nothing, their logarithms have a long tail that few values show.
        is_short[0] &= not (is_log and middle - points[0] > np.log(2))
        return cls(starts=points, lengths=_NORMAL_DECAY * sigma * is_short, beyond=beyond)

    @classmethod
    def unbounded(cls) -> Self:
        return cls(np.zeros(2), np.zeros(2), 0.0)

    def ceilings(self, values: Floats) -> Floats:
        """The greatest density at each value; infinite between the starts."""
        ceilings = np.full(len(values), np.inf)
        for side, start, length in zip(_SIDES, self.starts, self.lengths, strict=True):
            if length:
                rows = np.flatnonzero(values < start if side < 0 else values > start)
                decay = np.exp(-np.abs(values[rows] - start) / length)
                ceilings[rows] = _SLACK * self.beyond / length * decay
        return ceilings

    def to_state(self) -> State:
        return {"starts": self.starts, "lengths": self.lengths, "beyond": self.beyond}

    @classmethod
    def from_state(cls, state: State) -> Self:
        starts, lengths = (saved_array(state[key], np.float64, 2) for key in ("starts", "lengths"))
        return cls(starts, lengths, float(state["beyond"]))
