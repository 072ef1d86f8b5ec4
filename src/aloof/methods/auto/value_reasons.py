"""What a cell should have been, and what that rests on, in the file's own terms."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aloof.methods.auto.value_columns import ValueColumns
from aloof.methods.expected import Expectations
from aloof.methods.findings import Blame, ColumnInfo, Diagnosis
from aloof.runtime.arrays import Floats

_MOST_GROUNDS = 3
_LEAST_GROUND = 0.2  # of the share of the first, for a further column to be named
_MAJORITY = 0.5  # No category is expected unless this share of the row's peers have it.
_CLEARLY_OFF = 2.5  # standard deviations
_DAY = 86_400


class Fault(NamedTuple):
    """One wrong cell."""

    blame: Blame
    text: str
    problem: str


@dataclass(frozen=True)
class CellWriter:
    """Columns are numbered as the predictor has them."""

    layout: ValueColumns
    columns: Sequence[ColumnInfo]

    def faults(
        self, rows: Floats, values: Floats, column: int, expected: Expectations
    ) -> Iterator[Fault]:
        """Of one column of the table's `rows`, whose `values` the predictor has judged."""
        all_shares = expected.grounds * ~np.isnan(values)
        grounds = np.argsort(-all_shares, axis=1, kind="stable")[:, :_MOST_GROUNDS]
        shares = np.take_along_axis(all_shares, grounds, axis=1)
        grounds[shares <= _LEAST_GROUND * shares[:, :1]] = -1
        by = [self.layout.places.index(place) for place in self.layout.context.by]
        numbers = zip(*(part.tolist() for part in expected[:5]), strict=True)
        for row, (value, low, high, strength, share) in enumerate(numbers):
            named = by if expected.is_by_group[row] else grounds[row].tolist()
            basis = _listing(
                [self._cell(other, values[row, other]) for other in named if other >= 0]
            )
            own, blame = float(values[row, column]), Blame(column, value, low, high, strength)
            if math.isnan(low):
                blame, verdict, problem = self._of_category(blame, share * (own != value), basis)
            else:
                blame, verdict, problem = self._of_number(blame, own, basis)
            yield Fault(
                blame=self._in_table(blame, rows[row]),
                text=f"{self._cell(column, own)}; {verdict}",
                problem=f"{self._name(column)} {problem}",
            )

    def diagnosis(self, faults: list[Fault], rival: int) -> Diagnosis:
        """From a row's faults, the likeliest first, and a column that may be to blame instead."""
        if not faults:
            return Diagnosis("value", "")
        reason = ". Also ".join(fault.text for fault in faults)
        if rival >= 0:
            reason += f" (or else {self._name(rival)} is off)"
        or_else = self._place(rival) if rival >= 0 else None
        return Diagnosis("value", reason, [f.blame for f in faults], faults[0].problem, or_else)

    def _of_category(self, blame: Blame, share: float, basis: str) -> tuple[Blame, str, str]:
        problem = "does not fit the rest of its row" if basis else "has a rare value"
        if not share > _MAJORITY:
            return blame._replace(expected=np.nan), _rarely(basis), problem
        return blame, _expected(self._show(blame.column, blame.expected), basis), problem

    def _of_number(self, blame: Blame, own: float, basis: str) -> tuple[Blame, str, str]:
        # It is odd for another cause than its distance, as in the valley between two clusters.
        if blame.low <= own <= blame.high or blame.strength < _CLEARLY_OFF:
            unknown = Blame(blame.column, np.nan, strength=blame.strength)
            return unknown, _rarely(basis), "has a rare value"
        ends = dict.fromkeys(self._show(blame.column, end) for end in (blame.low, blame.high))
        side = "higher" if own > blame.expected else "lower"
        problem = f"is {side} than {'the rest of its row suggests' if basis else 'usual'}"
        return blame, _expected(" to ".join(ends), basis), problem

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


def _expected(usual: str, basis: str) -> str:
    return f"expected {usual} for {basis}" if basis else f"usually {usual}"


def _rarely(basis: str) -> str:
    return f"rare for {basis}" if basis else "few rows have anything like it"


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
