"""The words of a series' findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from aloof.messages import count_of, some_of
from aloof.methods.findings import ColumnInfo
from aloof.methods.series import clock


@dataclass(frozen=True)
class Timing:
    """Spells the times of series that have one step."""

    step: float
    plain: ColumnInfo | None  # the column of time, if that holds no dates

    def time(self, time: float) -> str:
        if self.plain:
            return f"{self.plain.name} {self.plain.show(time)}"
        return clock.spell_time(time, self.step)

    def at(self, time: float) -> str:
        word = "at" if self.plain else "in" if self.step >= clock.MONTH else "on"
        return f"{word} {self.time(time)}"

    def length(self, start: float, end: float) -> str:
        steps = round((end - start) / self.step) + 1
        return count_of(steps, "step") if self.plain else clock.spell_duration(steps * self.step)

    def during(self, start: float, end: float) -> str:
        if end - start < self.step / 2:
            return self.at(start)
        last = self.time(end)
        if not self.plain and start // clock.DAY == end // clock.DAY:
            last = clock.spell_time_of_day(end, self.step)
        return f"for {self.length(start, end)}, from {self.time(start)} to {last}"

    def alike(self, time: float, lag: int, weekends_apart: bool) -> str:
        """The readings that one at this time is held to, and a verb."""
        if not lag:
            return "the readings around then have"
        cycle, when = 0 if self.plain else lag * self.step, clock.moment(0 if self.plain else time)
        at = f" at {clock.spell_time_of_day(time, self.step)}" if self.step < clock.DAY else ""
        if cycle == clock.WEEK:
            return f"other {clock.WEEKDAYS[when.weekday()]}s{at} have"
        if cycle == clock.DAY:
            days = ("weekdays", "weekends")[when.weekday() >= 5] if weekends_apart else "days"
            return f"other {days}{at} have"
        if abs(cycle / clock.YEAR - 1) < 0.01:
            return "the same time in other years has"
        return "the same point in other cycles has"


class Reading(NamedTuple):
    """The worst reading of an event."""

    time: float
    value: float
    low: float
    high: float
    basis: str  # what the range rests on, with its verb


def spell_range(column: ColumnInfo, low: float, high: float) -> str:
    ends = column.show(low), column.show(high)
    return ends[0] if ends[0] == ends[1] else " to ".join(ends)


def excursion(
    name: str,
    column: ColumnInfo,
    timing: Timing,
    span: tuple[float, float],
    worst: Reading,
    how: str,
) -> str:
    """`how` it was off: "is high", "is low" or "has an odd shape"."""
    value, usual = column.show(worst.value), spell_range(column, worst.low, worst.high)
    if span[0] == span[1]:
        return f"{name} {value} {timing.at(worst.time)}; {worst.basis} {usual}"
    return (
        f"{name} {how} {timing.during(*span)}: {value} {timing.at(worst.time)}, where "
        f"{worst.basis} {usual}"
    )


def lesser(column: ColumnInfo, timing: Timing, span: tuple[float, float], worst: Reading) -> str:
    text = (
        f"{column.show(worst.value)} {timing.at(worst.time)}, where "
        f"{spell_range(column, worst.low, worst.high)} was expected"
    )
    how = (
        "is near unusual readings" if worst.low <= worst.value <= worst.high else "is a little off"
    )
    during = "" if span[0] == span[1] else f" {timing.during(*span)}"
    return f"{column.name} {how}{during}: {text}"


def stuck(
    name: str, column: ColumnInfo, timing: Timing, span: tuple[float, float], reading: Reading
) -> str:
    return (
        f"{name} stays at {column.show(reading.value)} {timing.during(*span)}; "
        f"{spell_range(column, reading.low, reading.high)} was expected"
    )


def shift(name: str, column: ColumnInfo, timing: Timing, time: float, change: float) -> str:
    verb, side = ("rises", "up") if change > 0 else ("falls", "down")
    return f"{name} {verb} by about {column.show(abs(change))} {timing.at(time)}, and stays {side}"


def missing(names: Sequence[str], timing: Timing, span: tuple[float, float], is_open: bool) -> str:
    """Without `names`, of every column."""
    what = f"No {some_of(names, 3)}" if names else "No readings"
    if is_open:
        return f"{what} from {timing.time(span[0])} on, which is {timing.length(*span)}"
    return f"{what} {timing.during(*span)}"


def many_gaps(
    names: Sequence[str], timing: Timing, span: tuple[float, float], gaps: int, readings: int
) -> str:
    what = f" of {some_of(names, 3)}" if names else ""
    return (
        f"{count_of(readings, 'reading')}{what} missing in {count_of(gaps, 'short gap')} between "
        f"{timing.time(span[0])} and {timing.time(span[1])}"
    )


def shared(
    column: ColumnInfo, timing: Timing, span: tuple[float, float], value: float, expected: float
) -> str:
    return (
        f"{column.name} is {'high' if value > expected else 'low'} {timing.during(*span)}: "
        f"typically {column.show(value)}, where {column.show(expected)} was expected"
    )


def among(text: str, having: int, present: int) -> str:
    return f"In {having:,} of {present:,} series: {text}"
