"""Generated readings in time."""

import numpy as np
import polars as pl

HOURS = 24 * 7 * 8


def stamps(count, step="1h", start="2024-01-01"):
    """1 January 2024 is a Monday."""
    unit = {"h": "h", "m": "m", "d": "D"}[step[-1]]
    return np.datetime64(start, "ms") + np.arange(count) * np.timedelta64(int(step[:-1]), unit)


def office_load(hours=HOURS):
    """20 at night and at weekends, and up to 100 at noon on weekdays."""
    hour = np.arange(hours)
    return 20 + 80 * np.maximum(np.sin((hour % 24 - 6) / 12 * np.pi), 0) * (hour // 24 % 7 < 5)


def office(seed=0, hours=HOURS):
    return (office_load(hours) + np.random.default_rng(seed).normal(0, 2, hours)).round(2)


def series(values, step="1h", start="2024-01-01", **more):
    return pl.DataFrame({"time": stamps(len(values), step, start), "kWh": values, **more})


def fleet_values(count=12, hours=HOURS, seed=0):
    """A line for each meter. All follow the same weather, which dwarfs their own noise."""
    random = np.random.default_rng(seed)
    weather = np.convolve(random.normal(0, 1, hours + 47), np.ones(48) / 48**0.5, "valid")
    daily = 100 + 30 * np.sin(np.arange(hours) * np.pi / 12)
    noise = random.normal(0, 0.01, (count, hours))
    return (random.uniform(1, 5, (count, 1)) * daily * (1 + 0.1 * weather + noise)).round(2)


def fleet(values, step="1h", start="2024-01-01"):
    count, length = values.shape
    return pl.DataFrame(
        {
            "meter": np.repeat([f"m{number}" for number in range(count)], length),
            "time": np.tile(stamps(length, step, start), count),
            "kWh": values.ravel(),
        }
    )


def found(result, *fields):
    """The findings as tuples of these fields, in order of time."""
    rows = result.findings.sort("start", "kind").select(fields or "kind").rows()
    return rows if len(fields) > 1 else [row[0] for row in rows]


def flagged(result):
    return np.flatnonzero(result.is_outlier).tolist()


def codes(result):
    return result.summary()["note_codes"]
