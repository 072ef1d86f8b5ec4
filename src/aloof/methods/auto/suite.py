"""The checks that were learned from one table, run in order and joined into one score."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from aloof.methods.auto.check import THRESHOLD, Check, Context
from aloof.methods.auto.registry import CHECKS
from aloof.methods.base import State
from aloof.methods.findings import ColumnInfo, Diagnosis
from aloof.runtime.arrays import Floats
from aloof.runtime.threads import Workers, slices

# From the most specific kind of fault to the least.
ORDER = ("unreadable", "batch", "typo", "rule", "value", "row")
_PIECE_CELLS, _SMALLEST_PIECE = 2**17, 1024


@dataclass(frozen=True)
class CheckSuite:
    """Each check sees the rows without the faults that the checks before it condemn."""

    checks: Sequence[Check]  # from the most specific kind to the least

    @classmethod
    def learn(cls, sample: Floats, context: Context, kinds: Collection[str] = ORDER) -> Self:
        checks = []
        for check_type in sorted(CHECKS, key=lambda check: ORDER.index(check.kind)):
            if check_type.kind != "unreadable":
                sample = _without_infinities(sample)
            if check_type.kind in kinds and (check := check_type.learn(sample, context)):
                checks.append(check)
                sample = check.without_faults(sample)
        return cls(checks)

    def for_later_table(self, columns: Sequence[ColumnInfo]) -> "CheckSuite":
        return CheckSuite([check.for_later_table(columns) for check in self.checks])

    def score(self, rows: Floats) -> Floats:
        """One score for each row, which depends on no other row."""
        return self.scores_by_check(rows).max(axis=0) if self.checks else np.zeros(len(rows))

    def scores_by_check(self, rows: Floats) -> Floats:
        """A line for each check, with a score for each row."""
        scores = [check.score(seen) for check, seen in self._with_inputs(rows)]
        return np.reshape(scores, (len(self.checks), len(rows)))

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
        return {check.kind: check.to_state() for check in self.checks}

    @classmethod
    def from_state(cls, state: State, context: Context) -> Self:
        types = {check.kind: check for check in CHECKS}
        if unknown := set(state) - set(types):
            raise ValueError(f"unknown checks: {sorted(unknown)}")
        kinds = [kind for kind in ORDER if kind in state]
        return cls([types[kind].from_state(state[kind], context) for kind in kinds])


@dataclass(frozen=True)
class SuiteScorer:
    suite: CheckSuite
    workers: Workers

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
