"""Lengths of time, such as 130:21:00, 4:05.2, `2 days 01:00:00` and `1h 20m`, as seconds."""

import re
from functools import partial

import numpy as np
import polars as pl

from aloof.messages import Message
from aloof.runtime.arrays import Floats
from aloof.table.column import Parsed
from aloof.table.infer.clues import Clue
from aloof.table.infer.codes import WRONG_SHARE
from aloof.table.infer.kinds.base import Guess, Kind, mostly_match, with_unreadable
from aloof.table.infer.names import DURATIONS, HOURS, mentions
from aloof.table.infer.raw import RawColumn, by_distinct
from aloof.table.schema import ColumnSchema

_AMOUNT = "[0-9]+(?:[.,][0-9]+)?"
_DURATION = (
    rf"(?P<minus>-)?p?(?:(?P<days>{_AMOUNT}) ?d(?:ays?)?,? ?)?(?:"
    rf"(?:(?P<first>[0-9]+):)?(?P<second>[0-9]+):(?P<third>[0-5][0-9](?:[.,][0-9]+)?)"
    rf"|t?(?:(?P<hours>{_AMOUNT}) ?h(?:rs?|ours?)?,? ?)?"
    rf"(?:(?P<minutes>{_AMOUNT}) ?m(?:ins?|inutes?)?,? ?)?"
    rf"(?:(?P<seconds>{_AMOUNT}) ?s(?:ecs?|econds?)?)?)"
)
# What can be nothing but a duration. A lone `3d` or `5m` may be a code or a length.
_TELLING = (
    r"[0-9] ?(?:d|days?|h|hrs?|hours?|m|mins?|minutes?),? ?t?[0-9]+ ?[:hms]|^pt[0-9]|^-[0-9]+:"
)
_OVER_A_DAY = 25 * 3600


class Durations(Kind):
    def recognise(self, raw: RawColumn, spec: ColumnSchema, notes: list[Message]) -> Guess | None:
        guess = partial(Guess, "duration", "numeric", unit="")
        if raw.cells.dtype == pl.Duration:
            return guess("it holds durations")
        is_named = mentions(spec.name, DURATIONS)
        if raw.cells.dtype == pl.Time:
            return guess("its name says that it holds durations") if is_named else None
        cells = [cell.strip().lower() for cell in raw.survey.some_cells]
        is_told = any(re.search(_TELLING, cell) for cell in cells)
        if not ((is_told or any(":" in cell for cell in cells)) and mostly_match(raw, _DURATION)):
            return None
        colons = raw.sampled.text.str.count_matches(":", literal=True)
        unit = "" if (colons == 1).sum() <= (colons == 2).sum() else "m:ss"
        unit = "h:mm" if unit and mentions(spec.name, HOURS) else unit
        if is_named:
            return guess("its name says that it holds durations", unit=unit)
        return guess("it holds durations", unit=unit) if is_told or _outruns_a_day(raw) else None

    def parse(self, raw: RawColumn, spec: ColumnSchema) -> Parsed:
        if raw.cells.dtype == pl.Time:
            return Parsed(raw.cells.to_physical().to_numpy() / 1e9)
        if raw.cells.dtype == pl.Duration or raw.is_typed_number:
            return raw.numbers(spec)
        read = partial(_seconds, in_hours=spec.unit == "h:mm")
        return with_unreadable(raw, spec, by_distinct(raw.text, read))


def _outruns_a_day(raw: RawColumn) -> bool:
    """Whether some cells are too long for times of day, and not just as a few slips would be."""
    if Clue.HOURS_OVER_24.first_cells(raw.text).is_empty():
        return False
    seconds = by_distinct(raw.sampled.text, partial(_seconds, in_hours=True))
    seconds = seconds[~np.isnan(seconds)]
    over = np.count_nonzero(seconds >= _OVER_A_DAY)
    # Little happens between midnight and seven.
    return bool(
        over > max(1, WRONG_SHARE * len(seconds)) or 2 * (seconds < 7 * 3600).sum() > len(seconds)
    )


def _seconds(text: pl.Series, in_hours: bool) -> Floats:
    """`in_hours` says that 1:30 is an hour and a half, and not a minute and a half."""
    text = text.str.strip_chars().str.to_lowercase()
    parts = text.str.extract_groups(f"^{_DURATION}$").struct.unnest()
    short = pl.when(pl.col("first").is_null() & in_hours).then(60).otherwise(1)
    sizes = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1, "first": 3600}
    terms = [
        pl.col(name).str.replace(",", ".").cast(pl.Float64) * size
        for name, size in (sizes | {"second": 60 * short, "third": short}).items()
    ]
    total = pl.when(pl.coalesce(terms).is_not_null()).then(pl.sum_horizontal(terms))
    signed = pl.when(pl.col("minus").is_null()).then(total).otherwise(-total)
    return parts.select(signed).to_series().to_numpy()
