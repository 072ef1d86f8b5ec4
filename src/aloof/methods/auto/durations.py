"""Two times in a row imply a duration, which the `value` and `row` checks judge as a number."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aloof.methods.findings import ColumnInfo
from aloof.runtime.arrays import Floats

SECONDS = {"date": 86_400, "time": 3_600}  # in the unit of each kind of column
_IN_ORDER = 0.9  # Two times make a duration if they are in one order in this share of the rows.


class Span(NamedTuple):
    """The places of two times, the second of which nearly always comes later."""

    start: int
    end: int


def find_spans(sample: Floats, columns: Sequence[ColumnInfo], places: Sequence[int]) -> list[Span]:
    """Among the columns at these places."""
    times = ([place for place in places if columns[place].kind == kind] for kind in SECONDS)
    return [span for alike in times for span in _spans(sample, alike)]


def durations(rows: Floats, spans: Sequence[Span], columns: Sequence[ColumnInfo]) -> list[Floats]:
    """For each span, how many seconds it lasts in each row."""
    return [_seconds(rows, start, end, columns[end].kind) for start, end in spans]


def restore_spans(saved: Sequence[Sequence[int]], columns: Sequence[ColumnInfo]) -> list[Span]:
    spans = [Span(int(start), int(end)) for start, end in saved]
    if not all(0 <= p < len(columns) and columns[p].kind in SECONDS for p in sum(spans, ())):
        raise ValueError("a duration names columns that are no times")
    return spans


def _seconds(rows: Floats, start: int, end: int, kind: str) -> Floats:
    difference = rows[:, end] - rows[:, start]
    if kind == "time":  # A shift may cross midnight.
        difference %= 24
    # Days since 1970 hold no more than about a microsecond.
    return np.round(difference * SECONDS[kind], 3)


def _spans(sample: Floats, places: list[int]) -> list[Span]:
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
