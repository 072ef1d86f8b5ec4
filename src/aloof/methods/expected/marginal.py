"""How likely a value is in its column alone, and how likely it would be as an error."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from aloof.methods.base import State
from aloof.methods.expected.densities import (
    STEP_IN_SPREADS,
    fit_weights,
    kernel_density,
    wild_density,
)
from aloof.methods.expected.encoding import (
    Coding,
    EncodedRows,
    from_logs,
    is_far,
    saved_array,
    to_logs,
    typical_size,
)
from aloof.methods.expected.growing import GAP_CODE, RARE_CODE
from aloof.methods.expected.shape import (
    PRIOR_ROWS,
    is_log_shaped,
    is_zero_apart,
    kernel_centres,
    negative_reach,
    usual_range,
    usual_step,
)
from aloof.methods.expected.tails import Tails
from aloof.runtime.arrays import Floats, Integers

ERROR_RATE = 0.001  # of the cells, as the fitting of weights assumes
_SMALLEST = 1e-150  # of any probability that is divided by

# What errors look like: another row's value, or a wild one.
_MISPLACED, _MISPLACED_LEVEL, _NEW_LEVEL = 0.4, 0.5, 0.05
_WILD_ZERO = 0.08
_LEAST_WILD = 0.05  # Below this share of the column's size, smaller errors are no likelier.
_MOST_FOR_A_WILD_VALUE = 0.006
_LONE_NONZERO = 0.005

_TAIL_WIDTH = 0.25  # of the outermost kernels, as a share of their distance from the middle
_FEW_VALUES = 20  # With so few distinct values, those kernels are twice as wide.
_OFF_GRID = 0.1  # Where this share of the values are new, being new halves a value's chance.
_WILD_PRIOR = 0.2  # as if so many of the distinct values had been wild
_TAIL_SHARE, _TAIL_ROWS = 0.02, 15


class Chances(NamedTuple):
    """The probability of each cell's value, to within a step."""

    alone: Floats
    as_error: Floats


def level_chances(coding: Coding, codes: Integers) -> Chances:
    """For a category. A row does not count for its own level."""
    peers = np.maximum(coding.counts - 1, 0.5)
    alone = peers / coding.counts[RARE_CODE:].sum()
    as_error = _MISPLACED_LEVEL * alone
    as_error[RARE_CODE] += _NEW_LEVEL
    return Chances(alone.take(codes), as_error.take(codes))


