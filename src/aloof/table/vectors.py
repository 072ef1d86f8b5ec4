"""Columns whose cells are lists of numbers: typed lists, or text such as `[0.1, -0.2, 0.7]`."""

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.messages import Row
from aloof.runtime.arrays import Floats

_LOOKED_AT = 200
_LONG = 8  # Lists of this length are no tags or sizes, even if a few have another.
# NumPy prints no commas. Two numbers in brackets are more often an interval.
_THREE_NUMBERS = r"^\s*\[\s*(?:[-+]?[\d.]+(?:[eE][-+]?\d+)?[\s,]+){2}[-+]?[\d.]"


def vector_length(cells: pl.Series) -> int:
    """How many numbers these cells each hold, or 0 if they are not vectors."""
    if not (cells.dtype == pl.String or _is_typed(cells)):
        return 0
    cells = cells.drop_nulls().head(_LOOKED_AT)
    if cells.dtype == pl.String and 2 * cells.str.contains(_THREE_NUMBERS).sum() <= len(cells):
        return 0
    lists = _as_lists(cells)
    counts = np.bincount(lists.list.len().to_numpy(), minlength=2)
    counts[0] = 0  # An empty list is an empty cell.
    length = int(counts.argmax())
    has_fractions = bool((lists.explode() % 1 > 0).any())
    needed = 0.5 if length >= _LONG or has_fractions else 1
    return length if length > 1 and counts[length] >= needed * counts.sum() else 0


def read_vectors(name: str, cells: pl.Series, length: int) -> Floats:
    """A row of the matrix for each cell. An empty one is all NaN."""
    rows = np.full((len(cells), length), np.nan)
    if cells.null_count() == len(cells):
        return rows
    lists = _as_lists(cells if _is_typed(cells) else cells.cast(pl.String))
    lengths = lists.list.len().fill_null(0).to_numpy()
    if (is_other := (lengths != length) & (lengths > 0)).any():
        row = int(is_other.argmax())
        raise AloofError(
            "unequal-vectors",
            "The vectors in {column!r} have {length:,} numbers, but that in row {row} has "
            "{other:,}. Embed every row with one model, or empty that cell.",
            column=name,
            length=length,
            row=Row(row),
            other=int(lengths[row]),
        )
    if (is_filled := lengths > 0).any():
        rows[is_filled] = lists.filter(is_filled).explode().to_numpy().reshape(-1, length)
    return rows


def _is_typed(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.List | pl.Array) and cells.dtype.inner.is_numeric()


def _as_lists(cells: pl.Series) -> pl.Series:
    """What is no number becomes null, and text without brackets an empty cell."""
    if cells.dtype == pl.String:
        cells = cells.str.extract(r"(?s)^\s*\[(.*)").str.extract_all(r"[^\s,\]]+")
    return cells.cast(pl.List(pl.Float64), strict=False)
