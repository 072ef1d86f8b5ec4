"""The checks that were learned from one table, run in order and joined into one score."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from aloof.methods.auto.check import THRESHOLD, Check, CheckContext, softplus
from aloof.methods.auto.registry import CHECKS
from aloof.methods.base import State
from aloof.methods.findings import ColumnInfo, Diagnosis
from aloof.runtime.arrays import Floats
from aloof.runtime.threads import Workers, slices

# From the most specific kind of fault to the least.
ORDER = ("unreadable", "batch", "typo", "rule", "value", "row")
_PIECE_CELLS, _SMALLEST_PIECE = 2**17, 1024
_CALIBRATING_ROWS = 1024
_LEAST_SPREAD = 0.02  # of suspicion, which is the same for every row in some tables
_SUSPICION_WEIGHT = 0.05


@dataclass(frozen=True)
class CheckSuite:
    """Each check sees the rows without the faults that the checks before it condemn.

    A flagged row has the highest score that any check gives it. The others are ranked by the `row`
    check and by their *suspicion*, the highest score of the checks of cells, together: the first
    alone misses wrong values, and the second alone misses rows of another kind.
    """

    checks: Sequence[Check]  # from the most specific kind to the least
    usual_suspicion: float = 0.0  # the median in the fitted table
    suspicion_spread: float = 1.0  # from there to the 90th percentile

    @classmethod
    def learn(cls, sample: Floats, context: CheckContext, kinds: Collection[str] = ORDER) -> Self:
        checks, calibrating = [], sample[:_CALIBRATING_ROWS]
        for check_type in sorted(CHECKS, key=lambda check: ORDER.index(check.kind)):
            if check_type.kind != "unreadable":
                sample = _without_infinities(sample)
            if check_type.kind in kinds and (check := check_type.learn(sample, context)):
                checks.append(check)
                sample = check.without_faults(sample)
        of_cells = cls([check for check in checks if check.kind != "row"])
        suspicion = of_cells.scores_by_check(calibrating).max(axis=0, initial=0)
        unflagged = suspicion[suspicion <= THRESHOLD]
        middle, high = np.quantile(unflagged, [0.5, 0.9]) if len(unflagged) else (0, 1)
        return cls(checks, float(middle), float(high - middle + _LEAST_SPREAD))

    def for_later_table(self, columns: Sequence[ColumnInfo]) -> Self:
        return replace(self, checks=[check.for_later_table(columns) for check in self.checks])

    def score(self, rows: Floats) -> Floats:
        """One score for each row, which depends on no other row."""
        scores = self.scores_by_check(rows)
        highest: Floats = scores.max(axis=0, initial=0)
        if len(self.checks) < 2 or self.checks[-1].kind != "row":
            return highest
        suspicion = scores[:-1].max(axis=0, initial=0)
        excess = softplus((suspicion - self.usual_suspicion) / self.suspicion_spread)
        # Their odds add up, and so the score stays under the cut.
        left = np.maximum(1 - scores[-1] / THRESHOLD, 0)
        joined = THRESHOLD * (1 - left / (1 + left * _SUSPICION_WEIGHT * excess**2))
        return np.where(highest > THRESHOLD, highest, joined)

    def scores_by_check(self, rows: Floats) -> Floats:
        """A line for each check, with a score for each row."""
        scores = np.empty((len(self.checks), len(rows)))
        for own, (check, seen) in zip(scores, self._with_inputs(rows), strict=True):
            own[:] = check.score(seen)
            # A prediction from a few columns can be wrong, where the whole row shows that it is.
            if check.kind == "value" and (flagged := np.flatnonzero(own > THRESHOLD)).size:
                is_refuted = self.checks[-1].refutes(seen[flagged], check.mended(seen[flagged]))
                own[flagged[is_refuted]] = self.usual_suspicion
        return scores

    def without_faults(self, rows: Floats) -> Floats:
        """The rows with every cell empty that is infinite, or that a check condemns."""
        for check in self.checks:
            seen = rows if check.kind == "unreadable" else _without_infinities(rows)
            rows = check.without_faults(seen)
        return _without_infinities(rows)

    def diagnose(self, rows: Floats, columns: Sequence[ColumnInfo]) -> list[Diagnosis]:
        """Each row's fault, by the most specific check that flags it, or else by the nearest."""
        diagnoses = [Diagnosis("row", "")] * len(rows)
        if not self.checks:
            return diagnoses
        scores = self.scores_by_check(rows)
        chosen = np.where(scores > THRESHOLD, np.inf, scores).argmax(axis=0)
        chosen[scores.max(axis=0) <= 0] = -1
        for place, (check, seen) in enumerate(self._with_inputs(rows)):
            if (own := np.flatnonzero(chosen == place)).size:
                others = [other for other in self.checks if other is not check]
                found = check.consulting(others).diagnose(seen[own], columns)
                for row, diagnosis in zip(own.tolist(), found, strict=True):
                    diagnoses[row] = diagnosis
        return diagnoses

    def _with_inputs(self, rows: Floats) -> Iterator[tuple[Check, Floats]]:
        is_finite = False
        for check in self.checks:
            if not is_finite and check.kind != "unreadable":
                rows, is_finite = _without_infinities(rows), True
            yield check, rows
            if check is not self.checks[-1]:
                rows = check.without_faults(rows)

    def to_state(self) -> State:
        return {
            "kinds": {check.kind: check.to_state() for check in self.checks},
            "usual_suspicion": self.usual_suspicion,
            "suspicion_spread": self.suspicion_spread,
        }

    @classmethod
    def from_state(cls, state: State, context: CheckContext) -> Self:
        types, saved = {check.kind: check for check in CHECKS}, state["kinds"]
        if unknown := set(saved) - set(types):
            raise ValueError(f"unknown checks: {sorted(unknown)}")
        checks = [types[kind].from_state(saved[kind], context) for kind in ORDER if kind in saved]
        return cls(checks, float(state["usual_suspicion"]), float(state["suspicion_spread"]))


@dataclass(frozen=True)
class SuiteScorer:
    suite: CheckSuite
    workers: Workers
    is_of_series: bool = False

    def __call__(self, rows: Floats) -> Floats:
        """Pieces keep the threads busy, and are small enough for the cache and for Ctrl-C."""
        size = min(_PIECE_CELLS // rows.shape[1], -(-len(rows) // self.workers.count))
        pieces = [rows[piece] for piece in slices(len(rows), max(size, _SMALLEST_PIECE))]
        scores = self.workers.map(self.suite.score, pieces, "Scoring rows")
        return np.concatenate([np.empty(0), *scores])


def _without_infinities(rows: Floats) -> Floats:
    """Only the `unreadable` check ever sees one, whether or not it was asked for."""
    is_infinite = np.isinf(rows)
    return np.where(is_infinite, np.nan, rows) if is_infinite.any() else rows
