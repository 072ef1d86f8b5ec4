"""The few dates of a column that lie far from all the rest, as a mistyped year does."""

import numpy as np
import polars as pl

from aloof.runtime.arrays import Floats, Integers
from aloof.table.infer.dates import parse_moments
from aloof.table.spellings import CLOCK

# Dates stray if a gap parts them from the rest: this long, and this many times the middle 80%.
_SHORTEST_GAP_DAYS, _GAP_SPREADS = 250, 2
_FEWEST_DATES = 5


def stray_days(days: Floats) -> Integers:
    """The rows that stray. They are at most a tenth at either end."""
    ordered = np.sort(days[np.isfinite(days)])
    if len(ordered) < _FEWEST_DATES:
        return np.empty(0, np.int64)
    edge = max(len(ordered) // 10, 1)
    widest = max(_GAP_SPREADS * (ordered[-1 - edge] - ordered[edge]), _SHORTEST_GAP_DAYS)
    gaps = np.flatnonzero(np.diff(ordered) > widest)
    first = ordered[gaps[gaps < edge].max(initial=-1) + 1]
    last = ordered[gaps[gaps >= edge].min(initial=len(ordered) - 1)]
    return np.flatnonzero((days < first) | (days > last))


def stray_dates(column: pl.Series, order: str) -> Integers:
    """The same for typed dates or text, with the rows of a few impossible ones: 30 February."""
    if column.dtype != pl.String:
        return stray_days(parse_moments(column, "date", order))
    column = column.str.replace(f"(?:[Tt]|,? +){CLOCK}.*", "")
    distinct = column.drop_nulls().unique()  # Each day is parsed only once.
    places = column.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    days = np.append(parse_moments(distinct, "date", order), np.nan)
    is_impossible = np.isnan(days) & np.append(distinct.str.contains("[0-9]"), False)
    impossible = np.flatnonzero(is_impossible[places])
    is_few = len(impossible) <= max(len(column) // 10, 1)  # Or else it is we who cannot read them.
    return np.union1d(stray_days(days[places]), impossible if is_few else impossible[:0])


def days_of_numbers(values: Floats) -> Floats:
    """Roughly as days, from a spreadsheet's days, YYYYMMDD, or seconds or finer since 1970."""
    size = np.fmax.reduce(values)
    if not 1e6 < size < np.inf:
        return values
    if size < 1e8:
        return values // 10_000 * 365.25 + values // 100 % 100 * 30.4 + values % 100
    days: Floats = values / 1000 ** np.round(np.log10(size / 1e9) / 3) / 86_400
    return days
