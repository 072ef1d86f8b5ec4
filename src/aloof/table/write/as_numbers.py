"""Text that can become numbers, because spelling the numbers gives the same text again.

The decimal mark, and whether a whole number ends in .0, belong to a column and not to its cells.
"""

import re
from typing import Any, NamedTuple

import polars as pl

from aloof.table.schema import ColumnSchema

_MOST_DECIMALS = 18


class Spelling(NamedTuple):
    """One way to spell every number of a column."""

    decimals: int | None  # None for as many as it takes
    ends_whole: str = ""  # with None: what follows a whole number
    is_grouped: bool = False  # whether thousands are marked

    @property
    def dtype(self) -> Any:
        if self.decimals is None:
            return pl.Float64
        return pl.Decimal(38, self.decimals) if self.decimals else pl.Int64

    @property
    def number_format(self) -> str:
        """What makes a spreadsheet show it."""
        if self.decimals is None:
            return "General"
        return ("#,##0" if self.is_grouped else "0") + f".{'0' * self.decimals}".rstrip(".")


_WHOLE, _SHORTEST = Spelling(0), [Spelling(None, ".0"), Spelling(None)]


def spellings_to_try(cells: pl.Series, column: ColumnSchema) -> list[Spelling]:
    """Those that the column's role and its first number allow, the plainest first."""
    if cells.dtype != pl.String:
        return []
    if column.kind != "number":
        return [_WHOLE]
    mark = re.escape(column.decimal or ".")
    fractions = cells.drop_nulls().head(100).str.extract(rf"[0-9]{mark}([0-9]+)$").drop_nulls()
    decimals = len(fractions[0]) if len(fractions) else 0
    is_fixed = 0 < decimals <= _MOST_DECIMALS and column.role == "numeric"
    return [_WHOLE, *_SHORTEST, *[Spelling(decimals)] * is_fixed]


def exact_numbers(cells: pl.Series, spelling: Spelling, decimal: str) -> pl.Series:
    """The cells that are so spelled as numbers, and null for all others."""
    if decimal == ",":
        cells = cells.str.replace_many([",", "."], [".", ","])
    if spelling.is_grouped:
        is_marked = cells.str.contains(r"^-?[0-9]{1,3}(,[0-9]{3})*(\.[0-9]+)?$")
        cells = _only(cells, is_marked).str.replace_all(",", "", literal=True)
    numbers = cells.cast(spelling.dtype, strict=False)
    again = numbers.cast(pl.String)
    if spelling.decimals is None:
        again = again if spelling.ends_whole else again.str.strip_suffix(".0")
        # Python and R write 1e-05 where Polars writes 0.00001.
        rows = (again != cells).arg_true()
        if len(rows := rows.filter(cells.gather(rows).str.contains("e", literal=True))):
            again.scatter(rows, list(map(repr, numbers.gather(rows))))
    return _only(numbers, again == cells)


def _only(column: pl.Series, is_kept: pl.Series) -> pl.Series:
    return column.zip_with(is_kept.fill_null(False), column.clear(len(column)))


def whole_column(cells: pl.Series, spelling: Spelling, decimal: str) -> pl.Series | None:
    """The numbers, if every cell is so spelled."""
    for part in (cells.head(100), cells):  # The first cells rule out most spellings.
        if (numbers := exact_numbers(part, spelling, decimal)).null_count() > part.null_count():
            return None
    return numbers


def as_numbers(cells: pl.Series, column: ColumnSchema) -> pl.Series:
    """Numbers if that loses nothing, and otherwise the cells as they are."""
    tried = (whole_column(cells, s, column.decimal) for s in spellings_to_try(cells, column))
    return next((numbers for numbers in tried if numbers is not None), cells)


def sheet_numbers(cells: pl.Series, column: ColumnSchema) -> tuple[pl.Series, str] | None:
    """A sheet can mix types, and shows numbers in a format: those of the commonest spelling."""
    spellings = spellings_to_try(cells, column)
    # A fixed number of decimals comes first, as its format shows 2.0 as typed.
    spellings.sort(key=lambda spelling: spelling.decimals is None)
    if column.role == "numeric":
        spellings += [s._replace(is_grouped=True) for s in spellings if s.decimals is not None]
    sample = cells.gather_every(len(cells) // 2000 + 1)
    misses = {s: exact_numbers(sample, s, column.decimal).null_count() for s in spellings}
    best = min(misses, key=misses.__getitem__, default=None)
    if best is None or (column.kind != "number" and misses[best] > sample.null_count()):
        return None
    return exact_numbers(cells, best, column.decimal), best.number_format
