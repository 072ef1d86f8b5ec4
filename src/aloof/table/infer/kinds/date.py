"""Dates, typed, spelled or counted, which become days since 1970."""

from dataclasses import replace

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.messages import Message, Option
from aloof.runtime.arrays import Floats
from aloof.table.column import Parsed
from aloof.table.date_overflow import are_wild
from aloof.table.infer.codes import WRONG_SHARE, trimmed
from aloof.table.infer.kinds.base import Guess, Kind, list_cells, mostly_match, with_unreadable
from aloof.table.infer.kinds.date_text import (
    ANY_DATE,
    parse_dates,
    proven_order,
)
from aloof.table.infer.names import DATES, Sign, mentions, sign_of, words_of
from aloof.table.infer.overrides import Choice
from aloof.table.infer.raw import RawColumn
from aloof.table.schema import ColumnSchema
from aloof.table.spellings import ISO_DATE, TIME, is_moment, quote

_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SPREADSHEET_1970 = 25_569
# Dates stray if a gap parts them from the rest: this long, and this many times the middle 80%.
_SHORTEST_GAP_DAYS, _GAP_SPREADS = 250, 2
_FEWEST_DATES = 5


class Dates(Kind):
    def recognise(self, raw: RawColumn, spec: ColumnSchema, notes: list[Message]) -> Guess | None:
        if raw.cells.dtype in (pl.Date, pl.Datetime) or _spells_dates(raw):
            return Guess("date", "date", "it holds dates", unit="")
        is_number = raw.is_typed_number or raw.is_plain or raw.survey.share > 0.9
        if is_number and (unit := counted_in(spec.name, raw.sampled_numbers(spec))):
            return Guess("date", "date", "its numbers are dates", unit=unit)
        return None

    def learn(self, raw: RawColumn, spec: ColumnSchema, choice: Choice) -> ColumnSchema:
        return replace(spec, time_zone=getattr(raw.cells.dtype, "time_zone", None) or "")

    def adapt(
        self, raw: RawColumn, spec: ColumnSchema, choice: Choice, notes: list[Message]
    ) -> ColumnSchema:
        if choice.date_order:
            spec = replace(spec, date_order=choice.date_order)
        elif raw.cells.dtype == pl.String:
            spec = self._with_order(raw, spec, notes)
        if spec.role == "date":
            spec = replace(spec, usual_days=_usual_days(self.parse(raw.sampled, spec).values))
        return super().adapt(raw, spec, choice, notes)

    def _with_order(self, raw: RawColumn, spec: ColumnSchema, notes: list[Message]) -> ColumnSchema:
        order, doubtful = proven_order(raw)
        if spec.date_order and order not in ("", spec.date_order) and spec.used:
            notes.append(
                Message(
                    "date-order-changed",
                    "The dates in {column!r} are {order}, where the model's were not.",
                    column=spec.name,
                    order=order,
                )
            )
        if spec.date_order == "ymd" or not doubtful or spec.date_order:
            kept = spec.date_order == "ymd" or not order
            return spec if kept else replace(spec, date_order=order)
        either = {
            "cell": quote(doubtful),
            "column": spec.name,
            "day_first": Option("date_order", "dmy"),
            "month_first": Option("date_order", "mdy"),
        }
        if spec.used:
            raise AloofError(
                "ambiguous-date",
                "{cell} in column {column!r} may have the day or the month first. "
                "Say which with {day_first} or {month_first}.",
                **either,
            )
        specs = [replace(spec, date_order=order) for order in ("dmy", "mdy")]
        spec = min(specs, key=lambda spec: _unevenness(self.parse(raw.sampled, spec).values))
        if spec.role == "date":
            notes.append(
                Message(
                    "date-order-guessed",
                    "{cell} in column {column!r} was read with the {part} first, though the file "
                    "doesn't settle that. Say which with {day_first} or {month_first}.",
                    part="day" if spec.date_order == "dmy" else "month",
                    **either,
                )
            )
        return spec

    def parse(self, raw: RawColumn, spec: ColumnSchema) -> Parsed:
        return raw.remember(("dates", spec.date_order), lambda: _parse(raw, spec))

    def remark(self, raw: RawColumn, spec: ColumnSchema, values: Floats) -> list[Message]:
        first, last = spec.usual_days
        if not len(rows := np.flatnonzero((values < first) | (values > last))):
            return []
        return [
            Message(
                "stray-dates",
                "Check the dates in {column!r} that are far from the rest: {cells}.",
                column=spec.name,
                cells=list_cells(raw, rows),
            )
        ]


def _spells_dates(raw: RawColumn) -> bool:
    if raw.plain is None or raw.is_plain:
        return False
    cells = raw.survey.some_cells
    if 2 * sum(map(is_moment, cells)) <= min(len(cells), 5):
        return False
    if raw.sampled.text.str.contains(f"^{ISO_DATE}$").all(ignore_nulls=False):
        return True  # The usual spelling, which is much quicker to confirm.
    # 18.00.00 is a time, but 18.03.04 is a date.
    return mostly_match(raw, ANY_DATE) and not (
        mostly_match(raw, TIME) and raw.sampled.text.str.contains(r"^[0-9.]*\b00\.").any()
    )


