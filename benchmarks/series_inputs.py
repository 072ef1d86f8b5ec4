"""Generated series: sound ones, ones with a fault, and fleets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from scipy.signal import lfilter

HOURS, DAYS = np.arange(2160), np.arange(730)
SUN = np.maximum(np.sin((HOURS % 24 - 6) / 12 * np.pi), 0).round(9)
OFFICE = 20 + 80 * SUN * (HOURS // 24 % 7 < 5)
START = 24 * 43  # of most faults: a Tuesday, at midnight
# For each fault: its first hour, how many it lasts, and what it does to them.
FAULTS: dict[str, tuple[int, int, Any]] = {
    "a midday value at night": (START + 3, 1, lambda values: 80),
    "stuck for 8 hours": (START + 8, 9, lambda values: values[0]),
    "0 for 3 hours": (START + 1, 3, lambda values: 0),
    "no readings for 5 hours": (START, 5, lambda values: np.nan),
    "5 sigma up from then on": (START, len(HOURS) - START, lambda values: values + 10),
    "3 sigma up for 3 days": (START, 72, lambda values: values + 6),
    "a day 4 hours late": (START, 24, lambda values: np.roll(values, 4)),
    "dead on the last day": (len(HOURS) - 24, 24, lambda values: 0),
    "dead for the last 3 weeks": (len(HOURS) - 500, 500, lambda values: 0),
    "halved for the last 3 weeks": (len(HOURS) - 500, 500, lambda values: values / 2),
}


def series(values: np.ndarray, unit: str = "h") -> pl.DataFrame:
    """From Monday 1 January 2024."""
    times = np.datetime64("2024-01-01", unit) + np.arange(len(values))
    return pl.DataFrame({"time": times.astype("M8[ms]"), "value": values})


def sound_series(random: np.random.Generator) -> Iterator[tuple[str, pl.DataFrame]]:
    def noise(sigma: float, memory: float = 0, count: int = len(HOURS)) -> np.ndarray:
        return lfilter([1], [1, -memory], random.normal(0, sigma, count))

    time, week = pl.col("time").dt, np.array([0.8, 0.8, 0.9, 1, 1.2, 1.6, 0.7])[DAYS % 7]
    clouds, months = np.repeat(random.uniform(0.2, 1, len(HOURS) // 24), 24), np.arange(96)
    sales = 200 * week * (1 + 0.3 * np.sin(DAYS / 58)) * np.exp(noise(0.06, count=len(DAYS)))
    daily = series(100 + noise(4, count=len(DAYS)), "D")
    in_berlin = time.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin").dt.hour()
    spring = series(20 + noise(2)).with_columns(time.offset_by("31d"))
    yield "white noise", series(50 + noise(2))
    yield "an office", series(OFFICE + noise(2))
    yield "noise in proportion", series(OFFICE * np.exp(noise(0.08)))
    yield "a trend", series(OFFICE + HOURS / 20 + noise(2))
    yield "correlated noise", series(OFFICE + noise(2, 0.9))
    yield "a random walk", series(noise(1, 1))
    yield "counts", series(random.poisson(OFFICE / 20))
    yield "rare counts", series(random.poisson(0.1, len(DAYS)), "D")
    yield "rounded", series(np.round(20 + 2 * np.sin(HOURS * np.pi / 12) + noise(0.2, 0.9)))
    yield "solar, with clouds", series(SUN * clouds * np.exp(noise(0.1)))
    yield "a register", series((OFFICE + noise(2)).cumsum())
    yield "daily sales", series(random.poisson(sales), "D")
    yield "weekdays only", daily.with_columns(pl.col("value") * week).filter(time.weekday() < 6)
    december = (100 + months) * (1 + 0.4 * (months % 12 == 11))
    yield "monthly", series(december * np.exp(noise(0.03, count=len(months))), "M")
    is_last = time.month_end() == pl.col("time")
    yield "peaks at months' ends", daily.with_columns(pl.col("value") + 80 * is_last)
    is_open = in_berlin.is_between(8, 17)
    yield "UTC across a clock change", spring.with_columns(pl.col("value") + 80 * is_open)


def with_fault(name: str, random: np.random.Generator) -> tuple[pl.DataFrame, slice | None]:
    """An office, and the rows among which a flag counts; None for a gap."""
    (first, count, spoil), values = FAULTS[name], OFFICE + random.normal(0, 2, len(HOURS))
    values[first : first + count] = spoil(values[first : first + count])
    rows = slice(first - 24 * (count > 100), first + count)
    return series(values).drop_nans(), None if np.isnan(values).any() else rows


def fleet(readings: int, count: int, first: int = 0) -> pl.DataFrame:
    """Meters with a cycle, common weather and a few spikes: by the day, the hour or the minute."""
    length, random = readings // count, np.random.default_rng(first)
    unit, cycle = ("D", 7) if length < 500 else ("h", 24) if length < 50_000 else ("m", 1440)
    weather = lfilter([1], [1, -0.95], np.random.default_rng(0).normal(0, 1, length))
    usual = 60 + 30 * np.sin(np.arange(length) * 2 * np.pi / cycle) + weather
    values = random.uniform(0.5, 2, (count, 1)) * (usual + random.normal(0, 2, (count, length)))
    values[random.random(values.shape) < 1e-4] *= 3
    times = (np.datetime64("2020-01-01", unit) + np.arange(length)).astype("M8[ms]")
    table = {"meter": np.repeat(first + np.arange(count), length), "time": np.tile(times, count)}
    frame = pl.DataFrame(table | {"kWh": values.ravel().round(2)})
    return frame.with_columns(meter=pl.format("M{}", "meter"))
