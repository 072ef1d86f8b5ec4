"""A default cut that follows the spread of a table's own scores."""

from typing import Any

import numpy as np

from aloof.stats.ranking import Ranking

_SIGMAS = 3.5
_NINETIETH_PERCENTILE_SIGMAS = 1.2816
_LEAST_SIMILARITY = 0.05  # Rows can be less alike than unrelated ones, and odds must stay finite.


def fence(median: float, ninetieth: float) -> float:
    """3.5 sigmas above the median on a log scale, by a sigma that the top tenth cannot widen."""
    ratio = min(ninetieth / median, 1e100) if median else 1.0
    return median * ratio ** (_SIGMAS / _NINETIETH_PERCENTILE_SIGMAS)


def cosine_odds(distance: Any) -> Any:
    """A cosine distance over the similarity. Unrelated embeddings are about 1 apart, so the
    distance itself can seldom pass a fence. For near rows the two agree."""
    return distance / np.maximum(1 - distance, _LEAST_SIMILARITY)


def from_cosine_odds(odds: float) -> float:
    return max(odds / (1 + odds), odds * _LEAST_SIMILARITY)


def at_least_the_fence(cut: float, scores: Ranking) -> float:
    """For ratios whose ordinary values are spread far above 1 by copies or gaps."""
    return max(cut, fence(*quantiles(scores, 0.5, 0.9)))


def quantiles(scores: Ranking, *shares: float, first: int = 0) -> list[float]:
    """At these ascending shares of the scores from rank `first` up, each rounded down to one."""
    span = len(scores) - first - 1
    return scores.at(*[first + int(share * span) for share in shares])
