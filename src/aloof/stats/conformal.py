"""Split conformal p-values, and the cut that holds the false discovery rate.

Half of the clean rows fit a detector. The other half are then just like clean new rows, so a new
row's rank among their scores is uniform, whatever the method and the distribution. Bates, Candès,
Lei, Romano and Sesia (2023) show that Benjamini and Hochberg's rule holds for such p-values.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from aloof.messages import Message
from aloof.runtime.arrays import Floats, Integers

_GOLDEN = (math.sqrt(5) - 1) / 2


def lots(rows: Any) -> Floats:
    """A number in [0, 1) for each row of an array or sparse matrix, fixed by its values."""
    if isinstance(rows, np.ndarray):
        owners = np.repeat(np.arange(len(rows)), rows.shape[1])
        values, columns = rows.reshape(-1), np.tile(np.arange(rows.shape[1]), len(rows))
    else:
        owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
        values, columns = rows.data, rows.indices
    terms = np.where(np.isfinite(values), values, 0) * ((columns + 1) * _GOLDEN % 1)
    bits = np.bincount(owners, terms, rows.shape[0]).view(np.uint64)
    return ((bits ^ (bits >> 32)) * np.uint64(0x9E3779B97F4A7C15) >> 11) * 2.0**-53


def halves(row_lots: Floats) -> tuple[Integers, Integers]:
    """The rows to fit, at least two, and those to calibrate on. Their order does not matter."""
    order = np.argsort(row_lots)[np.random.default_rng(0).permutation(len(row_lots))]
    fitted = max(len(order) - len(order) // 2, 2)
    return np.sort(order[:fitted]), np.sort(order[fitted:])


class Calibration(NamedTuple):
    """The scores of clean rows that the detector has not seen."""

    scores: Floats  # ascending
    keys: Floats  # of the same, ascending: how many score lower, plus the row's lot

    @classmethod
    def of(cls, scores: Floats, row_lots: Floats) -> "Calibration":
        is_scored = ~np.isnan(scores)
        ordered = np.sort(scores[is_scored])
        keys = np.searchsorted(ordered, scores[is_scored]) + row_lots[is_scored] / 2
        return cls(ordered, np.sort(keys))

    def ties(self, scores: Floats) -> Integers:
        """The positions of the scores that equal one of the calibration's."""
        return np.flatnonzero(np.isin(scores, self.scores))

    def p_values(self, scores: Floats, tied_lots: Floats | None = None) -> Floats:
        """The `tied_lots`, of the rows that `ties` lists, decide those ties.

        Without them a tie counts as higher, so where many rows share a score, as most do under
        `db`, their p-values are too large to be uniform.
        """
        lower = np.searchsorted(self.scores, scores)
        if tied_lots is not None:
            ties = self.ties(scores)
            lower[ties] = np.searchsorted(self.keys, lower[ties] + tied_lots / 2)
        count = len(self.scores) + 1
        return np.where(np.isnan(scores), np.nan, (count - lower) / count)

    def threshold(self, scores: Floats, fdr: float) -> float:
        """The cut of Benjamini and Hochberg for this batch. Equal scores share a verdict."""
        falling = np.sort(scores[~np.isnan(scores)])[::-1]
        passes = self.p_values(falling) * len(falling) <= fdr * np.arange(1, len(falling) + 1)
        if not passes.any():
            return float(max(falling.max(initial=-math.inf), self.scores.max(initial=-math.inf)))
        # All that are above the next lower calibration score have as small a p-value.
        lower = np.searchsorted(self.scores, falling[np.flatnonzero(passes)[-1]])
        return float(self.scores[lower - 1])

    def explain_silence(self, scores: Floats, fdr: float) -> Message | None:
        """Why rows that are odder than every clean one are not flagged, given that none is."""
        extreme = np.count_nonzero(scores > self.scores.max(initial=-math.inf))
        scored, count = np.count_nonzero(~np.isnan(scores)), len(self.scores) + 1
        if not extreme:
            return None
        return Message(
            "fdr-too-strict",
            "No p-value can be below 1/{count:,}, so among {scored:,} rows `fdr` flags none or at "
            "least {least:,}. The number that score above every clean row is {extreme:,}. Fit "
            "more clean rows, score fewer at a time, or raise `fdr`.",
            count=count,
            scored=scored,
            least=math.ceil(scored / (fdr * count)),
            extreme=extreme,
        )
