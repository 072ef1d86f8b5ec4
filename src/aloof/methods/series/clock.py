"""Times as seconds on the wall clock since 1970: their calendar, their zone and their spelling."""

import re
from datetime import datetime, timedelta
from numbers import Real
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from aloof.errors import AloofError
from aloof.runtime.arrays import Flags, Floats, Integers

MINUTE, HOUR, DAY, WEEK = 60.0, 3600.0, 86400.0, 604800.0
YEAR = 365.2425 * DAY
MONTH = YEAR / 12
UNITS = {
    "year": YEAR,
    "month": MONTH,
    "week": WEEK,
    "day": DAY,
    "hour": HOUR,
    "minute": MINUTE,
    "second": 1.0,
}
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
_ABBREVIATIONS = {name[0]: name for name in UNITS if name[0] != "m"} | {"min": "minute"}
_EPOCH = datetime(1970, 1, 1)


def weekdays(times: Floats) -> Floats:
    """From 0 for Monday."""
    days = np.floor(times / DAY) + 3
    return days - 7 * np.floor(days / 7)


def dates(times: Floats) -> np.ndarray:
    return np.floor(times / DAY).astype(np.int64).astype("M8[D]")


def months(times: Floats) -> Integers:
    """Since January 1970."""
    return dates(times).astype("M8[M]").astype(np.int64)


def may_change_clocks(times: Floats) -> Flags:
    """Whether these are the small hours of a weekend in a month when clocks go forward."""
    is_night = (times + HOUR) % WEEK - 3 * DAY  # 1970 began on a Thursday.
    return (is_night >= 0) & (is_night <= 5 * HOUR) & np.isin(months(times) % 12, (2, 3, 8, 9))


def require_zone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        raise AloofError(
            "unknown-timezone",
            "`timezone` must be a name such as Europe/Berlin or America/Chicago, not {name!r}.",
            name=name,
        ) from None


def in_zone(times: Floats, written_in: str, zone: str) -> Floats:
    """What the clocks of `zone` showed at these times."""
    source, target = ZoneInfo(written_in), ZoneInfo(zone)

    def offsets(moments: Floats) -> Floats:
        written = [(moment(time).replace(tzinfo=source)) for time in moments]
        local = [time.astimezone(target).replace(tzinfo=None) for time in written]
        return np.array([(time - _EPOCH).total_seconds() for time in local]) - moments

    days, day_of = np.unique(np.floor(times / DAY) * DAY, return_inverse=True)
    at_start = offsets(days)
    local = times + at_start[day_of]
    changing = np.flatnonzero((at_start != offsets(days + DAY))[day_of])
    quarters, quarter_of = np.unique(times[changing] // 900 * 900, return_inverse=True)
    local[changing] = times[changing] + offsets(quarters)[quarter_of]
    return local


def parse_period(period: object) -> tuple[float, bool]:
    """Its length, and whether that is in seconds and not in readings."""
    if isinstance(period, Real) and not isinstance(period, bool):
        period = f"{float(period):f}"
    if match := re.fullmatch(r"(\d+\.?\d*)?\s*([a-z]*)", str(period).strip().lower()):
        count, word = float(match[1] or 1), match[2]
        if not word and count >= 2:
            return count, False
        if count and (unit := UNITS.get(_ABBREVIATIONS.get(word, word.removesuffix("s")))):
            return count * unit, True
    raise AloofError(
        "bad-period",
        "`period` must be a number of readings from 2 up, or a length of time such as day, week, "
        "year or 12h, not {period!r}.",
        period=period,
    )


def moment(time: float) -> datetime:
    return _EPOCH + timedelta(seconds=min(max(round(time, 3), -1969 * YEAR), 8029 * YEAR))


def iso(time: float, step: float) -> str:
    when = moment(time)
    return when.date().isoformat() if step >= DAY and time % DAY == 0 else when.isoformat()


def spell_time(time: float, step: float) -> str:
    """`Wed 2024-02-07 03:00`, as finely as the step between readings calls for."""
    when = moment(time)
    if step >= MONTH:
        return f"{MONTHS[when.month - 1]} {when.year}"
    day = f"{WEEKDAYS[when.weekday()][:3]} {when.date().isoformat()}"
    return day if step >= DAY else f"{day} {spell_time_of_day(time, step)}"


def spell_time_of_day(time: float, step: float) -> str:
    precision = "minutes" if step >= MINUTE else "seconds" if step >= 1 else "milliseconds"
    return moment(time).time().isoformat(precision)


def spell_duration(seconds: float) -> str:
    """`5 minutes`, `100 hours`, `12 days`: exact if that is short, and otherwise rounded."""
    fitting = [(seconds / unit, name) for name, unit in UNITS.items() if seconds >= unit]
    exact = [(count, name) for count, name in fitting if abs(count - round(count)) < 1e-6]
    count: float
    if exact and exact[0][0] <= 120:
        count, name = round(exact[0][0]), exact[0][1]
    else:
        rough = [(round(count), name) for count, name in fitting if count >= 3 and name != "week"]
        count, name = rough[0] if rough else (seconds, "second")
    return f"{count:,.3g} {name}{'' if count == 1 else 's'}"
