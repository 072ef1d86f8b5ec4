"""What a series' own past and future lead one to expect: a slow level, and a repeating profile."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from aloof.methods.series import clock
from aloof.methods.series.level import cycle_means, first_and_last, level_width, slow_level
from aloof.methods.series.robust import (
    mean,
    middle_neighbours,
    quantiles,
    running_mean,
    spread,
    typical_error,
)
from aloof.runtime.arrays import Flags, Floats, Integers

_FEWEST_CYCLES = 3.5
_CYCLES_EACH_SIDE = 5
_LEAST_GAIN = 0.95  # A period must leave no more than this share of the error.
_HANDICAP = 1.1  # of a period that the calendar does not suggest
_LONGEST_CYCLE = 1000


class Season(NamedTuple):
    lag: int = 0  # in slots; 0 for none
    weekends_apart: bool = False


@dataclass
class Expectation:
    """For each slot of some lines, or for each line."""

    expected: Floats
    level: Floats
    errors: Floats  # typical of each line, in predicting a reading that is left out
    lags: Integers
    weekends_apart: Flags

    def improve(self, lines: Integers, other: "Expectation", gain: float = 1) -> Flags:
        """Take those of the other's lines that are predicted better."""
        is_better = other.errors < gain * self.errors[lines]
        for name in (field.name for field in fields(self)):
            getattr(self, name)[lines[is_better]] = getattr(other, name)[is_better]
        return is_better


def expect(values: Floats, times: Floats, step: float | None, period: int | None) -> Expectation:
    """Tries each likely period on each line. `step` is in seconds, or None without a calendar."""
    lines = np.arange(len(values))
    if period:
        return fit_season(values, times, Season(period))
    best = fit_season(values, times, Season())
    best.errors *= _LEAST_GAIN
    firsts, lasts = first_and_last(values)
    seasons = _calendar_seasons(step) if step else []
    for season in seasons:
        if len(long := lines[lasts - firsts + 1 >= _FEWEST_CYCLES * season.lag]):
            best.improve(long, fit_season(values[long], times[long], season))
    cycles = find_cycles(values)
    for lag in sorted(set(cycles.tolist()) - {0, *(season.lag for season in seasons)}):
        own = lines[cycles == lag]
        best.improve(own, fit_season(values[own], times[own], Season(lag)), 1 / _HANDICAP)
    is_positive = quantiles(values, [0.01])[0][:, 0] >= 0
    for season, own in by_season(best, is_positive & (best.lags > 0)):
        best.improve(own, fit_season(values[own], times[own], season, multiplies=True))
    return best


