"""Blamed cells in the file's own terms: as data, and as one line for each row."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aloof.reasons.blame import Attribution, Reference
from aloof.reasons.cells import usual_range
from aloof.runtime.arrays import Floats, Integers
from aloof.table import Column

_MOST_LEVELS = 3


@dataclass(frozen=True)
class Reason:
    """A cell that sets its row apart. Numbers are floats; categories and dates are text."""

    column: str
    value: float | str
    typical: float | str  # the similar rows' median, or their commonest category
    low: float | str | None  # their range without the lowest and highest tenth; None for a category
    high: float | str | None
    strength: float  # about how many of the similar rows' standard deviations it is away
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Explanation:
    """Why a row is odd. Rows count from 0."""

    row: int
    label: str
    score: float
    is_outlier: bool
    text: str  # the line that `outlier_reason` holds
    reasons: list[Reason] = field(default_factory=list)  # the strongest first
    or_else: str | None = None  # a column that would explain the row about as well
    similar_rows: list[int] = field(default_factory=list)  # in the table that was fitted
    values: dict[str, Any] = field(default_factory=dict, repr=False)  # by compared column
    similar_values: dict[str, list[Any]] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, eq=False)
class Comparison:
    """Rows of raw values beside what was found for them."""

    columns: Sequence[Column]
    reference: Reference
    rows: Floats
    attribution: Attribution
    others: str = "similar rows"  # what to call the rows that they were compared with
    pool: Floats | None = None  # those rows, if not the reference's; -1 must pick a row of gaps

    def similar_values(self, rows: Integers | int, place: int | slice) -> Floats:
        """What these rows' similar rows have in a column."""
        pool = self.reference.rows if self.pool is None else self.pool
        return pool[self.attribution.similar[rows], place]

    def phrases(self, rows: Integers, place: int) -> tuple[list[str], list[str]]:
        """These rows' values in a column, and what their similar rows have."""
        values, usual = self.rows[rows, place], self.similar_values(rows, place)
        return _phrases(self.columns[place], self.reference.nominal[place], values, usual)

    def lines(self) -> list[str]:
        """One line for each row."""
        lines = [f"No single value stands out from the {self.others}"] * len(self.rows)
        for rank, blamed in enumerate(self.attribution.columns.T):
            for place in np.unique(blamed[blamed >= 0]).tolist():
                rows = np.flatnonzero(blamed == place)
                texts = self._texts(rows, place, is_first=rank == 0)
                for row, text in zip(rows.tolist(), texts, strict=True):
                    lines[row] = lines[row] + text if rank else text
        for row in np.flatnonzero(self.attribution.rivals >= 0).tolist():
            lines[row] += f" (or else {self.columns[self.attribution.rivals[row]].name} is off)"
        return lines

    def first_reasons(self) -> tuple[NDArray[np.object_], NDArray[np.object_]]:
        """Each row's most blamed column, and what its similar rows have there, ready to paste."""
        blamed = self.attribution.columns[:, 0]
        names, expected = np.full((2, len(blamed)), None, object)
        for place in np.unique(blamed[blamed >= 0]).tolist():
            rows, column = np.flatnonzero(blamed == place), self.columns[place]
            usual = self.similar_values(rows, place)
            if self.reference.nominal[place]:
                typical = np.array([next(iter(_commonest(levels)), np.nan) for levels in usual])
            else:
                typical = usual_range(usual)[1]
            distinct, which = np.unique(typical, return_inverse=True)
            texts = [column.show_plain(value) or None for value in distinct.tolist()]
            names[rows], expected[rows] = column.name, np.array(texts, object)[which]
        return names, expected

    def fill(self, verdict: Explanation, row: int, similar_rows: list[int]) -> Explanation:
        """The explanation of one of the rows, of which `verdict` has the number and the score."""
        one = slice(row, row + 1)
        attribution = Attribution._make(part[one] for part in self.attribution)
        alone = replace(self, rows=self.rows[one], attribution=attribution)
        blamed = zip(
            attribution.columns[0].tolist(), attribution.strengths[0].tolist(), strict=True
        )
        similar = self.similar_values(row, slice(None))[attribution.similar[0] >= 0]
        return replace(
            verdict,
            text=alone.lines()[0],
            reasons=[self._reason(row, *cell) for cell in blamed if cell[0] >= 0],
            or_else=self.columns[attribution.rivals[0]].name
            if attribution.rivals[0] >= 0
            else None,
            similar_rows=similar_rows,
            values={
                column.name: plain_value(column, value)
                for column, value in zip(self.columns, self.rows[row], strict=True)
            },
            similar_values={
                column.name: [plain_value(column, value) for value in values]
                for column, values in zip(self.columns, similar.T, strict=True)
            },
        )

    def _reason(self, row: int, place: int, strength: float) -> Reason:
        column, usual = self.columns[place], self.similar_values(row, place)
        if self.reference.nominal[place]:
            low, typical, high = None, plain_value(column, _commonest(usual)[0]), None
        else:
            low, typical, high = (plain_value(column, end[0]) for end in usual_range(usual[None]))
        (text,) = self._texts(np.array([row]), place, is_first=True)
        value = plain_value(column, self.rows[row, place])
        return Reason(column.name, value, typical, low, high, strength, text)

    def _texts(self, rows: Integers, place: int, is_first: bool) -> list[str]:
        column, phrases = self.columns[place], self.phrases(rows, place)
        name = f"column {column.name}:" if column.name.isdigit() else column.name
        opening = name if is_first else f". Also {name}"
        link = f"; {self.others} have" if is_first else ", against"
        return [f"{opening} {value}{link} {rest}" for value, rest in zip(*phrases, strict=True)]


def plain_value(column: Column, value: float) -> Any:
    """A number as a float, a gap as None, and anything else as the file would have it."""
    if np.isnan(value):
        return None
    return float(value) if column.is_number and not column.levels else column.show(value)


def _phrases(
    column: Column, nominal: bool, values: Floats, usual: Floats
) -> tuple[list[str], list[str]]:
    if nominal:
        return _shown(column, values).tolist(), list(map(partial(_levels, column), values, usual))
    low, _, high = usual_range(usual)
    shown, (lows, highs) = _shown(column, values), _shown(column, np.array([low, high]))
    if column.is_number:  # Rounding must not hide a difference.
        is_hidden = ((shown == lows) | (shown == highs)) & ~((low <= values) & (values <= high))
        for texts, exact in ((shown, values), (lows, low), (highs, high)):
            texts[is_hidden] = list(map(repr, exact[is_hidden].tolist()))
    ends = zip(lows.tolist(), highs.tolist(), strict=True)
    return shown.tolist(), [start if start == end else f"{start} to {end}" for start, end in ends]


def _shown(column: Column, values: Floats) -> NDArray[np.object_]:
    distinct, places = np.unique(values, return_inverse=True)
    return np.array(column.show_all(distinct), object)[places.reshape(values.shape)]


def _commonest(levels: Floats) -> list[float]:
    counts = Counter(levels[~np.isnan(levels)].tolist())
    return sorted(counts, key=lambda level: (-counts[level], level))


def _levels(column: Column, own: float, levels: Floats) -> str:
    """What the similar rows have. One of them may share the row's level, which is still odd."""
    names = [column.show(level) for level in _commonest(levels)]
    if len(names) > _MOST_LEVELS or column.show(own) in names[1:]:
        return f"mostly {names[0]}"
    return " or ".join(names) or "missing"
