"""Columns of dates and times of day, which become days since 1970 and hours since midnight."""

import numpy as np
import polars as pl

from aloof.runtime.arrays import Floats
from aloof.table.infer.numbers import sample
from aloof.table.spellings import (
    CLOCK,
    DATE,
    ISO_DATE,
    MONTH_ENDINGS,
    MONTHS,
    TIME,
    is_gap,
    is_moment,
)

_DAY_MICROSECONDS = 86_400_000_000
_TIME_PARTS = (
    r"(?<hour>[0-9]{1,2})[:.](?<minute>[0-9]{2})(?:[:.](?<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt|(?<sign>[-+])(?<zone>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?$"
)
_EITHER_ORDER = r"^[a-z, ]*([0-9]{1,2})[-/.] ?([0-9]{1,2})[-/.] ?[0-9]{2}"


def moment_kind(text: pl.Series, also_missing: tuple[str, ...] = ()) -> str | None:
    """`date` or `time`, if nine in ten of the cells that aren't gaps are."""
    cells = sample(text, also_missing)
    if 2 * sum(map(is_moment, cells[:: len(cells) // 10 + 1])) <= min(len(cells), 5):
        return None
    if text.str.contains(f"^{ISO_DATE}$").all():
        return "date"  # The usual spelling, which is much quicker to confirm.
    text = _lower(text).drop_nulls()
    is_date = text.str.contains(f"^{DATE}$")
    if is_date.all() and not text.str.contains(r"^[0-9.]*\b00\.").any():
        return "date"
    is_time = text.str.contains(f"^{TIME}$")
    others = text.filter(~is_date & ~is_time).value_counts(name="count ").iter_rows()
    bad = sum(count for cell, count in others if not is_gap(cell) and cell not in also_missing)
    if bad > max(1, int((is_date | is_time).sum()) / 9):
        return None
    return "time" if is_time.sum() >= is_date.sum() else "date"


def _lower(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase()


def proven_order(text: pl.Series) -> tuple[str, str]:
    """The order of day and month that the cells prove; or else a cell that could be either."""
    short_start = text.str.contains("^[A-Za-z, ]*[0-9]{1,2}[-/.] ?[0-9]")
    if not short_start.any():
        return "", ""
    distinct = _lower(text.filter(short_start).str.head(24).unique().sort())
    first, second = (distinct.str.extract(_EITHER_ORDER, part).cast(pl.Int32) for part in (1, 2))
    day_first, month_first = int((first > 12).sum()), int((second > 12).sum())
    if day_first != month_first:
        return "dmy" if day_first > month_first else "mdy", ""
    doubtful = distinct.filter(first != second)
    if doubtful.is_empty():
        return "", ""
    return ("dmy", "") if "." in doubtful[0][:3] else ("", doubtful[0])  # Dots are day first.


def parse_moments(column: pl.Series, kind: str, order: str, zone: str = "") -> Floats:
    """Days since 1970 on the clock of `zone` or of the cell, or hours since midnight."""
    if column.dtype == pl.Time:
        return column.to_physical().to_numpy() / 3.6e12
    if column.dtype != pl.String:
        if column.dtype == pl.Date:
            return column.to_physical().cast(pl.Float64).to_numpy()
        if getattr(column.dtype, "time_zone", None):
            column = (column.dt.convert_time_zone(zone) if zone else column).dt.replace_time_zone(
                None
            )
        return column.dt.epoch("us").to_numpy() / _DAY_MICROSECONDS
    text = _lower(column)
    valid = text.str.contains(f"^{TIME if kind == 'time' else DATE}$").fill_null(False).to_numpy()
    if kind == "time":
        return np.where(valid, _microseconds(text, "^", bool(zone)) / 3.6e9, np.nan)
    time = np.nan_to_num(_microseconds(text, "[t ]", bool(zone)))
    days = text.str.replace(f"(?:t|,? +){CLOCK}.*", "")
    distinct = days.filter(pl.Series(valid)).unique()
    day = days.replace_strict(distinct, _days(distinct, order), default=None, return_dtype=pl.Int32)
    return (day.to_numpy() * float(_DAY_MICROSECONDS) + time) / _DAY_MICROSECONDS


def _microseconds(text: pl.Series, start: str, in_utc: bool) -> Floats:
    parts = text.str.extract_groups(start + _TIME_PARTS).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64)

    half = pl.col("half")
    hour = pl.coalesce(number("hour") % 12 + 12 * (half == "pm"), number("hour"))
    zone = (60 * number("zone") + number("zone_minute").fill_null(0)).fill_null(0) * int(in_utc)
    minutes = (
        60 * hour + number("minute") - pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone)
    )
    seconds = 60 * minutes + number("second").fill_null(0)
    return parts.select((seconds * 1e6).round()).to_series().to_numpy()


def _days(text: pl.Series, order: str) -> pl.Series:
    """Days since 1970 for dates that match DATE and have no time."""
    plain = (
        pl.first()
        .str.replace(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", "")
        .str.replace(f"({'|'.join(MONTHS)}){MONTH_ENDINGS}", " $1 ")
        .str.replace(r"([0-9])(?:st|nd|rd|th)", "$1")
        .str.replace_all("[^0-9a-z]+", " ")
        .str.strip_chars()
    )
    frame = text.to_frame().select(plain)
    numeric = {"mdy": "%m %d %Y", "ymd": "%Y %m %d"}.get(order, "%d %m %Y")
    layouts = [numeric, "%d %b %Y", "%b %d %Y"]
    long_year_first = pl.when(pl.first().str.contains("^[0-9]{4}")).then(pl.first())
    three_parts = pl.when(pl.first().str.contains(" .* ")).then(pl.first())
    long_year_last = pl.when(pl.first().str.contains(" .* [0-9]{4}$")).then(pl.first())
    attempts = [
        long_year_first.str.to_date("%Y %m %d", strict=False),
        (long_year_first + " 1").str.to_date("%Y %m %d", strict=False),
        *(three_parts.str.to_date(form.replace("Y", "y"), strict=False) for form in layouts),
        *(long_year_last.str.to_date(form, strict=False) for form in layouts),
        ("1 " + pl.first()).str.to_date("%d %b %Y", strict=False),
    ]
    return frame.select(pl.coalesce(attempts).cast(pl.Int32)).to_series()