@dataclass(frozen=True)
class Marginal:
    """A numeric column: the values that recur, and a smooth density for the others."""

    is_log: bool  # whether it is more symmetric on its logarithmic scale
    step: float  # between neighbouring values
    size: float  # the median magnitude, zeros aside
    bulk: Floats  # the low end, the middle and the high end of its values other than zero
    usual: Floats  # the low end, the middle and the high end of 90% of its values
    centres: Floats  # of the smooth density's kernels, on the column's scale
    widths: Floats
    shares: Floats
    signs: Floats  # the shares of negative, zero and positive values
    negative_reach: float  # at most 1; less where a minus sign is rare, and no tail leads to it
    wild_zero: float  # the chance that an error is 0
    least_zero: float  # its least chance of being right, where it is only the next value down
    wild_nonzero: float  # at most 1; less where a value other than 0 is itself rare
    rare_shares: Floats  # about each bin, of the values that no other row has
    tails: Tails
    novelty: float = 1.0  # the weight of the smooth density

    @classmethod
    def learn(cls, cells: EncodedRows, column: int) -> Self:
        coding, filled = cells.codings[column], cells.filled(column)
        ordered = np.sort(cells.values[column, filled])
        nonzero = ordered[ordered != 0]
        tame = nonzero[~is_far(nonzero, ordered, coding.knee)]
        distinct = np.unique(tame)
        size, step = typical_size(ordered), usual_step(coding, ordered, distinct)
        strays = min(max(int(_TAIL_SHARE * len(tame)), _TAIL_ROWS), len(tame) // 4)
        bulk = tame[[strays, len(tame) // 2, -1 - strays]] if len(tame) else np.zeros(3)
        is_log = is_log_shaped(bulk, coding.knee, len(tame))
        centres, shares = kernel_centres(distinct)
        least = STEP_IN_SPREADS * step / (np.abs(centres) + coding.knee) ** is_log
        centres = to_logs(centres, coding.knee) if is_log else centres
        padded = np.concatenate([centres[:1], centres, centres[-1:]])
        widths = padded[2:] - padded[:-2]
        widths[1:-1] *= 0.6
        if len(centres):  # The last gap is a matter of chance, and these kernels make the tails.
            tails = np.abs(centres[[0, -1]] - centres[len(centres) // 2]) * _TAIL_WIDTH
            tails *= 1 + _FEW_VALUES / len(distinct)
            widths[[0, -1]] = np.maximum(widths[[0, -1]], tails)
        signs = np.bincount(np.sign(ordered).astype(np.int64) + 1, minlength=3)
        wild_nonzero = len(nonzero) / len(ordered)
        is_apart = is_zero_apart(tame, step, zeros=signs[1])
        marginal = cls(
            is_log=is_log,
            step=step,
            size=size,
            bulk=bulk,
            usual=usual_range(ordered[~is_far(ordered, ordered, coding.knee)], ordered),
            centres=centres,
            widths=np.maximum(widths, least),
            shares=shares * len(distinct) / (len(distinct) + _WILD_PRIOR),
            signs=(np.maximum(signs - 1, 0) + PRIOR_ROWS) / len(ordered),
            negative_reach=negative_reach(ordered),
            wild_zero=_WILD_ZERO if is_apart else _MOST_FOR_A_WILD_VALUE,
            rare_shares=_rare_shares(cells, column),
            tails=Tails.learn(to_logs(tame, coding.knee) if is_log else tame, is_log),
            least_zero=0.0 if is_apart else PRIOR_ROWS / len(ordered),
            wild_nonzero={0: 1.0, 1: _LONE_NONZERO}.get(len(nonzero), wild_nonzero),
        )
        smooth, recurring, wild = (part[filled] for part in marginal._parts(cells, column))
        weights = fit_weights(
            chances=np.array([smooth, recurring]),
            as_errors=ERROR_RATE * wild,
            strata=np.zeros(len(filled), np.int32),
            stratum_count=1,
            prior=PRIOR_ROWS,
        )
        return replace(marginal, novelty=float(weights[0, 0]))

    def chances(self, cells: EncodedRows, column: int) -> Chances:
        smooth, recurring, wild = self._parts(cells, column)
        alone = self.novelty * smooth + (1 - self.novelty) * recurring
        if self.wild_nonzero < 1:
            wild *= np.where(cells.values[column] == 0, 1.0, self.wild_nonzero)
        return Chances(alone, _MISPLACED * alone + (1 - _MISPLACED) * wild)

    def limit(self, chances: Floats, cells: EncodedRows, column: int) -> Floats:
        """No view may carry a tail far beyond the column's, nor to zero or across it.

        Nor may it excuse a new value among some that keep recurring, as 38 between 36 and 48.
        """
        values = cells.values[column]
        if self.tails.lengths.any():
            ceilings = self.tails.ceilings(cells.logs[column] if self.is_log else values)
            ceilings *= self.steps(cells, column, self.is_log)
            ceilings[values == 0] = np.inf
            chances = np.minimum(chances, ceilings + _recurring(cells, column))
        if len(self.rare_shares):
            rows = np.flatnonzero(cells.codes[column] == RARE_CODE)
            shares = self.rare_shares.take(cells.bins[column, rows], mode="clip")
            chances[rows] *= shares / (shares + _OFF_GRID)
        signs = (values >= 0).view(np.uint8) + (values > 0).view(np.uint8)
        reaches = np.array([self.negative_reach, 1.0, 1.0])
        bounded: Floats = np.minimum(chances, self.signs.take(signs)) * reaches.take(signs)
        return bounded + np.array([_SMALLEST, _SMALLEST + self.least_zero, _SMALLEST]).take(signs)

    def steps(self, cells: EncodedRows, column: int, is_log: bool) -> Floats:
        """The step at each value, on either scale."""
        if not is_log:
            return np.full(len(cells.folds), self.step)
        knee = max(cells.codings[column].knee, self.step / 2)
        steps: Floats = self.step / (np.abs(cells.values[column]) + knee)
        return steps

    def extent(self, knee: float) -> tuple[float, float]:
        """The lowest and the highest value, strays aside."""
        ends = [*self.usual, *(from_logs(self.centres, knee) if self.is_log else self.centres)]
        is_sign_rare = self.negative_reach < 1 and self.usual[0] >= 0
        return max(min(ends), 0.0) if is_sign_rare else min(ends), max(ends)

    @property
    def width(self) -> float:
        """The unit in which the size of a fault is measured."""
        return (
            float(max(self.bulk[2] - self.bulk[0], self.step)) if np.ptp(self.bulk) else self.size
        )

    def _parts(self, cells: EncodedRows, column: int) -> tuple[Floats, Floats, Floats]:
        """Each value's probability as a novel one, as one that recurs, and as a wild one."""
        values = cells.values[column]
        least, wild = max(self.step, _LEAST_WILD * self.size), np.empty(len(values))
        log_sizes = np.log((np.abs(values) + least) / self.size)
        wild_density(values, log_sizes, least, self.bulk[1], 2 * self.width, wild)
        wild = np.clip(wild * self.step, _SMALLEST, _MOST_FOR_A_WILD_VALUE)

        smooth = np.zeros(len(values))
        scaled = cells.logs[column] if self.is_log else values
        kernel_density(scaled, self.centres, self.widths, self.shares, smooth)
        smooth *= self.steps(cells, column, self.is_log)
        smooth += (1 - self.shares.sum()) * wild
        wild[values == 0] = self.wild_zero

        return smooth, _recurring(cells, column), wild

    def to_state(self) -> State:
        return {
            "log": self.is_log,
            "step": self.step,
            "size": self.size,
            "bulk": self.bulk,
            "usual": self.usual,
            "centres": self.centres,
            "widths": self.widths,
            "shares": self.shares,
            "signs": self.signs,
            "negative_reach": self.negative_reach,
            "wild_zero": self.wild_zero,
            "least_zero": self.least_zero,
            "wild_nonzero": self.wild_nonzero,
            "rare_shares": self.rare_shares,
            "tails": self.tails.to_state(),
            "novelty": self.novelty,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        centres = saved_array(state["centres"], np.float64, -1)
        return cls(
            is_log=bool(state["log"]),
            step=float(state["step"]),
            size=float(state["size"]),
            bulk=saved_array(state["bulk"], np.float64, 3),
            usual=saved_array(state["usual"], np.float64, 3),
            centres=centres,
            widths=saved_array(state["widths"], np.float64, len(centres)),
            shares=saved_array(state["shares"], np.float64, len(centres)),
            signs=saved_array(state["signs"], np.float64, 3),
            negative_reach=float(state["negative_reach"]),
            wild_zero=float(state["wild_zero"]),
            least_zero=float(state["least_zero"]),
            wild_nonzero=float(state["wild_nonzero"]),
            rare_shares=saved_array(state["rare_shares"], np.float64, -1),
            tails=Tails.from_state(state["tails"]),
            novelty=float(state["novelty"]),
        )


def _rare_shares(cells: EncodedRows, column: int) -> Floats:
    """Empty if new values are common everywhere."""
    bins, codes = cells.bins[column], cells.codes[column]
    size = len(cells.codings[column].edges) + 2
    rare, rows = (
        np.convolve(np.bincount(bins[is_counted], minlength=size), np.ones(3))
        for is_counted in (codes == RARE_CODE, codes != GAP_CODE)
    )
    # It takes both sides, since one common value, such as 0, is no grid.
    windows = np.maximum(rare, 1) / np.maximum(rows, 1)
    shares: Floats = np.maximum(windows[:-2], windows[2:])
    return shares if shares.min() < _OFF_GRID else shares[:0]


def _recurring(cells: EncodedRows, column: int) -> Floats:
    """The share of other rows with each cell's value, if at least two have it."""
    counts = cells.codings[column].counts
    shares = (counts - 1) * (counts > 2) / counts[RARE_CODE:].sum()
    shares[[GAP_CODE, RARE_CODE]] = 0
    recurring: Floats = shares.take(cells.codes[column])
    return recurring
