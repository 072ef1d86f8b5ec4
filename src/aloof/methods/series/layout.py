"""Which columns of a series are its time, its entity and its measures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from aloof.errors import AloofError
from aloof.methods.findings import ColumnInfo
from aloof.methods.series import clock
from aloof.runtime.arrays import Floats, Integers

_CALENDAR_RANGES = ((1000, 9999), (1, 12), (1, 31), (0, 24), (0, 59))  # year to minute


@dataclass(frozen=True)
class SeriesLayout:
    """Places in the matrix."""

    time: tuple[int, ...]
    entity: tuple[int, ...]
    measures: tuple[int, ...]
    calendar: tuple[int, ...] = ()  # columns that follow from the time, such as the month

    @property
    def places(self) -> list[int]:
        return [*self.time, *self.entity, *self.measures]

    def to_state(self) -> dict[str, Any]:
        return {
            "time": [*self.time],
            "entity": [*self.entity],
            "measures": [*self.measures],
            "calendar": [*self.calendar],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], width: int) -> Self:
        layout = cls(*(tuple(state[key]) for key in ("time", "entity", "measures", "calendar")))
        history = state.get("history", np.empty((0, len(layout.places))))
        if not (
            layout.time
            and layout.measures
            and {*layout.places, *layout.calendar} <= set(range(width))
            and history.shape[1:] == (len(layout.places),)
        ):
            raise ValueError("its series does not fit its columns")
        return layout


def is_dated(time: Sequence[int], columns: Sequence[ColumnInfo]) -> bool:
    return len(time) > 1 or columns[time[0]].kind == "date"


def written_zone(layout: SeriesLayout, columns: Sequence[ColumnInfo]) -> str:
    """The zone of the times as they stand, for when the user names another."""
    return getattr(columns[layout.time[0]], "time_zone", None) or "UTC"


def times_of(rows: Floats, time: Sequence[int], columns: Sequence[ColumnInfo]) -> Floats:
    """Seconds since 1970, or else a column's plain numbers. NaN if a row has no time."""
    parts = [np.where(np.isfinite(rows[:, place]), rows[:, place], np.nan) for place in time]
    if not is_dated(time, columns):
        return parts[0]
    if columns[time[0]].kind == "date":
        days, hours = parts[0], parts[1] if len(parts) > 1 else 0
    else:
        defaults = [np.full(1, first) for first in (1.0, 0.0, 0.0)]
        year, month, day, hours, minutes = parts + defaults[len(parts) - 2 :]
        months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).astype("M8[M]")
        days = months.astype("M8[D]").astype(np.int64) + day - 1 + 0 * (year + month)
        hours = hours + minutes / 60
    return np.rint((days * clock.DAY + hours * clock.HOUR) * 1000) / 1000


def number_series(keys: Floats) -> Integers:
    """A number from 0 for each distinct row of keys. An empty cell is a key like any other."""
    numbers = np.zeros(len(keys), np.intp)
    for place, key in enumerate(keys.T):
        distinct = np.unique(key)
        numbers = numbers * len(distinct) + np.searchsorted(distinct, key)
        if place:
            numbers = np.unique(numbers, return_inverse=True)[1]
    return numbers


def find_time(names: Sequence[str], rows: Floats, columns: Sequence[ColumnInfo]) -> tuple[int, ...]:
    """The places of the columns that the user says hold the time. `rows` are a few."""
    known = [column.name for column in columns]
    names = [part for name in names for part in ([name] if name in known else name.split(","))]
    if unknown := [name for name in names if name not in known]:
        raise AloofError(
            "no-such-column",
            "`time` names {column!r}, but there is no such column, or it is ignored. The columns "
            "are: {known}.",
            column=unknown[0],
            known=", ".join(known[:20]),
        )
    places = sorted(map(known.index, names), key=lambda place: columns[place].kind != "date")
    kinds = [columns[place].kind for place in places]
    for place in places:
        if columns[place].kind == "text":
            raise AloofError(
                "not-a-time",
                "Column {column!r} holds no dates, times or numbers, so it cannot be `time`.",
                column=known[place],
            )
    is_calendar = set(kinds) == {"number"} and 1 < len(places) <= len(_CALENDAR_RANGES)
    if is_calendar:
        ranges = zip(places, _CALENDAR_RANGES, strict=False)
        is_calendar = all(holds_whole_numbers(rows[:, place], *bounds) for place, bounds in ranges)
    has_hours = kinds == ["date", "number"] and holds_whole_numbers(rows[:, places[1]], 0, 24)
    if not (len(places) == 1 or kinds == ["date", "time"] or has_hours or is_calendar):
        raise AloofError(
            "not-a-time",
            "{names} do not make a time. `time` takes one column; a date and a time of day or "
            "an hour; or a year, a month and perhaps a day, an hour and a minute, in that order.",
            names=" and ".join(map(repr, names)),
        )
    return tuple(places)


def holds_whole_numbers(values: Floats, low: float = -np.inf, high: float = np.inf) -> bool:
    """Whether nearly all do, within these bounds."""
    some = values[np.isfinite(values)]
    return bool(len(some) and np.mean((some >= low) & (some <= high) & (some % 1 == 0)) > 0.98)
