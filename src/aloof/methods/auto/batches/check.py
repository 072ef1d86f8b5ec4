"""All the batches of a table as one check."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from aloof.messages import some_of
from aloof.methods.auto.batches.groups import is_explained
from aloof.methods.auto.batches.units import find_other_unit
from aloof.methods.auto.check import Check, CheckContext
from aloof.methods.auto.roles import is_category, is_date, is_measurement
from aloof.methods.base import State
from aloof.methods.findings import Blame, ColumnInfo, Diagnosis
from aloof.runtime.arrays import Flags, Floats
from aloof.stats.missing_codes import find_missing_codes

_CERTAIN_SCORE, _LIKELY_SCORE = 4.0, 2.5
_LARGEST_SHARE = 1 / 3
# What programs write for no date, as days since 1970: the first days of the years 1, 1753, 1900
# and 1970, a spreadsheet's day 0, and the last days of 2099 and 9999.
_NO_DATE = (-719_162, -79_257, -25_567, 0, -25_569, -25_568, 47_481, 2_932_896)


@dataclass(frozen=True)
class Batch:
    """The cells of one column that lie from `low` to `high`."""

    place: int
    low: float
    high: float
    usual: tuple[float, float, float]  # the 5th, 50th and 95th percentiles of the other values
    # 0 where most rows are in the batch. Its cells are then taken as empty, and no row is flagged.
    score: float
    is_certain: bool = False
    # For another unit: its words, and what is there = factor x what should be + offset.
    meaning: str = ""
    factor: float = 1.0
    offset: float = 0.0
    finding: int = 0  # shared by the batches of several columns that are one fault

    def covers(self, rows: Floats) -> Flags:
        values = rows[:, self.place]
        if self.low == self.high:
            return values == self.low
        values = values if self.offset else np.abs(values)
        return (values >= self.low) & (values <= self.high)

    def is_like(self, other: "Batch") -> bool:
        return self.meaning == other.meaning and bool(self.meaning or self.low == other.low)

    def fault(self, column: ColumnInfo) -> str:
        is_whole = column.kind == "number" and self.low % 1 == 0 and abs(self.low) < 1e15
        code = f"{self.low:z.0f}" if is_whole else column.show(self.low)
        return self.meaning or f"{code}, which seems to mean missing"

    def blame(self, value: float) -> Blame:
        if self.meaning:
            return Blame(self.place, (value - self.offset) / self.factor)
        return Blame(self.place, self.usual[1], self.usual[0], self.usual[2])

    def reason(self, value: float, column: ColumnInfo) -> str:
        cell = f"{column.name} {column.show(value)}"
        if self.meaning:
            return f"{cell} is {self.meaning}; expected {column.show(self.blame(value).expected)}"
        low, _, high = map(column.show, self.usual)
        return f"{cell} seems to mean missing; usually {low} to {high}"


@dataclass(frozen=True)
class BatchCheck(Check):
    kind = "batch"

    batches: Sequence[Batch]  # A row belongs to the finding of the first one that covers it.

    @classmethod
    def learn(cls, sample: Floats, context: CheckContext) -> Self | None:
        found: list[Batch] = []
        for place, column in enumerate(context.columns):
            if is_measurement(column) or is_date(column):
                ordered = np.sort(sample[:, place])
                ordered = ordered[: np.searchsorted(ordered, np.nan)]
                if is_date(column):
                    found += _of_dates(place, ordered)
                else:
                    found += _of_numbers(place, ordered, column.name)
        covers = {batch: batch.covers(sample) for batch in found}
        batches = [b for b in found if b.is_certain or not _is_real(b, covers, sample, context)]
        # The smallest first, so that a large batch hides none. Then by values, and not by place.
        batches.sort(key=lambda batch: (covers[batch].sum(), batch.usual))
        for i, batch in enumerate(batches):
            same = (b for b in batches[:i] if _is_one_fault(b, batch, sample))
            batches[i] = replace(batch, finding=next((b.finding for b in same), i))
        return cls(batches) if batches else None

    def score(self, rows: Floats) -> Floats:
        scores = np.zeros(len(rows))
        for batch in sorted(self.batches, key=lambda batch: batch.score):
            scores[batch.covers(rows)] = batch.score
        return scores

    def without_faults(self, rows: Floats) -> Floats:
        cleaned = rows.copy()
        for batch in self.batches:
            cleaned[np.flatnonzero(batch.covers(rows)), batch.place] = np.nan
        return cleaned

    def diagnose(self, rows: Floats, columns: Sequence[ColumnInfo]) -> list[Diagnosis]:
        batches = [batch for batch in self.batches if batch.score]
        problems = {batch.finding: self._problem(batch, columns) for batch in batches}
        covers = np.reshape([batch.covers(rows) for batch in batches], (len(batches), len(rows)))
        diagnoses = []
        known: dict[tuple[int, float], str] = {}  # Thousands of rows may have the same code.
        for row, covered in zip(rows, covers.T, strict=True):
            own = [batches[i] for i in np.flatnonzero(covered)]
            if not own:
                diagnoses.append(Diagnosis(self.kind, ""))
                continue
            first, value = own[0], row[own[0].place]
            if (first.place, value) not in known:
                known[first.place, value] = first.reason(value, columns[first.place])
            reason = known[first.place, value]
            if alike := [columns[b.place].name for b in own[1:] if b.is_like(first)]:
                reason += f"; likewise {_listed(alike)}"
            blamed = [batch.blame(row[batch.place]) for batch in own]
            diagnoses.append(Diagnosis(self.kind, reason, blamed, problems[first.finding]))
        return diagnoses

    def _problem(self, batch: Batch, columns: Sequence[ColumnInfo]) -> str:
        places = sorted(b.place for b in self.batches if b.finding == batch.finding)
        names = _listed([columns[place].name for place in places])
        return f"{names} {'are' if len(places) > 1 else 'is'} {batch.fault(columns[places[0]])}"

    def to_state(self) -> State:
        return {
            "batches": [
                {
                    "column": batch.place,
                    "range": [batch.low, batch.high],
                    "usual": list(batch.usual),
                    "score": batch.score,
                    "meaning": batch.meaning,
                    "conversion": [batch.factor, batch.offset],
                    "finding": batch.finding,
                }
                for batch in self.batches
            ]
        }

    @classmethod
    def from_state(cls, state: State, context: CheckContext) -> Self:
        batches = [
            Batch(
                place=saved["column"],
                low=saved["range"][0],
                high=saved["range"][1],
                usual=tuple(saved["usual"]),
                score=saved["score"],
                meaning=saved["meaning"],
                factor=saved["conversion"][0],
                offset=saved["conversion"][1],
                finding=saved["finding"],
            )
            for saved in state["batches"]
        ]
        if not all(0 <= batch.place < len(context.columns) for batch in batches):
            raise ValueError("the batches do not fit the columns")
        return cls(batches)


def _of_numbers(place: int, ordered: Floats, name: str) -> Iterator[Batch]:
    count = len(ordered)
    # A doubtful code in so many rows is what the column is like.
    codes = [
        c for c in find_missing_codes(ordered) if c.is_certain or c.rows <= _LARGEST_SHARE * count
    ]
    for code in codes:
        ordered = ordered[ordered != code.value]
    for value, rows, is_certain in codes:
        score = (_CERTAIN_SCORE if is_certain else _LIKELY_SCORE) * (rows <= count / 2)
        yield Batch(place, value, value, _usual(ordered), score, is_certain)
    if unit := find_other_unit(ordered, name):
        factor, offset, meaning, _ = unit.conversion
        yield Batch(
            place=place,
            low=unit.low,
            high=unit.high,
            usual=_usual(ordered),
            score=_LIKELY_SCORE + abs(float(np.log10(factor))) / 2,
            meaning=meaning,
            factor=factor,
            offset=offset,
        )


def _of_dates(place: int, ordered: Floats) -> Iterator[Batch]:
    others = ordered[~np.isin(ordered, _NO_DATE)]
    for day in _NO_DATE if 5 <= len(others) < len(ordered) else ():
        rows = np.count_nonzero(ordered == day)
        gap = max(others[len(others) // 100] - day, day - others[~(len(others) // 100)])
        if rows >= 3 and gap > 3650:
            # The far future is how tables say that something has not ended, and is no fault.
            score = _CERTAIN_SCORE * (rows <= len(ordered) / 2 and day <= 0)
            yield Batch(place, float(day), float(day), _usual(others), score, is_certain=True)


def _listed(names: list[str]) -> str:
    if 1 < len(names) <= 4:
        return f"{', '.join(names[:-1])} and {names[-1]}"
    return some_of(names, 3)


def _usual(ordered: Floats) -> tuple[float, float, float]:
    edge = len(ordered) // 20
    return float(ordered[edge]), float(ordered[len(ordered) // 2]), float(ordered[~edge])


def _is_one_fault(first: Batch, second: Batch, sample: Floats) -> bool:
    if not first.is_like(second) or first.place == second.place:
        return False
    a, b = first.covers(sample), second.covers(sample)
    return bool(np.count_nonzero(a & b) >= 0.9 * np.count_nonzero(a | b))


def _is_real(
    batch: Batch, covers: dict[Batch, Flags], sample: Floats, context: CheckContext
) -> bool:
    """Whether the rows differ in other ways too, which makes them a group and not a fault."""
    # A column with the same fault explains nothing. But when a machine is off, all it shows is 0.
    is_zero = batch.low == batch.high == 0
    faulty = {b.place for b in covers if b.is_certain or (b.is_like(batch) and not is_zero)}
    others = [(p, c) for p, c in enumerate(context.columns) if p not in {batch.place, *faulty}]
    return is_explained(
        sample,
        in_group=covers[batch],
        outside=~covers[batch] & ~np.isnan(sample[:, batch.place]),
        numbers=[place for place, column in others if is_measurement(column)],
        categories=[p for p, column in others if is_category(column) or p in context.by],
    )
