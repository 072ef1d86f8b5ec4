"""The `value` check: a cell far from what the rest of its row predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from aloof.methods.auto.check import THRESHOLD, Check, Context
from aloof.methods.auto.value_columns import ValueColumns
from aloof.methods.auto.value_reasons import CellWriter, Fault
from aloof.methods.base import State
from aloof.methods.expected import CellPredictor, Rows
from aloof.methods.findings import ColumnInfo, Diagnosis
from aloof.runtime.arrays import Floats, Integers

# The odds that flag a row rise with its columns, and with the table's rows.
_LEAST_CUT, _CUT_PER_COLUMN, _COLUMNS_POWER = 10.0, 16.0, 0.75
_SHORT_TABLE, _USUAL_TABLE, _ROWS_POWER = 300, 5000, 0.25
_HUGE = 12.0  # An error of so many widths of its column has its odds doubled.
_FULL_WIDTH_ROWS = 500
_CERTAINTY = 1.5  # the most that a flagged row's odds add to its score; a decade of size adds 1
_SUSPECT = 3.0  # the least odds at which a cell is named
_MOST_BLAMED = 3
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
            judged=columns.judged(sample),
            bounded=columns.dates,
            row_count=context.row_count,
            workers=context.workers,
        )
        if not predictor.models:
            return None
        length = (max(context.row_count, _SHORT_TABLE) / _USUAL_TABLE) ** _ROWS_POWER
        width = len(predictor.models) ** _COLUMNS_POWER
        return cls(columns, predictor, cut=_LEAST_CUT + _CUT_PER_COLUMN * width * length)

    @property
    def _huge(self) -> float:
        """A short table shows less of each column's width."""
        return _HUGE * max(_FULL_WIDTH_ROWS / self.columns.context.row_count, 1.0)

    def score(self, rows: Floats) -> Floats:
        scores = np.empty(len(rows))
        for piece, odds, sizes in self.predictor.odds(self.columns.rows(rows)):
            odds *= 1 + sizes / self._huge
            total = sum(odds[1:], odds[0])  # NumPy would add a lone row's in another order.
            scores[piece] = np.log1p(total) / np.log1p(self.cut)
            if len(flagged := np.flatnonzero(total > self.cut)):
                size = sizes[odds[:, flagged].argmax(axis=0), flagged]
                certainty = 1 - (self.cut / total[flagged]) ** 0.25
                excess = certainty * (_CERTAINTY + np.log10(1 + size))
                scores[piece][flagged] = THRESHOLD + excess
        return scores

    def misfit(self, rows: Floats) -> Floats:
        misfit = np.empty(len(rows))
        for piece, odds, _ in self.predictor.odds(self.columns.rows(rows)):
            misfit[piece] = np.log1p(odds).cumsum(axis=0)[-1]
        return misfit

    def mended(self, rows: Floats) -> Floats:
        values, mended = self.columns.rows(rows), rows.copy()
        suspects = self._two_highest(values)[0][0]
        for column in np.unique(suspects[suspects < len(self.columns.places)]).tolist():
            own = np.flatnonzero(suspects == column)
            expected = self.predictor.expect(values.take(own), column)
            mended[own, self.columns.places[column]] = expected[0]
        return mended

    def diagnose(self, rows: Floats, columns: Sequence[ColumnInfo]) -> list[Diagnosis]:
        """The likeliest wrong cells of each row, whether or not this check flags the row.

        The reason is empty if no cell is at all suspect.
        """
        values, writer = self.columns.rows(rows), CellWriter(self.columns, columns)
        blamed, rivals = self._suspects(values)
        faults: list[list[Fault]] = [[] for _ in rows]
        for line in blamed:
            for column in np.unique(line[line >= 0]).tolist():
                own = np.flatnonzero(line == column)
                # One wrong cell must not be the grounds for what another should be.
                some = _emptied(values.take(own), np.where(blamed == column, -1, blamed)[:, own])
                expected = self.predictor.expect(some, column)
                written = writer.faults(rows[own], some.values, column, expected)
                for row, fault in zip(own.tolist(), written, strict=True):
                    faults[row].append(fault)
        return list(map(writer.diagnosis, faults, rivals.tolist()))

    def _suspects(self, values: Rows) -> tuple[Integers, Integers]:
        """The columns to blame, in a line for each rank, and a rival to the first. -1 is none.

        A wrong cell makes others look wrong. So a further one must still be odd without it.
        """
        blamed = np.full((_MOST_BLAMED, len(values.values)), -1)
        (first, second), (highest, runner_up) = self._two_highest(values)
        blamed[0] = np.where(highest > _SUSPECT, first, -1)
        rows = np.flatnonzero(runner_up > self.cut)
        for rank in range(1, _MOST_BLAMED):
            columns, odds = self._two_highest(_emptied(values.take(rows), blamed[:, rows]))
            blamed[rank, rows] = np.where(odds[0] > self.cut, columns[0], -1)
            rows = rows[odds[1] > self.cut]
        is_rival = (runner_up > _RIVAL * np.maximum(highest, self.cut)) & (blamed[1] < 0)
        return blamed, np.where(is_rival, second, -1)

    def _two_highest(self, values: Rows) -> tuple[Integers, Floats]:
        """Each row's two columns with the highest odds, and those odds."""
        columns, highest = (
            np.zeros((2, len(values.values)), np.int64),
            np.zeros((2, len(values.values))),
        )
        for piece, odds, sizes in self.predictor.odds(values):
            odds *= 1 + sizes / self._huge
            for rank in range(2):
                best = odds.argmax(axis=0), np.arange(odds.shape[1])
                columns[rank, piece], highest[rank, piece] = (
                    self.predictor.judged[best[0]],
                    odds[best],
                )
                odds[best] = 0
        return columns, highest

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
        predictor = CellPredictor.from_state(state["predictor"], count)
        return cls(columns, predictor, float(state["cut"]))


def _emptied(rows: Rows, columns: Integers) -> Rows:
    """With a gap at each of the `columns`, which has lines of one for each row, or -1."""
    values, (lines, places) = rows.values.copy(), np.nonzero(columns >= 0)
    values[places, columns[lines, places]] = np.nan
    return rows._replace(values=values)
