"""What a cell should have been, and what that rests on, in the file's own terms."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from aloof.methods.auto.value_columns import ValueColumns
from aloof.methods.expected import Expectations
from aloof.methods.findings import Blame, ColumnInfo, Diagnosis
from aloof.runtime.arrays import Floats, Integers

_MOST_GROUNDS = 3
_LEAST_GROUND = 0.3  # of the share of the first, for a further column to be named
_DAY = 86_400


@dataclass(frozen=True)
class CellWriter:
    """Columns are numbered as the predictor has them."""

    layout: ValueColumns
    columns: Sequence[ColumnInfo]

    def diagnoses(
        self, rows: Floats, values: Floats, column: int, expected: Expectations, rivals: Integers
    ) -> Iterator[Diagnosis]:
        """For the table's `rows`, whose `values` the predictor has judged."""
        grounds = np.argsort(-expected.grounds, axis=1, kind="stable")[:, :_MOST_GROUNDS]
        shares = np.take_along_axis(expected.grounds, grounds, axis=1)
        grounds[(shares <= _LEAST_GROUND * shares[:, :1])] = -1
        by = [self.layout.places.index(place) for place in self.layout.context.by]
        numbers = zip(*(part.tolist() for part in expected[:4]), strict=True)
        for row, (value, low, high, strength) in enumerate(numbers):
            named = (
                by if expected.is_by_group[row] else [g for g in grounds[row].tolist() if g >= 0]
            )
            basis = _listing([self._cell(ground, values[row, ground]) for ground in named])
            blame = Blame(column, value, low, high, strength)
            reason, problem = self._sentences(float(values[row, column]), blame, basis)
            rival = int(rivals[row])
            if rival >= 0:
                reason += f" (or else {self._name(rival)} is off)"
            or_else = self._place(rival) if rival >= 0 else None
            yield Diagnosis("value", reason, [self._in_table(blame, rows[row])], problem, or_else)

    def _sentences(self, own: float, blame: Blame, basis: str) -> tuple[str, str]:
        column, value, low, high, _ = blame
        cell, name = self._cell(column, own), self._name(column)
        if math.isnan(value) or own == value or low <= own <= high:
            rest = f"rows with {basis}" if basis else "rows"
            return f"{cell}; few {rest} have such a value", f"{name} has a rare value"
        ends = (value, value) if math.isnan(low) else (low, high)
        usual = " to ".join(dict.fromkeys(self._show(column, end) for end in ends))
        reason = f"{cell}; expected {usual} for {basis}" if basis else f"{cell}; usually {usual}"
        if math.isnan(low):
            fault = "does not fit the rest of its row" if basis else "has a rare value"
        else:
            fault = f"is far {'higher' if own > value else 'lower'} than "
            fault += "the rest of its row suggests" if basis else "usual"
        return reason, f"{name} {fault}"

    def _in_table(self, blame: Blame, row: Floats) -> Blame:
        """A duration's fault is laid on its end."""
        if (span := self.layout.span_at(blame.column)) is None:
            return blame._replace(column=self._place(blame.column))
        value, low, high = (self.layout.end_of(span, row[span.start], x) for x in blame[1:4])
        return Blame(span.end, value, low, high, blame.strength)

    def _place(self, column: int) -> int:
        span = self.layout.span_at(column)
        return self.layout.places[column] if span is None else span.end

    def _name(self, column: int) -> str:
        if (span := self.layout.span_at(column)) is not None:
            return f"{self.columns[span.start].name} to {self.columns[span.end].name}"
        name = self.columns[self._place(column)].name
        return f"column {name}" if name.isdigit() else name

    def _cell(self, column: int, value: float) -> str:
        name = self._name(column)
        is_ambiguous = name.startswith("column ") or self.layout.span_at(column) is not None
        return f"{name}{':' * is_ambiguous} {self._show(column, value)}"

    def _show(self, column: int, value: float) -> str:
        if self.layout.span_at(column) is None:
            return self.columns[self._place(column)].show(value)
        return _duration(value)


def _listing(texts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def _duration(seconds: float) -> str:
    """In the largest unit of which it has at least two."""
    if math.isnan(seconds):
        return "missing"
    for unit, length in (("days", _DAY), ("h", 3600), ("min", 60)):
        if abs(seconds) >= 2 * length:
            count = seconds / length
            return f"{count:.0f} {unit}" if abs(count) >= 10 else f"{count:.2g} {unit}"
    return f"{seconds:z.3g} s"
