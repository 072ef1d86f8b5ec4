"""Columns of a later table that have changed as a whole: gone empty or constant, moved, or renamed.

A change must be large enough to matter, and too large to be chance. The first keeps a long file
quiet, and the second a short one.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from aloof.messages import share_of, some_of
from aloof.methods.base import State
from aloof.methods.findings import ColumnInfo, Event
from aloof.runtime.arrays import Floats, Integers

_POINTS = 256
_FEWEST_ROWS = 5
_FALSE_ALARMS = 0.01  # the chance that a healthy file has any finding, shared among its tests
_TESTS_PER_COLUMN = 4
_LARGE = 0.25  # as a share of the rows
_COMMON_LEVELS = 12
# These move on with time, and a file for one month has only one value in them.
_CALENDAR = re.compile(
    r"((fiscal|calendar|iso|report|sales?|order|invoice) )?"
    r"(year|yr|quarter|qtr|month|mo|week|wk|day|weekday|dow|hour|period|season|date)"
    r"( (of (the )?(year|month|week|day)|name|no|num|number|sold))?"
)


@dataclass(frozen=True)
class Profile:
    """What a model remembers of each column. Arrays have a line or a place for each."""

    points: Floats  # evenly spaced among the sorted values of the sample; NaN for gaps comes last
    single_shares: Floats  # of the values that occur once, which is how often a new one comes up
    level_counts: Integers
    row_count: int

    @classmethod
    def learn(cls, sample: Floats, row_count: int, columns: Sequence[ColumnInfo]) -> Self:
        ordered = _sorted_columns(sample)
        count = min(len(sample), _POINTS)
        is_new = np.ones((len(columns), len(sample) + 1), bool)
        is_new[:, 1:-1] = ordered[:, 1:] != ordered[:, :-1]
        is_filled = ~np.isnan(ordered)
        singles = (is_new[:, 1:] & is_new[:, :-1] & is_filled).sum(axis=1)
        return cls(
            points=ordered[:, (2 * np.arange(count) + 1) * len(sample) // max(2 * count, 1)],
            single_shares=singles / np.maximum(is_filled.sum(axis=1), 1),
            level_counts=np.array([len(column.levels) for column in columns], np.int64),
            row_count=row_count,
        )

    def compare(
        self, sample: Floats, columns: Sequence[ColumnInfo], seasonal: Sequence[int] = ()
    ) -> list[Event]:
        """At most one event for each column, given a uniform sample of a later table.

        Columns at the `seasonal` places are followed in time, and may move as seasons do.
        """
        if len(sample) < _FEWEST_ROWS:
            return []
        surprise = float(np.log(_TESTS_PER_COLUMN * max(len(columns), 1) / _FALSE_ALARMS))
        events = []
        for place, later in enumerate(_sorted_columns(sample)):
            column = columns[place]
            pair = _Pair(column, _Values.of(self.points[place]), _Values.of(later), surprise)
            if change := next(self._changes(place, pair, place in seasonal), None):
                events.append(Event("drift", f"{column.name} {change.text}", change.score, place))
        return events

    def _changes(self, place: int, pair: "_Pair", is_seasonal: bool) -> Iterator["_Change"]:
        """From the worst kind to the mildest."""
        column, before = pair.column, pair.before.filled
        if column.role == "ignored":
            return
        yield from pair.gone_empty()
        if min(len(before), len(pair.after.filled)) < _FEWEST_ROWS or _moves_on(column):
            return
        is_unique = self.single_shares[place] > 0.99
        if column.role in ("id", "text") or (is_unique and self._is_serial(before)):
            yield from pair.gone_constant() if is_unique else ()
        elif column.kind == "text" or column.levels:
            yield from pair.new_categories(self.level_counts[place], self.single_shares[place])
            yield from pair.gone_constant()
            yield from pair.other_mix()
        else:
            yield from pair.gone_constant()
            yield from pair.moved() if not is_seasonal or pair.is_out_of_season() else ()

    def _is_serial(self, distinct: Floats) -> bool:
        """Whole numbers that hardly ever repeat, though there is little room for them."""
        is_whole = not (distinct % 1).any()
        return is_whole and len(distinct) >= 50 and bool(np.ptp(distinct) < 10 * self.row_count)

    def to_state(self) -> State:
        return {
            "points": self.points,
            "single_shares": self.single_shares,
            "level_counts": self.level_counts,
            "row_count": self.row_count,
        }

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        """Raises ValueError if the arrays do not fit the columns."""
        points, singles, levels = state["points"], state["single_shares"], state["level_counts"]
        if not points.shape[:-1] == singles.shape == levels.shape == (column_count,):
            raise ValueError("the profile does not fit the columns")
        return cls(points, singles, levels, int(state["row_count"]))


def _sorted_columns(sample: Floats) -> Floats:
    """A line for each column. A cell that cannot be read is as good as empty."""
    columns = np.ascontiguousarray(sample.T)
    return np.sort(np.where(np.isinf(columns), np.nan, columns), axis=1)


def _moves_on(column: ColumnInfo) -> bool:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).lower())
    is_moment = column.role == "date" or column.kind in ("date", "time")
    return is_moment or bool(_CALENDAR.fullmatch(" ".join(words)))


class _Change(NamedTuple):
    text: str
    score: float


class _Values(NamedTuple):
    filled: Floats  # sorted
    cells: int

    @classmethod
    def of(cls, ordered: Floats) -> "_Values":
        return cls(ordered[: np.searchsorted(ordered, np.nan)], len(ordered))

    def copies(self, values: Floats) -> Integers:
        return np.searchsorted(self.filled, values, "right") - np.searchsorted(self.filled, values)


@dataclass(frozen=True)
class _Pair:
    """One column, as fitted and as it is now.

    The profile's points are taken for a random sample. They vary less, so the tests are cautious.
    """

    column: ColumnInfo
    before: _Values
    after: _Values
    surprise: float  # minus the logarithm of the chance that each test may allow

    def _differ(self, before: Sequence[float] | Floats, after: Sequence[float] | Floats) -> bool:
        """Whether two lists of counts differ by the G-test, with a bound on its tail."""
        counts = np.array([before, after], float)
        expected = counts.sum(axis=0) * counts.sum(axis=1, keepdims=True) / counts.sum()
        seen = counts > 0
        statistic = 2 * counts[seen] @ np.log(counts[seen] / expected[seen])
        freedom = counts.shape[1] - 1
        return bool(
            statistic > 2 * self.surprise + freedom + 2 * np.sqrt((freedom - 1) * self.surprise)
        )

    def _shares_differ(self, before: float, after: float) -> bool:
        """For shares of the filled cells."""
        old, new = len(self.before.filled), len(self.after.filled)
        return self._differ([before * old, (1 - before) * old], [after * new, (1 - after) * new])

    def gone_empty(self) -> Iterator[_Change]:
        counts = [[len(v.filled), v.cells - len(v.filled)] for v in (self.before, self.after)]
        before, after = (filled / max(filled + empty, 1) for filled, empty in counts)
        if after < (1 - _LARGE) * before and self._differ(*counts):
            now = f"is filled in {share_of(after)} of the rows" if after else "has gone empty"
            yield _Change(f"{now}; it was filled in {share_of(before)}", 7 - 5 * after / before)

    def gone_constant(self) -> Iterator[_Change]:
        value = self.after.filled[len(self.after.filled) // 2]
        before, after = (v.copies(value) / len(v.filled) for v in (self.before, self.after))
        is_constant = after >= 0.95 and 1 - after < (1 - before) / 10
        if is_constant and self._shares_differ(float(before), float(after)):
            rows = "every row" if after == 1 else f"{share_of(float(after))} of the rows"
            was = "varied"
            if self.before.filled[0] == self.before.filled[-1]:
                was = f"was always {self.column.show(self.before.filled[0])}"
            yield _Change(f"is {self.column.show(value)} in {rows}; it {was}", 5.0)

    def new_categories(self, level_count: int, expected: float) -> Iterator[_Change]:
        values = self.after.filled
        new = values[(values >= level_count) & (self.before.copies(values) == 0)]
        share = len(new) / len(values)
        if share > expected + _LARGE * (1 - expected) and self._shares_differ(expected, share):
            codes, counts = np.unique(new, return_counts=True)
            names = [self.column.show(c) for c in codes[np.argsort(-counts, kind="stable")[:3]]]
            text = f"has new categories in {share_of(share)} of the rows"
            yield _Change(f"{text}: {some_of(names, 3, len(codes))}", 2 + 3 * share)

    def other_mix(self) -> Iterator[_Change]:
        codes, counts = np.unique(self.before.filled, return_counts=True)
        common = codes[np.argsort(-counts, kind="stable")[:_COMMON_LEVELS]]
        before, after = (
            np.append(v.copies(common), len(v.filled) - v.copies(common).sum()).astype(float)
            for v in (self.before, self.after)
        )
        old, new = before / before.sum(), after / after.sum()
        distance = float(np.abs(new - old).sum() / 2)
        if distance > _LARGE and self._differ(before, after):
            most = np.abs(new - old)[:-1].argmax()
            text = f"has moved: {self.column.show(common[most])} is {share_of(new[most])} of it"
            yield _Change(f"{text}, and was {share_of(old[most])}", 1 + 3 * distance)

    def is_out_of_season(self) -> bool:
        """Whether it has moved further than a season would take it, as a change of unit does."""
        low, middle, high = np.quantile(self.before.filled, [0.01, 0.5, 0.99])
        now = np.median(self.after.filled)
        has_collapsed = low > 0 and 0 <= now < middle / 50
        return bool(abs(now - middle) > 5 * (high - low) or has_collapsed)

    def moved(self) -> Iterator[_Change]:
        before, after = self.before.filled, self.after.filled
        yield from self._moved(before, after, "has moved")
        # In a column that is mostly 0, the few other values can change a hundredfold unnoticed.
        usual = before[len(before) // 2]
        if 2 * self.before.copies(usual) > len(before):
            heading = f"has moved, where it is not {self.column.show(usual)}"
            yield from self._moved(before[before != usual], after[after != usual], heading)

    def _moved(self, before: Floats, after: Floats, heading: str) -> Iterator[_Change]:
        """Kuiper's test, which sees a change of spread as well as a shift."""
        if min(len(before), len(after)) < _FEWEST_ROWS:
            return
        gaps = [
            np.searchsorted(before, before, side) / len(before)
            - np.searchsorted(after, before, side) / len(after)
            for side in ("left", "right")
        ]
        distance = float(max(np.max(gaps), 0) - min(np.min(gaps), 0))
        exponent = 2 * distance**2 / (1 / len(before) + 1 / len(after))
        # No overlap at all has an exact chance, which is far below the bound in a short file.
        is_apart = after[0] > before[-1] or after[-1] < before[0]
        few, many = sorted([len(before), len(after)])
        is_sure = is_apart and few * np.log(1 + many / few) > self.surprise + 1
        if distance > _LARGE and (is_sure or exponent - np.log(4 * exponent + 1) > self.surprise):
            text = f"{heading}: it is {self._range(after)}, and was {self._range(before)}"
            yield _Change(text, 1 + 3 * distance)

    def _range(self, ordered: Floats) -> str:
        low, high = ordered[len(ordered) // 10], ordered[~(len(ordered) // 10)]
        ends = dict.fromkeys([self.column.show(low), self.column.show(high)])
        return ("always " if ordered[0] == ordered[-1] else "mostly ") + " to ".join(ends)
