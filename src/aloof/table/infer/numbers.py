"""Columns of numbers as people type them: choose the conventions, then parse with them."""

import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from aloof.runtime.arrays import Floats, Integers
from aloof.table.categories import DistinctCells
from aloof.table.infer.clues import Clue, first_different_rows
from aloof.table.schema import ColumnSchema
from aloof.table.spellings import (
    GROUP_SPACES,
    MISSING,
    TRUTHS,
    fold,
    grouped_digits,
    is_gap,
    is_sign,
    read_number,
)

BOUND = r"^\s*(?:[<>]=?|[≤≥≦≧])|\b\+\s*$"  # As in <0.05 and 10+, which count as 0.05 and 10.
_SAMPLE_SIZE = 100
_GROUP_MARK = re.compile(f"[0-9]([.,{GROUP_SPACES}])(?=[0-9]{{3}}(?![0-9]))")
_POWERS_OF_TEN = 10.0 ** np.arange(7)


def _spread(text: pl.Series, also_missing: tuple[str, ...] = ()) -> list[str]:
    """Cells from all over a column, without its gaps."""
    missing = set(map(fold, also_missing))
    step = len(text) // _SAMPLE_SIZE + 1
    picked = text.to_list()[::step] if step < 20 else text.gather_every(step).to_list()
    gaps = {c for c in set(picked) if c is None or is_gap(c) or (missing and fold(c) in missing)}
    return [cell for cell in picked if cell not in gaps]


