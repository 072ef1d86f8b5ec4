"""The `value` check: a cell far from what the rest of its row predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from aloof.methods.auto.check import THRESHOLD, Check, Context
from aloof.methods.auto.value_columns import ValueColumns
from aloof.methods.auto.value_reasons import CellWriter
from aloof.methods.base import State
from aloof.methods.expected import CellPredictor
from aloof.methods.findings import ColumnInfo, Diagnosis
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.threads import Workers, available_cores

# The odds that flag a row of one column. They rise with the columns, and with a long table's rows.
_CUT, _COLUMNS_POWER = 20.0, 0.7
_LONG_TABLE, _ROWS_POWER = 5000, 0.25
_HUGE = 300.0  # An error of so many widths of its column has its odds doubled.
_CERTAINTY, _PER_DECADE = 0.5, 0.25  # what a flagged row's odds, and its size, add to its score
_RIVAL = 0.3  # A cell with this share of the blamed one's odds is named as well.


@dataclass(frozen=True)
class ValueCheck(Check):
    kind: ClassVar[str] = "value"

    columns: ValueColumns
    predictor: CellPredictor
    cut: float  # on the sum of a row's odds

    @classmethod
    def learn(cls, sample: Floats, context: Context) -> Self | None:
        columns = ValueColumns.choose(sample, context)
        if not (len(sample) and columns.places):
            return None
        predictor = CellPredictor.learn(
            columns.rows(sample),
            nominal=columns.nominal,
            judged=columns.judged,
            bounded=columns.dates,
            row_count=context.row_count,
            workers=Workers(context.search.threads or available_cores()),
        )
        if not predictor.models:
            return None
        length = max(context.row_count / _LONG_TABLE, 1.0)
        cut = _CUT * len(predictor.models) ** _COLUMNS_POWER * length**_ROWS_POWER
        return cls(columns, predictor, cut)

    def score(self, rows: Floats) -> Floats:
        scores = np.empty(len(rows))
        for piece, odds, sizes in self.predictor.odds(self.columns.rows(rows)):
            odds *= 1 + sizes / _HUGE
            total = sum(odds[1:], odds[0])  # NumPy would add a lone row's in another order.
            scores[piece] = np.log1p(total) / np.log1p(self.cut)
            if len(flagged := np.flatnonzero(total > self.cut)):
                size = sizes[odds[:, flagged].argmax(axis=0), flagged]
                certainty = 1 - (self.cut / total[flagged]) ** 0.25
                excess = certainty * (_CERTAINTY + _PER_DECADE * np.log10(1 + size))
                scores[piece][flagged] = THRESHOLD + excess
        return scores

    def misfit(self, rows: Floats) -> Floats:
        misfit = np.empty(len(rows))
        for piece, odds, _ in self.predictor.odds(self.columns.rows(rows)):
            misfit[piece] = np.log1p(odds).cumsum(axis=0)[-1]
        return misfit

    def diagnose(self, rows: Floats, columns: Sequence[ColumnInfo]) -> list[Diagnosis]:
        """The likeliest wrong cell of each row, whether or not this check flags the row."""
        values, writer = self.columns.rows(rows), CellWriter(self.columns, columns)
        blamed, rivals = np.empty((2, len(rows)), np.int64)
        for piece, odds, sizes in self.predictor.odds(values):
            blamed[piece], rivals[piece] = self._suspects(odds * (1 + sizes / _HUGE))
        diagnoses = [Diagnosis(self.kind, "")] * len(rows)
        for column in np.unique(blamed[blamed >= 0]).tolist():
            own = np.flatnonzero(blamed == column)
            expected = self.predictor.expect(values.take(own), column)
            written = writer.diagnoses(rows[own], values.values[own], column, expected, rivals[own])
            for row, diagnosis in zip(own.tolist(), written, strict=True):
                diagnoses[row] = diagnosis
        return diagnoses

    def _suspects(self, odds: Floats) -> tuple[Integers, Integers]:
        rows, first = np.arange(odds.shape[1]), odds.argmax(axis=0)
        highest, odds[first, rows] = odds[first, rows], 0
        judged, is_rival = self.predictor.judged, odds.max(axis=0) > _RIVAL * highest
        is_rival &= highest > self.cut / 2
        return np.where(highest > 0, judged[first], -1), np.where(
            is_rival, judged[odds.argmax(0)], -1
        )

    def to_state(self) -> State:
        return {
            "columns": self.columns.to_state(),
            "predictor": self.predictor.to_state(),
            "cut": self.cut,
        }

    @classmethod
    def from_state(cls, state: State, context: Context) -> Self:
        columns = ValueColumns.from_state(state["columns"], context)
        count = len(columns.places) + len(columns.spans)
        return cls(
            columns, CellPredictor.from_state(state["predictor"], count), float(state["cut"])
        )