def by_season(expectation: Expectation, is_wanted: Flags) -> list[tuple[Season, Integers]]:
    keys = 2 * expectation.lags + expectation.weekends_apart
    return [
        (Season(key // 2, bool(key % 2)), np.flatnonzero(is_wanted & (keys == key)))
        for key in np.unique(keys[is_wanted]).tolist()
    ]


def _calendar_seasons(step: float) -> list[Season]:
    day, week, year = (round(span / step) for span in (clock.DAY, clock.WEEK, clock.YEAR))
    if step >= clock.WEEK:
        return [Season(year)] * (year > 1)
    daily = [Season(day), Season(day, weekends_apart=True)] * (day > 1)
    return daily + [Season(week)] * (week > 1)


def fit_season(
    values: Floats, times: Floats, season: Season, multiplies: bool = False
) -> Expectation:
    width = level_width(season.lag, values.shape[1])
    if not season.lag:
        level = slow_level(values, width)
        expected, predicted = level.copy(), level
    else:
        cycle = season.lag * (7 if season.weekends_apart else 1)
        level = slow_level(cycle_means(values, cycle), width)
        unit = np.abs(level) + 0.01 * mean(np.abs(level)) + 1e-300 if multiplies else 1.0
        deviations = (values - level) / unit
        low, high = _profile(deviations, times, season)
        predicted = level + unit * (low + high) / 2
        correction = slow_level(values - predicted, width)
        level, predicted = level + correction, predicted + correction
        # Where the profile changes, as with the clocks, a reading may side with either half.
        half = unit * (high - low) / 2
        expected = np.clip(values, predicted - half, predicted + half)
        expected = np.where(np.isnan(expected), level, expected)
    return Expectation(
        expected=expected,
        level=level,
        errors=typical_error(values - predicted)[:, 0],
        lags=np.full(len(values), season.lag),
        weekends_apart=np.full(len(values), season.weekends_apart),
    )


def _profile(deviations: Floats, times: Floats, season: Season) -> tuple[Floats, Floats]:
    if not season.weekends_apart:
        return middle_neighbours(deviations, _CYCLES_EACH_SIDE, season.lag)
    is_weekend = clock.weekdays(times) >= 5
    working, resting = (
        middle_neighbours(np.where(is_left, np.nan, deviations), _CYCLES_EACH_SIDE, season.lag)
        for is_left in (is_weekend, ~is_weekend)
    )
    return np.fmin(working[0], resting[0]), np.fmin(working[1], resting[1])


def find_cycles(values: Floats) -> Integers:
    """The first strong peak of each line's autocorrelation, or 0."""
    values = values[:, : 32 * _LONGEST_CYCLE]
    width = values.shape[1]
    tamed = np.clip(values, *quantiles(values, [0.01, 0.99]))
    tamed = np.nan_to_num(tamed - running_mean(tamed, min(width // 4, 2 * _LONGEST_CYCLE)))
    longest = max(min(width // 6, _LONGEST_CYCLE), 4)
    size = 1 << (width + longest).bit_length()
    sums = np.fft.irfft(np.abs(np.fft.rfft(tamed, size)) ** 2)[:, :longest]
    correlations = sums / sums[:, :1]
    inner = correlations[:, 1:-1]
    rises = inner - np.minimum.accumulate(inner, axis=1)
    is_peak = (inner > correlations[:, :-2]) & (inner >= correlations[:, 2:]) & (rises > 0.3)
    peaks = np.where(is_peak & (inner > max(0.2, 3 / width**0.5)), inner, 0)
    highest = peaks.max(axis=1, keepdims=True)
    return np.where(highest[:, 0] > 0, (peaks >= 0.9 * highest).argmax(axis=1) + 1, 0)


def monthly_effects(residuals: Floats, times: Floats, step: float) -> Floats:
    """What the same day of other months adds, where that is plain: a payday, a month's end."""
    effects = np.zeros(residuals.shape)
    per_day = round(clock.DAY / step)
    if not 1 <= per_day <= 96 or residuals.shape[1] < 120 * per_day:
        return effects
    lines, slots = np.nonzero(residuals == residuals)
    moments = times[lines, slots]
    days, day_of = np.unique(clock.dates(moments).astype(np.int64), return_inverse=True)
    within_day = np.minimum(moments % clock.DAY // step, per_day - 1).astype(np.intp)
    noise = spread(residuals)[lines, 0]
    for places in _places_in_months(days.astype("M8[D]")):
        cells = places[day_of] * per_day + within_day
        calendar = np.full((len(residuals), (places.max() + 2) * per_day), np.nan)
        if calendar.size > 8 * residuals.size:
            break
        calendar[lines, cells] = (residuals - effects)[lines, slots]
        calendar[:, -per_day:] = np.nan
        low, high = (side[lines, cells] for side in middle_neighbours(calendar, 4, 31 * per_day))
        enough = np.bincount(places[places >= 0] % 31, minlength=31)[places % 31] >= 4
        is_plain = ((low > 3 * noise) | (high < -3 * noise)) & enough[day_of]
        effects[lines, slots] += np.where(is_plain, (low + high) / 2, 0)
    return effects


def _places_in_months(days: np.ndarray) -> list[Integers]:
    """On calendars of 31 places a month: by date, and by working day, with -1 for a weekend."""
    months = days.astype("M8[M]")
    first, following = months.astype("M8[D]"), (months + 1).astype("M8[D]")
    starts = 31 * np.unique(months, return_inverse=True)[1]
    since, left = (days - first).astype(np.intp), (following - days).astype(np.intp)
    by_date = starts + np.where(left <= 3, 31 - left, since)
    since, left = np.busday_count(first, days), np.busday_count(days, following)
    by_working_day = starts + np.where(left <= 3, 31 - left, since)
    return [by_date, np.where(np.is_busday(days), by_working_day, -1)]
