"""Columns of categories: one code for all the spellings of a level, whatever the row order."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from aloof.runtime.arrays import Floats
from aloof.table.infer.date_overflow import tamed
from aloof.table.schema import ColumnSchema
from aloof.table.spellings import DASHES, MISSING, fold, tidy


def column_text(column: pl.Series) -> pl.Series:
    """Any column as text, with whole floats spelled as integers."""
    if column.dtype == pl.String:
        return column
    column = tamed(column)
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        texts = [None if value is None else str(value) for value in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    return column.cast(pl.String)


def missing_spellings(spec: ColumnSchema) -> frozenset[str]:
    """What means missing in a column of text. A known level never does."""
    return (MISSING - {*spec.keep_values, *spec.levels}).union(spec.na_values)


@dataclass(frozen=True)
class Categories:
    """The categories that a column of text holds."""

    keys: dict[str, str]  # Each spelling's folded form. Spellings of missing are left out.
    names: dict[str, str]  # Each folded form's commonest spelling, in sorted order.
    counts: Counter[str]  # The rows with each folded form.

    @property
    def levels(self) -> tuple[str, ...]:
        """The categories' names."""
        return tuple(self.names.values())

    def merged(self) -> list[str]:
        """Spellings that were taken for another, spaces and Unicode forms aside."""
        return sorted({tidy(s) for s, key in self.keys.items() if tidy(s) != tidy(self.names[key])})


def find_categories(text: pl.Series, spec: ColumnSchema) -> Categories:
    """Group a column's distinct spellings."""
    counted = text.alias("text").drop_nulls().value_counts().rows()
    missing = missing_spellings(spec)
    if not spec.levels and any(spelling.strip() == "+" for spelling, _ in counted):
        missing -= DASHES - set(spec.na_values)  # Beside a plus, a dash is a minus.
    also_missing = {fold(value, spec.match_case) for value in spec.na_values}
    keys: dict[str, str] = {}
    names: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for spelling, count in sorted(counted, key=lambda pair: (-pair[1], pair[0])):
        key = fold(spelling, spec.match_case)
        if tidy(spelling) not in missing and key not in also_missing:
            keys[spelling] = key
            names.setdefault(key, key if key.lstrip("-").isdigit() else " ".join(spelling.split()))
            counts[key] += count
    return Categories(keys, {key: names[key] for key in sorted(names, key=_natural)}, counts)


def _natural(key: str) -> tuple[float, str]:
    """Sorts numbers by value, before all other text."""
    try:
        return (np.inf if np.isnan(float(key)) else float(key)), key
    except ValueError:
        return np.inf, key


def encode(
    text: pl.Series, found: Categories, spec: ColumnSchema
) -> tuple[Floats, tuple[str, ...]]:
    """Each row's code, and the categories that aren't in `spec.levels`, whose codes follow."""
    codes = {fold(level, spec.match_case): code for code, level in enumerate(spec.levels)}
    unseen = [key for key in found.names if key not in codes]
    codes |= {key: code for code, key in enumerate(unseen, start=len(spec.levels))}
    by_spelling = np.array([*(codes[key] for key in found.keys.values()), np.nan])
    places = text.cast(pl.Enum(list(found.keys)), strict=False).to_physical().to_numpy()
    if places.dtype.kind == "f":  # There are gaps, which come as NaN.
        places = np.fmin(places, len(found.keys)).astype(np.intp)
    return by_spelling[places], tuple(found.names[key] for key in unseen)
