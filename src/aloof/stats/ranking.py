"""The few questions that a cut asks about scores, so that they need not all be in memory."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from aloof.runtime.arrays import Floats

Summary = TypeVar("Summary")

_FEW_SCORES = 512  # Up to here, one sort is quicker than a few selections.


class Standing(NamedTuple):
    """How many scores are below, at and above a value."""

    below: int
    equal: int
    above: int

    @property
    def total(self) -> int:
        return self.below + self.equal + self.above


class Ranking:
    """Scores in order, without NaN. Those on disk override `over_chunks`, `at` and `ascending`."""

    def __init__(self, scores: Floats) -> None:
        self._scores = scores
        self._standings: dict[float, Standing] = {}

    @classmethod
    def of(cls, scores: "Floats | Ranking") -> "Ranking":
        return scores if isinstance(scores, Ranking) else cls(scores)

    def __len__(self) -> int:
        return self.around(next(iter(self._standings), math.inf)).total

    def over_chunks(self, function: Callable[..., Summary], *given: Any) -> Iterator[Summary]:
        """`function(chunk, *given)` for arrays that together hold the scores."""
        yield function(self._scores, *given)

    def at(self, *ranks: int) -> list[float]:
        """The scores of these ascending ranks; 0 is the lowest."""
        if len(self._scores) <= _FEW_SCORES:
            ordered = self._scores.copy()
            ordered.sort()
            return list(map(ordered.item, ranks))
        rest, first, found = self._scores.copy(), 0, []
        for rank in ranks:  # Selections of one rank each are several times faster than one of all.
            rest.partition(rank - first)
            rest, first = rest[rank - first :], rank
            found.append(float(rest[0]))
        return found

    def ascending(self, first: int) -> Iterator[Floats]:
        """The scores from rank `first` up, in sorted runs that each begin where the last ended.

        Equal scores may be given only once.
        """
        yield np.sort(np.partition(self._scores, first)[first:])[: len(self) - first]

    def around(self, value: float) -> Standing:
        if value not in self._standings:
            below = equal = above = 0
            for counts in self.over_chunks(_count_around, value):
                below, equal, above = below + counts[0], equal + counts[1], above + counts[2]
            self._standings[value] = Standing(below, equal, above)
        return self._standings[value]

    def next_to(self, value: float) -> tuple[float, float]:
        """The nearest score below a value and the nearest above it; infinite where none is."""
        below, above = zip(*self.over_chunks(_nearest, value), strict=True)
        return max(below), min(above)


def _count_around(scores: Floats, value: float) -> tuple[int, ...]:
    sides = scores < value, scores == value, scores > value
    return tuple(int(np.count_nonzero(side)) for side in sides)


def _nearest(scores: Floats, value: float) -> tuple[float, float]:
    below, above = scores[scores < value], scores[scores > value]
    return float(below.max(initial=-math.inf)), float(above.min(initial=math.inf))