@dataclass(frozen=True)
class Survey:
    """What a sample of a text column says about its numbers."""

    cells: tuple[str, ...] = ()  # The ones that were looked at. None is a gap.
    share: float = 0.0  # The share of them that are numbers, and no mere bounds.
    unit: str = ""
    decimal: str = ""  # The mark that its own cells prove, if they prove one.
    ambiguous: str = ""  # A cell such as 1,234, if there is one.
    ambiguous_count: int = 0
    has_bare: bool = False  # Whether some numbers have no mark at all.
    marks: str = ""  # Those that stand before three digits, the commonest first.
    unit_last: bool = False

    @property
    def some_cells(self) -> tuple[str, ...]:
        """About ten of the cells."""
        return self.cells[:: len(self.cells) // 10 + 1]

    def thousands(self, decimal: str) -> str:
        """The mark between thousands, if there is one."""
        return next((mark for mark in self.marks if mark != (decimal or ".")), "")


def survey(sampled: pl.Series, text: pl.Series, also_missing: tuple[str, ...] = ()) -> Survey:
    """Look at some sampled cells, and for what those lack, at the first such in all the `text`."""
    is_part = len(sampled) >= _SAMPLE_SIZE
    cells = _spread(sampled, also_missing)
    if len(cells) < _SAMPLE_SIZE // 5 and is_part:  # The column is mostly gaps.
        cells = _spread(text.gather(first_different_rows(text, _SAMPLE_SIZE - 1)), also_missing)
    numbers = [(cell, number) for cell in cells if (number := read_number(cell))]
    if not numbers:
        return Survey(tuple(cells))
    share = len(numbers) / len(cells)
    units = Counter(number.unit for _, number in numbers if number.unit)
    unit, count = units.most_common(1)[0] if units else ("", 0)
    is_currency = is_sign(unit) and unit != "%"
    unit = unit if (10 if is_currency else 2) * count > len(numbers) else ""
    marked = [pair for pair in numbers if re.search("[.,]", pair[0])]
    has_bare = len(marked) < len(numbers)
    if len(marked) < 5 and is_part:
        with_marks = Clue.DECIMAL_MARK.first_cells(text)
        marked = [(cell, number) for cell in with_marks if (number := read_number(cell))]
    ambiguous = [cell for cell, number in marked if number.is_ambiguous]
    votes = Counter(next(iter(n.by_decimal)) for _, n in marked if len(n.by_decimal) == 1)
    decimal, count = votes.most_common(1)[0] if votes else ("", 0)
    if ambiguous and decimal not in ambiguous[0] and 10 * count < len(ambiguous):
        decimal = ""  # One stray 1,5 must not turn a column of 12.345 into thousands.
    if decimal == "," and not ambiguous and 20 * count < len(numbers):
        decimal = ""  # Nor may it speak for the other columns.
    marks = Counter(mark for cell, _ in numbers for mark in _GROUP_MARK.findall(cell))
    return Survey(
        cells=tuple(cells),
        share=share,
        unit=unit,
        decimal=decimal,
        ambiguous=ambiguous[0] if ambiguous else "",
        ambiguous_count=len(ambiguous),
        has_bare=has_bare,
        marks="".join(mark for mark, _ in marks.most_common()),
        unit_last=bool(unit) and 2 * sum(c.endswith(unit) for c, _ in numbers) > len(numbers),
    )


def parse_numbers(
    text: pl.Series, spec: ColumnSchema, plain: pl.Series | None = None
) -> tuple[Floats, Integers, list[str]]:
    """The values, the rows of the bad cells, and the unusual spellings of the good ones.

    `plain` is the text cast to floats, if the caller has it. Each step sees only the cells that the
    quicker steps before it couldn't read, and a cell's value never depends on another cell.
    """
    if spec.decimal == ",":
        # A cell such as 1.234 is left to the slower steps.
        without_point = pl.when(~pl.first().str.contains(".", literal=True)).then(pl.first())
        as_float = without_point.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        plain = text.to_frame().select(as_float).to_series()
    elif plain is None:
        plain = text.cast(pl.Float64, strict=False)
    values = plain.to_numpy()
    if plain.null_count() == text.null_count():
        return values, np.empty(0, dtype=np.int64), []

    values = values.copy()
    rows = (plain.is_null() & ~text.is_in(list(MISSING))).arg_true().to_numpy().astype(np.int64)
    if len(rows) > 1000:
        values[rows] = _parse_usual(text.gather(rows), spec)
        rows = rows[np.isnan(values[rows])]
    if not len(rows):
        return values, rows, []
    odd, missing = DistinctCells.of(text.gather(rows)), set(map(fold, spec.na_values))
    parsed = {cell: _parse_odd(cell, spec, missing) for cell in odd.spellings}
    values[rows] = odd.spread([np.nan if value is None else value for value in parsed.values()])
    bad = rows[odd.spread([value is None for value in parsed.values()]) == 1]
    return values, bad, [cell for cell, value in parsed.items() if value is not None]


def _parse_usual(text: pl.Series, spec: ColumnSchema) -> Floats:
    """Read the cells that have the column's unit and thousands marks, and nothing stranger."""
    decimal = spec.decimal or "."
    unit = pl.escape_regex(spec.unit)
    digits = grouped_digits(decimal)
    amount = rf"(?:{digits}\s?(?:{unit})?|{unit}\s?{digits})"
    usual = text.str.contains(rf"^ *(?:-?{amount}|{unit} ?-{digits}|\({amount}\)) *$")
    noise = [*filter(None, [spec.unit]), *GROUP_SPACES, "," if decimal == "." else ".", ")"]
    changes = dict.fromkeys(noise, "") | {decimal: ".", "(": "-"}
    bare = text.str.replace_many(changes, leftmost=True)
    return np.where(usual.to_numpy(), bare.cast(pl.Float64, strict=False).to_numpy(), np.nan)


def _parse_odd(cell: str, spec: ColumnSchema, missing: set[str]) -> float | None:
    """One cell's value: NaN for a gap, and None if it is no number in the column's unit."""
    if is_gap(cell) or (missing and fold(cell) in missing):
        return np.nan
    if spec.role == "binary" and spec.lenient and fold(cell) in TRUTHS:
        return float(TRUTHS[fold(cell)])
    number = read_number(re.sub(BOUND, "", cell) if spec.lenient else cell)
    if number and (number.unit in ("", spec.unit) or (not spec.unit and is_sign(number.unit))):
        return number.value(spec.decimal or ".")
    return None


def without_sentinels(values: Floats, na_values: tuple[str, ...]) -> Floats:
    """The values, with NaN for those that the user says mean missing."""
    sentinels = [number.value(".") for text in na_values if (number := read_number(text))]
    if not sentinels:
        return values
    with np.errstate(over="ignore"):
        rounded = np.array(sentinels, dtype=np.float32)  # As a float32 column holds -999.9.
    found = np.isin(values, sentinels + rounded[np.isfinite(rounded)].tolist())
    return np.where(found, np.nan, values)


def usual_decimals(values: Floats) -> int | None:
    """The fewest decimals that spell nineteen in twenty of the numbers, if six are enough."""
    some = values[:: len(values) // 200 + 1]
    scaled = some[(some != 0) & (np.abs(some) < 1e15), None] * _POWERS_OF_TEN
    spelled = (np.abs(scaled - scaled.round()) <= 1e-12 * np.abs(scaled)).sum(axis=0)
    enough = np.flatnonzero(20 * spelled >= 19 * len(scaled))
    return int(enough[0]) if len(enough) and len(scaled) else None


def usual_size(values: Floats) -> float:
    """Roughly the median magnitude, zeros aside; or 0 if there is none."""
    sizes = np.abs(values)
    sizes = np.sort(sizes[(sizes > 0) & (sizes < 1e300)])
    if not len(sizes):
        return 0.0
    middles = sizes[(len(sizes) - 1) // 2], sizes[len(sizes) // 2]
    return float(10 ** (round(2 * sum(map(math.log10, middles))) / 4))
