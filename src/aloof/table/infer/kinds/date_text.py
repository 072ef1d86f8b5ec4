"""Dates as people type them: the order of day and month, and the days since 1970."""

from functools import partial

import numpy as np
import polars as pl

from aloof.runtime.arrays import Floats
from aloof.table.infer.clues import Clue
from aloof.table.infer.kinds.time import microseconds
from aloof.table.infer.raw import RawColumn, by_distinct
from aloof.table.schema import ColumnSchema
from aloof.table.spellings import CLOCK, DATE, MONTH_ENDINGS, MONTHS, YEAR

DAY_MICROSECONDS = 86_400_000_000
# A mistyped year is still a year.
ANY_DATE = DATE.replace(YEAR, "[0-9]{4}")
_EITHER_ORDER = r"^[A-Za-z, ]*([0-9]{1,2})[-/.] ?([0-9]{1,2})[-/.] ?[0-9]{2}"
_CLOCK_PART = f"(?:[Tt]|,? +){CLOCK}.*"
# Polars reads these several times faster than the general way. The keys are their lengths.
_ISO_FORMATS = {10: "%Y-%m-%d", 16: "%Y-%m-%d %H:%M", 19: "%Y-%m-%d %H:%M:%S"}


def proven_order(raw: RawColumn) -> tuple[str, str]:
    """The order of day and month that the cells prove; or else a cell that could be either."""
    sampled = raw.sampled.text
    cells = sampled.filter(sampled.str.contains(_EITHER_ORDER))
    if cells.is_empty():
        return "", ""
    cells = cells.append(Clue.DAY_OVER_12.first_cells(raw.text)) if raw.sample.share < 1 else cells
    distinct = cells.str.replace(_CLOCK_PART, "").str.strip_chars().unique().sort()
    first, second = (distinct.str.extract(_EITHER_ORDER, part).cast(pl.Int32) for part in (1, 2))
    day_first, month_first = int((first > 12).sum()), int((second > 12).sum())
    if day_first != month_first:
        return "dmy" if day_first > month_first else "mdy", ""
    doubtful = distinct.filter(first != second)
    if doubtful.is_empty():
        return "", ""
    return ("dmy", "") if "." in doubtful[0][:3] else ("", doubtful[0])  # Dots are day first.


def parse_dates(text: pl.Series, spec: ColumnSchema) -> Floats:
    """Days since 1970, or NaN."""
    first = text.head(20).drop_nulls().head(1).to_list()
    layout = _ISO_FORMATS.get(len(first[0])) if first and first[0][4:5] == "-" else None
    if not (layout and spec.lenient):
        return _parse_any(text, spec)
    layout = layout.replace(" ", "T") if "T" in first[0] else layout
    moments = text.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    values = moments.to_physical().to_numpy() / DAY_MICROSECONDS
    # Polars would take 24-03-01 for the year 24.
    is_other = moments.is_null() | (text.str.len_bytes() != len(first[0]))
    if len(rows := (is_other & text.is_not_null()).arg_true()):
        values[rows.to_numpy()] = _parse_any(text.gather(rows), spec)
    return values


def _parse_any(text: pl.Series, spec: ColumnSchema) -> Floats:
    """Days and times of day are parsed apart, since each has few different spellings."""
    day_text = text.str.replace(_CLOCK_PART, "")
    days = by_distinct(day_text, partial(_valid_days, spec=spec))
    if day_text.equals(text):
        return days

    def time_of(clocks: pl.Series) -> Floats:
        bare = clocks.str.strip_chars_start("Tt, ")
        return np.where((bare == "").to_numpy(), 0, microseconds(bare, spec))

    times = by_distinct(text.str.strip_prefix(day_text), time_of)
    return (days * DAY_MICROSECONDS + times) / DAY_MICROSECONDS


def _valid_days(text: pl.Series, spec: ColumnSchema) -> Floats:
    text = text.str.strip_chars().str.to_lowercase()
    is_valid = text.str.contains(f"^{ANY_DATE if spec.lenient else DATE}$").to_numpy()
    return np.where(is_valid, _days(text, spec.date_order).cast(pl.Float64).to_numpy(), np.nan)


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
