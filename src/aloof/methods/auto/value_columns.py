"""The columns that the `value` check reads: the table's own, and durations between its times."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from aloof.methods.auto.check import CheckContext
from aloof.methods.auto.durations import SECONDS, Span, durations, find_spans, restore_spans
from aloof.methods.base import State
from aloof.methods.expected import Rows
from aloof.runtime.arrays import Flags, Floats

_NOMINAL_ROLES = ("categorical", "binary", "ordinal", "id", "text")
_ROWS_TO_PREDICT, _ROWS_TO_JUDGE = 1.4, 10  # for each level of an ID, on average


@dataclass(frozen=True)
class ValueColumns:
    """The predictor's columns are those at `places`, and then the `spans` in seconds."""

    context: CheckContext
    places: list[int]
    spans: list[Span]

    @classmethod
    def choose(cls, sample: Floats, context: CheckContext) -> Self:
        places = [
            place
            for place, column in enumerate(context.columns)
            if context.metric.weights[place] != 0
            or place in context.by
            or column.role in ("constant", "date")
            or (column.role == "id" and _rows_per_level(sample[:, place]) >= _ROWS_TO_PREDICT)
        ]
        return cls(context, places, find_spans(sample, context.columns, places))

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
        own = np.ix_(lines, np.array(self.places))
        centres[:, : len(self.places)] = np.where(has_centres, groups.centres[own], np.nan)
        spreads[:, : len(self.places)] = groups.spreads[own]
        # A small or unseen group is held to the whole table, so its name predicts nothing.
        is_hidden = self._among(self.context.by) & ~is_known[:, None]
        return Rows(np.where(is_hidden, np.nan, values), centres, spreads)

    def _with_spans(self, values: Floats, rows: Floats) -> Floats:
        seconds = durations(rows, self.spans, self.context.columns)
        return np.column_stack([values, *seconds]) if seconds else values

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
        end = start + seconds / SECONDS[kind]
        return end % 24 if kind == "time" else end

    def to_state(self) -> State:
        return {"places": self.places, "spans": [[span.start, span.end] for span in self.spans]}

    @classmethod
    def from_state(cls, state: State, context: CheckContext) -> Self:
        places = [int(place) for place in state["places"]]
        spans = restore_spans(state["spans"], context.columns)
        if places != sorted(set(places) & set(range(len(context.columns)))) or not all(
            place in places for place in sum(spans, ())
        ):
            raise ValueError("the value check names columns that the model lacks")
        return cls(context, places, spans)


def _rows_per_level(values: Floats) -> float:
    filled = values[~np.isnan(values)]
    return len(filled) / max(len(np.unique(filled)), 1)
