"""An estimator's detector fitted again to half of its rows, for conformal p-values."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from aloof.engine.scanned.precomputed import PrecomputedIndex
from aloof.engine.scanned.rows import MatrixRows
from aloof.errors import AloofError, AloofWarning
from aloof.estimators.matrices import Rows, suited_to
from aloof.messages import Message
from aloof.model.detector import Detector
from aloof.runtime.arrays import Floats, Integers, as_rows
from aloof.stats.conformal import Calibration, halves, lots

_ONLY_A_GRAPH = Message(
    "only-a-graph", "has only each row's nearest: give it the whole matrix of distances"
)


class CalibratedDetector(NamedTuple):
    detector: Detector
    columns: Integers | None  # of precomputed distances: those to the rows that it was fitted to
    calibration: Calibration

    @classmethod
    def of(cls, whole: Detector, train: Callable[[Rows], Detector]) -> "CalibratedDetector":
        index: Any = whole.index
        is_distances = isinstance(index, PrecomputedIndex)
        obstacle = whole.method.why_no_refit(whole.fit.state)
        if obstacle := _ONLY_A_GRAPH if is_distances and index.is_graph else obstacle:
            raise AloofError(
                "cannot-refit",
                "P-values and `fdr` fit the estimator again, to half of its rows. This one {why}.",
                why=obstacle,
            )
        rows = index.rows
        fitted, others = halves(np.arange(float(len(rows))) if is_distances else _lots(rows))
        columns = fitted if is_distances else None
        with warnings.catch_warnings(action="ignore", category=AloofWarning):  # of a small half
            detector = train(_narrowed(rows[fitted], columns))
        unseen = _narrowed(rows[others], columns)
        scores = _score(detector, unseen) if len(others) else np.empty(0)
        return cls(detector, columns, Calibration.of(scores, _lots(unseen)))

    def p_values(self, rows: Rows) -> Floats:
        rows = _narrowed(rows, self.columns)
        scores = _score(self.detector, rows)
        return self.calibration.p_values(scores, _lots(rows[self.calibration.ties(scores)]))

    def decisions(self, rows: Rows, fdr: float) -> Floats:
        """Negative for the rows that are flagged at this false discovery rate."""
        scores = _score(self.detector, _narrowed(rows, self.columns))
        threshold = self.calibration.threshold(scores, fdr)
        if not (scores > threshold).any() and (
            note := self.calibration.explain_silence(scores, fdr)
        ):
            warnings.warn(AloofWarning.of(note), stacklevel=3)
        return threshold - scores


def _narrowed(rows: Any, columns: Integers | None) -> Rows:
    if columns is None:
        return rows
    if not isinstance(rows.matrix, np.ndarray):
        raise AloofError("only-a-graph", "P-values need a row's distances to all fitted rows.")
    return MatrixRows(as_rows(rows.matrix[:, columns]))


def _score(detector: Detector, rows: Rows) -> Floats:
    suited: Any = suited_to(detector.index, rows)
    return detector.score(suited)


def _lots(rows: Rows) -> Floats:
    return lots(rows.matrix if isinstance(rows, MatrixRows) else rows)
