"""One way to predict a column: a baseline, and what a row's peers have beyond it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from aloof.methods.base import State
from aloof.methods.expected.densities import (
    LOWER_SPREAD,
    MIDDLE,
    OTHER_SHARE,
    OWN_SHARE,
    PEERS,
    POOLED_LINES,
    UPPER_SPREAD,
    node_table,
    pool,
    skewed_student,
)
from aloof.methods.expected.encoding import Coding, EncodedRows, from_logs
from aloof.methods.expected.growing import (
    COUNT,
    FIRST_CODE,
    GAP_CODE,
    MODE_CODES,
    MODE_COUNTS,
    Bytes,
    Singles,
)
from aloof.methods.expected.linear import LinearFitter, Trend
from aloof.methods.expected.marginal import Marginal
from aloof.methods.expected.peers import NO_KEY, Forest, KeyPeers
from aloof.runtime.arrays import Flags, Floats, Integers

# The peers' spread is tried at each of these multiples, and the column's weights choose.
WIDENINGS = np.array([0.4, 1.0, 2.0, 4.0])
_FEWEST_PEERS = 4  # for a spread
_LARGEST_RESIDUAL = 1e15
RANGE_IN_SPREADS = 2.0
_CLEAR_MAJORITY = 0.8


class Expectations(NamedTuple):
    """What some cells should be. Each array has an entry, or a line, for each."""

    value: Floats  # NaN if nothing is known
    low: Floats  # Of the usual range. NaN for a category.
    high: Floats
    strength: Floats  # about how many standard deviations the cell is off
    share: Floats  # of the peers that have `value` itself
    grounds: Floats  # for each column, its share in the expectation; all 0 if there are none
    is_by_group: Flags  # whether it rests on the row's group instead


class Effort(NamedTuple):
    """How much accuracy is worth its time."""

    tree_pairs: int
    residual_pairs: int  # the same, for the residuals of a baseline that is not constant
    least_gain: float  # A view is kept if it adds this much to a cell's mean log-likelihood.


class TrainingRows(NamedTuple):
    """The rows to learn from, and what all the columns' models share."""

    cells: EncodedRows
    halves: Bytes  # as `EncodedRows.folds`, but the copies of a row take turns
    effort: Effort
    keys: Integers
    fitter: LinearFitter