def counted_in(name: str, ordered: Floats) -> str:
    """The unit in which a sample of numbers counts time, if it does."""
    core = trimmed(ordered)
    if not len(core) or core[0] < 20_000 or sign_of(name) in (Sign.ID, Sign.CODE, Sign.NUMBERED):
        return ""
    words = words_of(name)
    is_dated = mentions(name, DATES) and words[-2:] != ("to", "date") and words[-1] != "data"
    if core[0] > 19e6 and core[-1] < 21e6:
        wrong = np.count_nonzero(np.isnan(_days_of_digits(core)))
        is_proven = len(np.unique(core)) > 2 and sign_of(name) is not Sign.MEASURE
        is_proven |= is_dated or words[-1] in ("day", "time")
        return "YYYYMMDD" if is_proven and wrong <= max(WRONG_SHARE * len(core), is_dated) else ""
    is_day = words in (("day",), ("tag",), ("jour",), ("dia",)) and core[0] > 30_000
    if (is_dated or is_day) and "epoch" not in words and core[-1] <= 60_000:
        return "days"
    is_timed = is_dated or words in (("time",), ("ts",)) or words[-1] == "at"
    for unit, ticks in _TICKS_A_SECOND.items():
        if 9e8 * ticks <= core[0] and core[-1] <= 4e9 * ticks:
            # Whole minutes that are no round numbers.
            is_proven = len(core) >= 20 and (core % (60 * ticks) == 0).all()
            return unit if is_timed or (is_proven and (core % (1000 * ticks)).any()) else ""
    return ""


def _parse(raw: RawColumn, spec: ColumnSchema) -> Parsed:
    cells = raw.cells
    if cells.dtype == pl.Date:
        return Parsed(cells.to_physical().cast(pl.Float64).to_numpy())
    if cells.dtype == pl.Datetime:
        if getattr(cells.dtype, "time_zone", None):
            zoned = cells.dt.convert_time_zone(spec.time_zone) if spec.time_zone else cells
            wild = are_wild(zoned)  # No zone reaches them, so they stay in UTC.
            local = _days(zoned.set(wild, None).dt.replace_time_zone(None))
            return Parsed(np.where(wild.to_numpy(), _days(cells), local))
        return Parsed(_days(cells))
    if not spec.unit:
        return with_unreadable(raw, spec, parse_dates(raw.text, spec))
    numbers, bad, _ = raw.numbers(replace(spec, unit=""))
    if spec.unit == "YYYYMMDD":
        days = _days_of_digits(numbers)
    elif spec.unit == "days":
        days = numbers - _SPREADSHEET_1970
    else:
        days = numbers / (86_400 * _TICKS_A_SECOND[spec.unit])
    if len(bad):  # A later file may spell its dates out.
        days[bad] = parse_dates(raw.text.gather(bad), spec)
    return with_unreadable(raw, spec, days)


def _days(moments: pl.Series) -> Floats:
    ticks = _TICKS_A_SECOND[getattr(moments.dtype, "time_unit", "us")]
    return moments.to_physical().to_numpy() / (86_400 * ticks)


def _days_of_digits(numbers: Floats) -> Floats:
    """20240301 as days since 1970, or NaN if there is no such date."""
    digits = np.where((numbers > 1e7) & (numbers < 1e8), numbers, 0).astype(np.int64)
    year, month, day = digits // 10_000, digits // 100 % 100, digits % 100
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    first, following = (m.astype("datetime64[D]").astype(np.int64) for m in (months, months + 1))
    exists = (digits == numbers) & (month >= 1) & (month <= 12) & (day >= 1)
    return np.where(exists & (day <= following - first), first + day - 1, np.nan)


def _unevenness(days: Floats) -> float:
    """Read in the wrong order, daily or monthly dates fall into bursts with long gaps between."""
    gaps = np.diff(np.unique(np.floor(days[~np.isnan(days)])))
    return float(gaps.max() / np.median(gaps)) if len(gaps) else 0.0


def _usual_days(days: Floats) -> tuple[float, float]:
    """The span outside which a date strays. At most a tenth of them do, at either end."""
    ordered = np.sort(days[np.isfinite(days)])
    if len(ordered) < _FEWEST_DATES:
        return -np.inf, np.inf
    edge = max(len(ordered) // 10, 1)
    widest = max(_GAP_SPREADS * (ordered[-1 - edge] - ordered[edge]), _SHORTEST_GAP_DAYS)
    gaps = np.flatnonzero(np.diff(ordered) > widest)
    first = ordered[gaps[gaps < edge].max(initial=-1) + 1]
    last = ordered[gaps[gaps >= edge].min(initial=len(ordered) - 1)]
    return float(first - widest), float(last + widest)
