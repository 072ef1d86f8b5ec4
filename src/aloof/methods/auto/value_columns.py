"""The columns that the `value` check reads: the table's own, and durations between its times."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from aloof.methods.auto.check import Context
from aloof.methods.base import State
from aloof.methods.expected import Rows
from aloof.runtime.arrays import Flags, Floats

_NOMINAL_ROLES = ("categorical", "binary", "ordinal", "id", "text")
_SECONDS = {"date": 86_400, "time": 3_600}  # in the unit of each kind of column
_ROWS_TO_PREDICT, _ROWS_TO_JUDGE = 1.4, 10  # for each level of an ID, on average
_IN_ORDER = 0.9  # Two times make a duration if they are in one order in this share of the rows.


class Span(NamedTuple):
    """The places of two times, the second of which nearly always comes later."""

    start: int
    end: int


@dataclass(frozen=True)
class ValueColumns:
    """The predictor's columns are those at `places`, and then the `spans` in seconds."""

    context: Context
    places: list[int]
    spans: list[Span]

    @classmethod
    def choose(cls, sample: Floats, context: Context) -> Self:
        places = [
            place
            for place, column in enumerate(context.columns)
            if context.metric.weights[place] != 0
            or place in context.by
            or column.role in ("constant", "date")
            or (column.role == "id" and _rows_per_level(sample[:, place]) >= _ROWS_TO_PREDICT)
        ]
        times = {k: [p for p in places if context.columns[p].kind == k] for k in _SECONDS}
        spans = [span for kind in times for span in _spans(sample, times[kind], kind)]
        return cls(context, places, spans)

    def rows(self, rows: Floats) -> Rows:
        is_whole = len(self.places) == rows.shape[1]
        values = self._with_spans(rows if is_whole else rows[:, self.places], rows)
        if (groups := self.context.groups) is None:
            return Rows(values)
        lines = groups.locate(rows)
        centres, spreads = np.full(values.shape, np.nan), np.ones(values.shape)
        has_centres = self.context.metric.weights[self.places] != 0
        is_known = lines < len(groups.keys)
        has_centres = has_centres & is_known[:, None]
        own = np.ix_(lines, self.places)
        centres[:, : len(self.places)] = np.where(has_centres, groups.centres[own], np.nan)
        spreads[:, : len(self.places)] = groups.spreads[own]
        # A small or unseen group is held to the whole table, so its name predicts nothing.
        is_hidden = self._among(self.context.by) & ~is_known[:, None]
        return Rows(np.where(is_hidden, np.nan, values), centres, spreads)

    def _with_spans(self, values: Floats, rows: Floats) -> Floats:
        kinds = [self.context.columns[span.end].kind for span in self.spans]
        durations = [
            _seconds(rows, *span, kind) for span, kind in zip(self.spans, kinds, strict=True)
        ]
        return np.column_stack([values, *durations]) if durations else values

    @property
    def nominal(self) -> Flags:
        columns = (self.context.columns[place] for place in self.places)
        flags = [column.role in _NOMINAL_ROLES or column.kind == "text" for column in columns]
        return np.array(flags + [False] * len(self.spans)) | self._among(self.context.by)

    @property
    def dates(self) -> Flags:
        """A date only predicts other cells, since a later file's dates are all new."""
        places = [place for place in self.places if self.context.columns[place].kind == "date"]
        return self._among(places)

    def judged(self, sample: Floats) -> Flags:
        """Too little is known of a code with few rows to a level to say what it should be."""
        sparse_codes = [
            place
            for place in self.places
            if self.context.columns[place].role == "id"
            and _rows_per_level(sample[:, place]) < _ROWS_TO_JUDGE
        ]
        return ~(self.dates | self._among([*self.context.by, *sparse_codes]))

    def _among(self, places: list[int] | tuple[int, ...]) -> Flags:
        return np.array([place in places for place in self.places] + [False] * len(self.spans))

    def span_at(self, column: int) -> Span | None:
        return self.spans[column - len(self.places)] if column >= len(self.places) else None

    def end_of(self, span: Span, start: float, seconds: float) -> float:
        """The value of a span's second column, if it lasted so long."""
        kind = self.context.columns[span.end].kind
        end = start + seconds / _SECONDS[kind]
        return end % 24 if kind == "time" else end

    def to_state(self) -> State:
        return {"places": self.places, "spans": [[span.start, span.end] for span in self.spans]}

    @classmethod
    def from_state(cls, state: State, context: Context) -> Self:
        places = [int(place) for place in state["places"]]
        spans = [Span(int(start), int(end)) for start, end in state["spans"]]
        if places != sorted(set(places) & set(range(len(context.columns)))) or not all(
            place in places and context.columns[place].kind in _SECONDS for place in sum(spans, ())
        ):
            raise ValueError("the value check names columns that the model lacks")
        return cls(context, places, spans)


def _rows_per_level(values: Floats) -> float:
    filled = values[~np.isnan(values)]
    return len(filled) / max(len(np.unique(filled)), 1)


def _seconds(rows: Floats, start: int, end: int, kind: str) -> Floats:
    difference = rows[:, end] - rows[:, start]
    if kind == "time":  # A shift may cross midnight.
        difference %= 24
    # Days since 1970 hold no more than about a microsecond.
    return np.round(difference * _SECONDS[kind], 3)


def _spans(sample: Floats, places: list[int], kind: str) -> list[Span]:
    """Each time with the next, in the order that they usually have within a row."""
    places = [place for place in places if not np.isnan(sample[:, place]).all()]
    if len(places) < 2:
        return []
    times = sample[:, places]
    times = times - np.fmin.reduce(times, axis=1, keepdims=True)
    ordered = [places[rank] for rank in np.lexsort((np.nanmean(times, 0), np.nanmedian(times, 0)))]
    spans = []
    for start, end in pairwise(ordered):
        differences = sample[:, end] - sample[:, start]
        differences = differences[~np.isnan(differences)]
        # The time since a fixed date, such as that of the export, is only another date.
        varies = all(np.nanmin(sample[:, p]) < np.nanmax(sample[:, p]) for p in (start, end))
        if varies and len(differences) and np.mean(differences >= 0) >= _IN_ORDER:
            spans.append(Span(start, end))
    return spans