@dataclass(frozen=True)
class PredictorSet:
    baseline: Trend | None  # None for a category
    peers: Forest | KeyPeers

    @classmethod
    def learn(
        cls, sample: TrainingRows, column: int, baseline: Trend | None, key: int = NO_KEY
    ) -> Self:
        """With the peers that share the key or, without one, those that a forest finds."""
        cells, modes = sample.cells, sample.cells.codes[column]
        if baseline is None:
            targets = np.where(modes == GAP_CODE, np.nan, modes)
        else:
            targets = _residuals(baseline, cells, column)[0]
            modes = modes if baseline.is_constant else np.zeros_like(modes)
        forest, effort = None, sample.effort
        pairs = (
            effort.residual_pairs if baseline and not baseline.is_constant else effort.tree_pairs
        )
        if key == NO_KEY and pairs:
            forest = Forest.learn(cells, column, targets, modes, pairs, sample.halves)
        return cls(baseline, forest or KeyPeers.learn(cells, key, targets, modes))

    @property
    def has_modes(self) -> bool:
        """Whether the peers' commonest values are known, which a residual would scatter."""
        return self.baseline is None or self.baseline.is_constant

    @property
    def is_by_group(self) -> bool:
        return self.baseline is not None and self.baseline.is_by_group

    @property
    def has_key(self) -> bool:
        return isinstance(self.peers, KeyPeers) and self.peers.key != NO_KEY

    @property
    def component_count(self) -> int:
        return self.has_modes + (0 if self.baseline is None else len(WIDENINGS))

    def pooled(self, cells: EncodedRows, column: int) -> Floats:
        pooled = np.empty((POOLED_LINES, len(cells.folds)))
        pool(self._table, self.peers.leaves(cells), cells.codes[column], pooled)
        return pooled

    @cached_property
    def _table(self) -> Singles:
        return node_table(self.peers.summaries, self.peers.counts_own_row)

    def fill_chances(
        self, cells: EncodedRows, column: int, marginal: Marginal | None, alone: Floats, out: Floats
    ) -> Floats:
        """Fill a line for each component, and return what was pooled.

        Where the view has nothing to go by, a value is as likely as in its column alone.
        """
        pooled = self.pooled(cells, column)
        if self.has_modes:
            out[0] = pooled[OWN_SHARE] + pooled[OTHER_SHARE] * alone
        if self.baseline is not None and marginal is not None:
            offsets, unit = _residuals(self.baseline, cells, column)
            steps = marginal.steps(cells, column, self.baseline.is_log) / unit
            steps = steps.clip(1 / _LARGEST_RESIDUAL**2, _LARGEST_RESIDUAL)
            lines = out[int(self.has_modes) :]
            skewed_student(offsets, steps, pooled, WIDENINGS, lines)
            is_blind = np.isnan(offsets) | (pooled[PEERS] < _FEWEST_PEERS)
            if self.has_modes and len(self._table) == 1:  # A column of mostly one value.
                is_blind |= pooled[LOWER_SPREAD] + pooled[UPPER_SPREAD] < 1e-6
            if is_blind.any():
                np.copyto(lines, alone, where=is_blind)
        return pooled

    def middles(
        self, cells: EncodedRows, column: int, pooled: Floats, spreads: float = 0.0
    ) -> Floats:
        """The expected numbers, or those so many spreads from them."""
        assert self.baseline is not None
        guess, unit = self.baseline.guess(cells, column)
        spread = pooled[UPPER_SPREAD if spreads > 0 else LOWER_SPREAD]
        scaled = guess + (pooled[MIDDLE] + spreads * spread) * unit
        numbers = from_logs(scaled, cells.codings[column].knee) if self.baseline.is_log else scaled
        return np.where(pooled[PEERS] < _FEWEST_PEERS, np.nan, numbers)

    def expect(self, cells: EncodedRows, column: int) -> Expectations:
        value, share = self._commonest(cells, column)
        is_clear = share >= _CLEAR_MAJORITY
        low, high, strength = np.full((3, len(value)), np.nan)
        grounds = _shares(self.peers.importances(cells))
        if self.baseline is not None:
            pooled = self.pooled(cells, column)
            value, low, high = (
                np.where(is_clear, value, self.middles(cells, column, pooled, spreads))
                for spreads in (0.0, -RANGE_IN_SPREADS, RANGE_IN_SPREADS)
            )
            if not self.baseline.is_constant:
                grounds = np.zeros_like(grounds)
                grounds[self.baseline.inputs] = self.baseline.importances[:, None]
        is_by_group = self.is_by_group & ~np.isnan(value)
        return Expectations(value, low, high, strength, share, grounds.T, is_by_group)

    def _commonest(self, cells: EncodedRows, column: int) -> tuple[Floats, Floats]:
        """The value that most of each row's peers have, and their share."""
        summaries = self.peers.summaries[self.peers.leaves(cells)]
        codes = summaries[..., MODE_CODES].astype(np.int64)
        shares = summaries[..., MODE_COUNTS] / summaries[..., COUNT].clip(1)
        votes = np.array([(shares * (codes == line)).mean(axis=0) for line in codes])
        winners = np.take_along_axis(codes, votes.argmax(axis=0)[None], axis=0)[0]
        by_code = np.concatenate([np.full(FIRST_CODE, np.nan), cells.codings[column].repeated])
        # A row that is counted among its peers is not one of those that it differs from.
        counts = summaries[0, :, COUNT].clip(2)
        majority = votes.max(axis=0) * counts / (counts - self.peers.counts_own_row)
        return by_code[winners], np.minimum(majority, 1.0)

    def to_state(self) -> State:
        kind = "forest" if isinstance(self.peers, Forest) else "lookup"
        return {"baseline": self.baseline and self.baseline.to_state(), kind: self.peers.to_state()}

    @classmethod
    def from_state(cls, state: State, codings: list[Coding], column: int) -> Self:
        is_nominal = codings[column].is_nominal
        baseline = None if is_nominal else Trend.from_state(state["baseline"], codings)
        if "forest" in state:
            return cls(baseline, Forest.from_state(state["forest"], codings, column))
        return cls(baseline, KeyPeers.from_state(state["lookup"], codings, column))


def _residuals(baseline: Trend, cells: EncodedRows, column: int) -> tuple[Floats, Any]:
    """How far each cell is from the baseline, and the unit of that."""
    guess, unit = baseline.guess(cells, column)
    scaled = (cells.logs if baseline.is_log else cells.values)[column]
    return np.clip((scaled - guess) / unit, -_LARGEST_RESIDUAL, _LARGEST_RESIDUAL), unit


def _shares(importances: Floats) -> Floats:
    shares: Floats = importances / importances.sum(axis=0).clip(1e-300)
    return shares
