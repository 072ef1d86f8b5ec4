"""Times of day, which become hours since midnight."""

import re
from functools import partial

import numpy as np
import polars as pl

from aloof.messages import Message
from aloof.runtime.arrays import Floats
from aloof.table.column import Parsed
from aloof.table.infer.kinds.base import Guess, Kind, mostly_match, with_unreadable
from aloof.table.infer.raw import RawColumn, by_distinct
from aloof.table.schema import ColumnSchema
from aloof.table.spellings import TIME

_PARTS = (
    r"^(?<hour>[0-9]{1,2})[:.](?<minute>[0-9]{2})(?:[:.](?<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt|(?<sign>[-+])(?<zone>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?$"
)
_HOUR = 3.6e9  # In microseconds.


class Times(Kind):
    def recognise(self, raw: RawColumn, spec: ColumnSchema, notes: list[Message]) -> Guess | None:
        is_time = raw.cells.dtype == pl.Time or (has_clocks(raw) and mostly_match(raw, TIME))
        return Guess("time", "date", "it holds times of day", unit="") if is_time else None

    def parse(self, raw: RawColumn, spec: ColumnSchema) -> Parsed:
        if raw.cells.dtype == pl.Time:
            return Parsed(raw.cells.to_physical().to_numpy() / (1000 * _HOUR))
        hours = by_distinct(raw.text, partial(microseconds, spec=spec)) / _HOUR
        return with_unreadable(raw, spec, hours)


def has_clocks(raw: RawColumn) -> bool:
    """A quick test, which spares most columns the long patterns."""
    cells = raw.survey.some_cells
    return 2 * sum(bool(re.match(r"\s*[0-9]+[:.][0-9]{2}", cell)) for cell in cells) > len(cells)


def microseconds(text: pl.Series, spec: ColumnSchema) -> Floats:
    """Since midnight, as the clock showed them unless the column is in UTC. NaN for no time."""
    text = text.str.strip_chars().str.to_lowercase()
    parts = text.str.extract_groups(_PARTS).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64)

    hour = pl.coalesce(number("hour") % 12 + 12 * (pl.col("half") == "pm"), number("hour"))
    minutes = 60 * hour + number("minute")
    if spec.lenient:
        minutes = pl.when(minutes <= 24 * 60).then(minutes)
    if spec.time_zone == "UTC":
        zone = (60 * number("zone") + number("zone_minute").fill_null(0)).fill_null(0)
        minutes -= pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone)
    seconds = 60 * minutes + number("second").fill_null(0)
    values = parts.select((seconds * 1e6).round()).to_series().to_numpy()
    return np.where(text.str.contains(f"^{TIME}$").to_numpy(), values, np.nan)
