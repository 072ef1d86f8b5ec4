"""One column of a table that has been read: its values, and how to write one of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from aloof.errors import AloofError
from aloof.messages import Option, Row
from aloof.runtime.arrays import Floats, Integers
from aloof.table.schema import ColumnSchema
from aloof.table.spellings import is_sign

NO_ROWS = np.empty(0, dtype=np.int64)
# Hashes of text lie between this and its double, where floats hold every whole number.
FIRST_HASH = 2**52
_SPEC_FIELDS = [entry.name for entry in fields(ColumnSchema)]


class Parsed(NamedTuple):
    """A column's cells as numbers."""

    values: Floats
    unreadable: Integers = NO_ROWS
    text_of: Callable[[float], str | None] | None = None  # Finds the cell that has a hash.


@dataclass(frozen=True, eq=False)
class Column(ColumnSchema):
    """A column's role and values."""

    # Called on first use, so that a column which nobody looks at costs nothing.
    load: Callable[[], Parsed] = field(kw_only=True, repr=False)
    # What `show` gives for infinity, when that stands for one cell that could not be read.
    unreadable_text: str | None = field(default=None, kw_only=True, repr=False)

    @classmethod
    def empty(cls, spec: ColumnSchema, rows: int = 0) -> "Column":
        """A column without any value."""
        return cls(**vars(spec), load=partial(Parsed, np.full(rows, np.nan)))

    @cached_property
    def _parsed(self) -> Parsed:
        return self.load()

    @property
    def values(self) -> Floats:
        """One float for each row, whatever the role. NaN is an empty or unreadable cell.

        Dates are days since 1970 as the clock showed them, times are hours since midnight, and
        durations are seconds. Text is its place in `levels` or, if it has none, a hash that is
        the same in every batch and on every machine.
        """
        return self._parsed.values

    @property
    def unreadable(self) -> Integers:
        """The rows, in order, whose cells cannot be what the column holds: 2O00, 30 February."""
        return self._parsed.unreadable

    @property
    def is_number(self) -> bool:
        """Whether `values` are the file's own numbers, as in a numeric or a 0/1 column."""
        return self.kind in ("number", "duration") and self.role in ("numeric", "binary")

    def take(self, rows: Integers) -> "Column":
        """The column with only these rows."""
        return replace(self, load=partial(self._parsed_at, rows))

    def outline(self) -> "Column":
        """The column without any rows."""
        return Column.empty(self.spec)

    @property
    def spec(self) -> ColumnSchema:
        """What was decided about the column."""
        return ColumnSchema(**{name: getattr(self, name) for name in _SPEC_FIELDS})

    def _parsed_at(self, rows: Integers) -> Parsed:
        values, unreadable, text_of = self._parsed
        kept = np.flatnonzero(np.isin(rows, unreadable)) if len(unreadable) else NO_ROWS
        return Parsed(values[rows], kept, text_of)

    def show(self, value: float) -> str:
        """One of `values`, or a typical value such as a median, as the file would write it."""
        if math.isnan(value):
            return "missing"
        if math.isinf(value) and self.unreadable_text is not None:
            return self.unreadable_text
        if self.kind != "number" or self.role == "id" or math.isinf(value):
            return self.show_plain(value)
        number = self._number(float(value), self.thousands)
        if self.unit in ("", "%"):
            return number + self.unit
        if is_sign(self.unit) and not (self.unit.isalpha() or self.unit_last):
            return "-" * number.startswith("-") + self.unit + number.removeprefix("-")
        return f"{number} {self.unit}"

    def show_plain(self, value: float) -> str:
        """The value as it could be pasted into a cell: without a unit or thousands marks."""
        if not math.isfinite(value := float(value)):
            return "" if math.isnan(value) else str(value)
        if self.kind == "text" or (self.role == "id" and value >= FIRST_HASH):
            return self._text(value)
        if self.kind == "duration" and abs(value) < 1e15:
            return _duration(value, self.unit)
        if self.kind in ("date", "time") and abs(value) < 1e7:
            seconds = round(value * (86_400 if self.kind == "date" else 3_600))
            day, _, time = str(np.datetime64(seconds, "s")).partition("T")
            return time if self.kind == "time" else f"{day} {time}".removesuffix(" 00:00:00")
        return self._number(value, "")

    def show_all(self, values: Floats) -> list[str]:
        """`show` for each value."""
        return list(map(self.show, values.tolist()))

    def _text(self, value: float) -> str:
        if 0 <= round(value) < len(self.levels):
            return self.levels[round(value)]
        text_of = self._parsed.text_of
        return (text_of and text_of(value)) or "another value"

    def _number(self, value: float, thousands: str) -> str:
        decimals = self._decimals_for(value)
        if decimals is None:
            number = f"{value + 0.0:.6g}"
        else:
            number = f"{value:z{',' if thousands else ''}.{decimals}f}"
        if thousands in ("", ",") and self.decimal != ",":
            return number
        return number.translate({ord(","): thousands, ord("."): self.decimal or "."})

    def _decimals_for(self, value: float) -> int | None:
        """The usual number, or up to three more if they spell the value exactly, as in 19.999."""
        size = abs(value)
        if size >= 1e15 or (self.decimals is None and size < 1e4):
            return None
        if self.decimals is None:  # 1700000003 must not become 1.7e+09.
            return len(f"{value:.2f}".rstrip("0").partition(".")[2])
        for decimals in range(self.decimals, self.decimals + 4):
            if abs(round(value, decimals) - value) <= 1e-12 * size:
                return decimals
        return self.decimals if round(value, self.decimals) else None


def _duration(seconds: float, unit: str) -> str:
    """As 130:21:00, or as 4:05.2 in a column that has two parts."""
    count = abs(seconds) / 60 if unit == "h:mm" else abs(seconds)
    # A typical value, such as a mean, has no use for its fraction.
    exact = abs(round(count, 3) - count) < 1e-9 or (count < 10 and unit != "h:mm")
    larger, thousandths = divmod(round(count * 1000) if exact else round(count) * 1000, 60_000)
    start = str(larger) if unit else f"{larger // 60}:{larger % 60:02}"
    return "-" * (seconds < 0) + f"{start}:{thousandths / 1000:06.3f}".rstrip("0").removesuffix(".")


def require_finite(name: str, values: Floats) -> None:
    """Refuse infinity, from which no distance can be taken."""
    if (infinite := np.isinf(values)).any():
        row = int(infinite.argmax())
        raise AloofError(
            "infinite",
            "Row {row} of column {column!r} is infinite. Correct it, leave the column out with "
            "`ignore`, or treat it as missing with {option}.",
            row=Row(row),
            column=name,
            option=Option("na_values", str(values[row])),
        )
