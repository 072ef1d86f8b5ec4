"""The `unreadable` check: cells that cannot be what their column holds, and mistyped years."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from aloof.methods.auto.check import Check, CheckContext
from aloof.methods.auto.roles import is_date
from aloof.methods.base import State
from aloof.methods.findings import Blame, ColumnInfo, Diagnosis
from aloof.runtime.arrays import Flags, Floats

_UNREADABLE_SCORE, _STRAY_SCORE = 6.0, 3.0
_NOUNS = {"number": "a number", "date": "a date", "time": "a time", "duration": "a duration"}
# Dates stray if a gap parts them from the rest: this long, and this many times the middle 80%.
_SHORTEST_GAP_DAYS, _GAP_SPREADS = 250, 2
_FEWEST_DATES = 5
_YEAR = 365.25
_LATER_YEARS = 10  # for which a model may be given new rows


class _Period(NamedTuple):
    """The first and the last of a column's dates, strays aside, and how far beyond is too far."""

    place: int
    first: float
    last: float
    before: float
    after: float

    @classmethod
    def of(cls, place: int, days: Floats) -> "_Period | None":
        """At most a tenth of the dates stray at either end."""
        days = np.sort(days[np.isfinite(days)])
        if len(days) < _FEWEST_DATES:
            return None
        edge = max(len(days) // 10, 1)
        widest = max(_GAP_SPREADS * (days[-1 - edge] - days[edge]), _SHORTEST_GAP_DAYS)
        gaps = np.flatnonzero(np.diff(days) > widest)
        first = days[gaps[gaps < edge].max(initial=-1) + 1]
        last = days[gaps[gaps >= len(days) - 1 - edge].min(initial=len(days) - 1)]
        return cls(place, float(first), float(last), before=float(widest), after=float(widest))

    def strays(self, rows: Floats) -> Flags:
        days = rows[:, self.place]
        return (days < self.first - self.before) | (days > self.last + self.after)

    def meant(self, day: float) -> float:
        """The same day and time in the one year that brings it into the period, or NaN."""
        if abs(day) > 3e6 or self.last - self.first > 2 * _YEAR:
            return np.nan
        date = np.datetime64(int(day // 1), "D")
        month = date.astype("datetime64[M]")
        years = round((self.first - day) / _YEAR) + np.arange(-1, 4)
        days = ((month + 12 * years).astype("datetime64[D]") + (date - month)).astype(float)
        days = days[(days >= self.first // 1) & (days <= self.last)]
        return float(days[0] + day % 1) if len(days) == 1 else np.nan


@dataclass(frozen=True)
class UnreadableCheck(Check):
    kind = "unreadable"

    periods: Sequence[_Period]

    @classmethod
    def learn(cls, sample: Floats, context: CheckContext) -> Self:
        dates = [place for place, column in enumerate(context.columns) if is_date(column)]
        return cls([period for place in dates if (period := _Period.of(place, sample[:, place]))])

    def for_later_table(self, columns: Sequence[ColumnInfo]) -> Self:
        """Time has moved on, so a later date must be far later to be odd."""
        periods = [p._replace(after=p.after + _LATER_YEARS * _YEAR) for p in self.periods]
        return replace(self, periods=periods)

    def _faults(self, rows: Floats) -> Flags:
        faults = np.isinf(rows)
        for period in self.periods:
            faults[:, period.place] |= period.strays(rows)
        return faults

    def score(self, rows: Floats) -> Floats:
        scores = np.zeros(len(rows))
        for period in self.periods:
            strays = np.flatnonzero(period.strays(rows))
            distance = np.abs(rows[strays, period.place] - (period.first + period.last) / 2)
            own = np.minimum(_STRAY_SCORE + np.log10(distance / period.before), _UNREADABLE_SCORE)
            scores[strays] = np.maximum(scores[strays], own)
        scores[np.flatnonzero(np.isinf(rows)) // rows.shape[1]] = _UNREADABLE_SCORE
        return scores

    def without_faults(self, rows: Floats) -> Floats:
        faults = self._faults(rows)
        return np.where(faults, np.nan, rows) if faults.any() else rows

    def diagnose(self, rows: Floats, columns: Sequence[ColumnInfo]) -> list[Diagnosis]:
        periods = {period.place: period for period in self.periods}
        diagnoses = []
        for row, faults in zip(rows, self._faults(rows), strict=True):
            places = sorted(
                np.flatnonzero(faults).tolist(),
                key=lambda p: (np.isfinite(row[p]), columns[p].name),
            )
            parts = [
                _unreadable(p, row[p], columns[p])
                if np.isinf(row[p])
                else _stray(periods[p], row[p], columns[p])
                for p in places
            ]
            reason = "; ".join(part.reason for part in parts)
            blamed = [blame for part in parts for blame in part.blamed]
            diagnoses.append(
                Diagnosis(self.kind, reason, blamed, parts[0].problem if parts else None)
            )
        return diagnoses

    def to_state(self) -> State:
        return {"periods": [list(period) for period in self.periods]}

    @classmethod
    def from_state(cls, state: State, context: CheckContext) -> Self:
        periods = [_Period(*period) for period in state["periods"]]
        if not all(0 <= period.place < len(context.columns) for period in periods):
            raise ValueError("the dates do not fit the columns")
        return cls(periods)


def _unreadable(place: int, value: float, column: ColumnInfo) -> Diagnosis:
    noun = _NOUNS.get(column.kind, "readable")
    return Diagnosis(
        kind="unreadable",
        reason=f"{column.name} {column.show(value)} is not {noun}",
        blamed=[Blame(place, np.nan)],
        problem=f"{column.name} is not {noun}",
    )


def _stray(period: _Period, day: float, column: ColumnInfo) -> Diagnosis:
    first, last = (column.show(end // 1) for end in (period.first, period.last))
    problem = f"is far from the other dates, {first} to {last}"
    meant = period.meant(day)
    hint = "" if np.isnan(meant) else f"; perhaps {column.show(meant)}"
    return Diagnosis(
        kind="unreadable",
        reason=f"{column.name} {column.show(day)} {problem}{hint}",
        blamed=[Blame(period.place, meant, period.first, period.last)],
        problem=f"{column.name} {problem}",
    )
