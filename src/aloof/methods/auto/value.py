"""The `value` check: a cell far from what the rest of its row predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from aloof.methods.auto.check import THRESHOLD, Check, CheckContext
from aloof.methods.auto.value_columns import ValueColumns
from aloof.methods.auto.value_reasons import CellWriter, Fault
from aloof.methods.base import State
from aloof.methods.expected import CellPredictor, Rows
from aloof.methods.findings import ColumnInfo, Diagnosis
from aloof.runtime.arrays import Flags, Floats, Integers

# The odds that flag a row rise with its columns, and with the table's rows.
_LEAST_CUT, _CUT_PER_COLUMN, _COLUMNS_POWER = 10.0, 16.0, 0.75
_SHORT_TABLE, _USUAL_TABLE, _ROWS_POWER = 300, 5000, 0.25
_HUGE = 12.0  # An error of so many widths of its column has its odds doubled.
_FULL_WIDTH_ROWS = 500
_CERTAINTY = 1.5  # the most that a flagged row's odds add to its score; a decade of size adds 1
_SUSPECT = 3.0  # the least odds at which a cell is named
_MOST_BLAMED = 3
_CLOSE = 0.1  # of the highest odds, for a second cell to be tried in its place
_RIVAL = 0.3  # A cell with this share of the blamed one's odds is named as well.


@dataclass(frozen=True)
class ValueCheck(Check):
    kind: ClassVar[str] = "value"

    columns: ValueColumns
    predictor: CellPredictor
    cut: float  # on the sum of a row's odds

    @classmethod
    def learn(cls, sample: Floats, context: CheckContext) -> Self | None:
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
        suspects = self._odds(values).argmax(axis=1)
        own = np.flatnonzero(suspects < len(self.columns.places))
        expected = self._repaired(values, suspects).values[own, suspects[own]]
        mended[own, np.array(self.columns.places)[suspects[own]]] = expected
        return mended

    def diagnose(self, rows: Floats, columns: Sequence[ColumnInfo]) -> list[Diagnosis]:
        """The likeliest wrong cells of each row, whether or not this check flags the row.

        The reason is empty if no cell is at all suspect.
        """
        values, writer = self.columns.rows(rows), CellWriter(self.columns, columns)
        blamed, rivals, is_doubtful = self._suspects(values)
        faults: list[list[Fault]] = [[] for _ in rows]
        for line in blamed:
            for column in np.unique(line[line >= 0]).tolist():
                own = np.flatnonzero(line == column)
                # One wrong cell must not be the grounds for what another should be.
                is_other = np.arange(is_doubtful.shape[1]) != column
                some = _emptied(values.take(own), is_doubtful[own] & is_other)
                expected = self.predictor.expect(some, column)
                written = writer.faults(rows[own], some.values, column, expected)
                for row, fault in zip(own.tolist(), written, strict=True):
                    faults[row].append(fault)
        return list(map(writer.diagnosis, faults, rivals.tolist()))

    def _suspects(self, values: Rows) -> "_Suspects":
        """A wrong cell makes others look wrong. So a further one must still be odd without it."""
        odds, rows = self._odds(values), np.arange(len(values.values))
        blamed, is_doubtful = np.full((_MOST_BLAMED, len(rows)), -1), np.zeros(odds.shape, bool)
        first = self._likeliest(values, odds)
        highest, odds[rows, first] = odds[rows, first], 0
        blamed[0], is_doubtful[rows, first] = np.where(highest > _SUSPECT, first, -1), True
        rows = np.flatnonzero(odds.max(axis=1) > self.cut)
        # A gap widens what is expected, so less is asked of a cell that is out of range anyway.
        is_outside = self.predictor.are_outside(values)
        cuts = np.where(is_outside & (odds > self.cut), _SUSPECT, self.cut)
        for rank in range(1, _MOST_BLAMED):
            rest = self._odds(_emptied(values.take(rows), is_doubtful[rows])) / cuts[rows]
            is_wrong = rest.max(axis=1) > 1
            rows, rest = rows[is_wrong], rest[is_wrong]
            blamed[rank, rows] = rest.argmax(axis=1)
            is_doubtful[rows, blamed[rank, rows]] = True
        # One value that is out of its column's range is no measure for another.
        is_doubtful |= is_outside & (is_outside & is_doubtful).any(axis=1, keepdims=True)
        is_rival = (odds.max(axis=1) > _RIVAL * np.maximum(highest, self.cut)) & (blamed[1] < 0)
        return _Suspects(blamed, np.where(is_rival, odds.argmax(axis=1), -1), is_doubtful)

    def _likeliest(self, values: Rows, odds: Floats) -> Integers:
        """Of two cells with like odds, the one whose repair makes the row fit better."""
        ranked = np.argsort(-odds, axis=1, kind="stable")[:, :2]
        highest = np.take_along_axis(odds, ranked, axis=1)
        first = ranked[:, 0].copy()
        rows = np.flatnonzero(highest[:, 1:].sum(axis=1) > np.maximum(_CLOSE * highest[:, 0], 1))
        merits = np.log(highest[rows])
        for rank, suspects in enumerate(ranked[rows].T):
            repaired = self._repaired(values.take(rows), suspects)
            merits[:, rank] -= np.log1p(self._odds(repaired)).sum(axis=1)
        first[rows] = ranked[rows, merits.argmax(axis=1)]
        return first

    def _repaired(self, values: Rows, suspects: Integers) -> Rows:
        """With the expected value in each row's suspect column."""
        repaired = values.values.copy()
        for column in np.intersect1d(suspects, self.predictor.judged).tolist():
            own = np.flatnonzero(suspects == column)
            repaired[own, column] = self.predictor.expect(values.take(own), column).value
        return values._replace(values=repaired)

    def _odds(self, values: Rows) -> Floats:
        """For each row and column, weighed by the size of the error. 0 if it is not judged."""
        weighed = np.zeros(values.values.shape)
        for piece, odds, sizes in self.predictor.odds(values):
            weighed[piece, self.predictor.judged] = (odds * (1 + sizes / self._huge)).T
        return weighed

    def to_state(self) -> State:
        return {
            "columns": self.columns.to_state(),
            "predictor": self.predictor.to_state(),
            "cut": self.cut,
        }

    @classmethod
    def from_state(cls, state: State, context: CheckContext) -> Self:
        columns = ValueColumns.from_state(state["columns"], context)
        count = len(columns.places) + len(columns.spans)
        predictor = CellPredictor.from_state(state["predictor"], count)
        return cls(columns, predictor, float(state["cut"]))


class _Suspects(NamedTuple):
    """Columns for each row; -1 is none."""

    blamed: Integers  # a line for each rank
    rivals: Integers  # of the first
    is_doubtful: Flags  # for each row and column, whether no expectation may rest on the cell


def _emptied(rows: Rows, is_emptied: Flags) -> Rows:
    return rows._replace(values=np.where(is_emptied, np.nan, rows.values))
