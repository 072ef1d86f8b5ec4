"""A ceiling on how likely a value can be, far out in a tail that is plainly short.

The mixture's own tails are long, as most real columns need. Where a column ends as a normal one
does, they would pass a value that is nine standard deviations out.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from aloof.methods.base import State
from aloof.methods.expected.encoding import saved_array
from aloof.runtime.arrays import Floats

_FEWEST_VALUES = 100
_INNER, _OUTER = 0.1, 0.01  # the shares of the values beyond two points of a tail
_SHORT = 2.2  # the outer point's distance from the median over the inner one's; 1.8 if normal
_NORMAL_DECAY = 0.35  # of the inner distance: over this a normal tail falls by e, between the two
_SLACK = 3.0
_SIDES = np.array([-1.0, 1.0])


@dataclass(frozen=True)
class Tails:
    """Each array is for the lower side and the upper one, on the column's own scale."""

    starts: Floats  # where each ceiling begins
    lengths: Floats  # over which it falls by e; 0 if the side has no ceiling

    @classmethod
    def learn(cls, ordered: Floats) -> Self:
        if (count := len(ordered)) < _FEWEST_VALUES:
            return cls.unbounded()
        middle, ranks = ordered[count // 2], (int(_INNER * count), max(int(_OUTER * count), 2))
        inner, outer = (_SIDES * (ordered[[rank, -1 - rank]] - middle) for rank in ranks)
        lengths = np.maximum((outer - inner) / np.log(ranks[0] / ranks[1]), _NORMAL_DECAY * inner)
        return cls(middle + _SIDES * outer, lengths * (outer < _SHORT * inner))

    @classmethod
    def unbounded(cls) -> Self:
        return cls(np.zeros(2), np.zeros(2))

    def ceilings(self, values: Floats) -> Floats:
        """The greatest density at each value; infinite between the starts."""
        ceilings = np.full(len(values), np.inf)
        for side, start, length in zip(_SIDES, self.starts, self.lengths, strict=True):
            if length:
                rows = np.flatnonzero(values < start if side < 0 else values > start)
                decay = np.exp(-np.abs(values[rows] - start) / length)
                ceilings[rows] = _SLACK * _OUTER / length * decay
        return ceilings

    def to_state(self) -> State:
        return {"starts": self.starts, "lengths": self.lengths}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(*(saved_array(state[key], np.float64, 2) for key in ("starts", "lengths")))
