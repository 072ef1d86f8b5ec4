"""Columns of categories: one code for all the spellings of a level, whatever the row order."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.runtime.arrays import Floats, Integers
from aloof.table.date_overflow import tamed
from aloof.table.forks import require_working_polars
from aloof.table.schema import ColumnSchema
from aloof.table.spellings import DASHES, MISSING, TRUTHS, fold, listing, tidy

_FEW_CELLS = 1000  # Python is done with so many before Polars has started.
_YES = {"yes", "y", "true", "t", "1", "+", "positive", "pos", "p", "present", "on", "x"}
_YES |= {"ja", "oui"}
_NO = {"no", "n", "false", "f", "0", "-", "negative", "neg", "absent", "off", "none", "nein", "non"}


def column_text(column: pl.Series) -> pl.Series:
    """Any column as text, with whole floats spelled as integers."""
    require_working_polars()
    if column.dtype == pl.String:
        return column
    column = tamed(column)
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        texts = [None if value is None else str(value) for value in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    return column.cast(pl.String)


def unwrapped(text: pl.Series) -> pl.Series:
    """The text with ="007" as 007. Exports write that to keep a spreadsheet off their cells."""
    if not text.str.starts_with('="').any():
        return text
    return text.str.replace('^="(.*)"$', "$1")


def missing_spellings(spec: ColumnSchema) -> frozenset[str]:
    """What means missing in a column of text. A known level never does."""
    return (MISSING - {*spec.keep_values, *spec.levels}).union(spec.na_values)


class DistinctCells(NamedTuple):
    """A column's different cells, and which of them each row has."""

    spellings: list[str]
    places: Integers  # One past the last for an empty cell.

    @classmethod
    def of(cls, text: pl.Series) -> "DistinctCells":
        if len(text) <= _FEW_CELLS:
            cells = text.to_list()
            found = [cell for cell in dict.fromkeys(cells) if cell is not None]
            places = {cell: place for place, cell in enumerate([*found, None])}
            return cls(found, np.fromiter(map(places.__getitem__, cells), np.intp, len(cells)))
        spellings = text.drop_nulls().unique()
        return cls(spellings.to_list(), places_among(text, spellings))

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.places, minlength=len(self.spellings) + 1)[:-1]
        return dict(zip(self.spellings, counts.tolist(), strict=True))

    def spread(self, values: Any) -> Floats:
        """From a value for each spelling, one for each row."""
        spread: Floats = np.append(np.asarray(values, np.float64), np.nan)[self.places]
        return spread


def places_among(text: pl.Series, distinct: pl.Series) -> Integers:
    """Each cell's place among the `distinct` ones, and one past the last for null."""
    places = text.cast(pl.Enum(distinct)).to_physical().to_numpy()
    # With gaps they come as floats, and NaN.
    return (np.fmin(places, len(distinct)) if text.null_count() else places).astype(np.intp)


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

    def unseen(self, spec: ColumnSchema) -> tuple[str, ...]:
        """The categories that aren't in `spec.levels`."""
        if self.levels == spec.levels:
            return ()
        known = {fold(level, spec.match_case) for level in spec.levels}
        return tuple(name for key, name in self.names.items() if key not in known)

    def merged(self, spec: ColumnSchema) -> list[str]:
        """Spellings that were taken for another, spaces and Unicode forms aside."""
        if set(spec.levels).issuperset(self.keys) or (len(self.keys) <= 2 and _flag_levels(spec)):
            return []
        names = self.names | {fold(level, spec.match_case): level for level in spec.levels}
        return sorted(
            {
                tidy(s)
                for s, key in self.keys.items()
                if tidy(s) != tidy(names[key]) and fold(s, spec.match_case) == key
            }
        )


def find_categories(spellings: Mapping[str, int], spec: ColumnSchema) -> Categories:
    """Group a column's distinct spellings, which come with their counts."""
    counted = spellings.items()
    missing = missing_spellings(spec)
    if not spec.levels and any(spelling.strip() == "+" for spelling, _ in counted):
        missing -= DASHES - set(spec.na_values)  # Beside a plus, a dash is a minus.
    also_missing = {fold(value, spec.match_case) for value in spec.na_values}
    flags = _flag_levels(spec)
    keys: dict[str, str] = {}
    names: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for spelling, count in sorted(counted, key=lambda pair: (-pair[1], pair[0])):
        key = fold(spelling, spec.match_case)
        key = flags.get(TRUTHS.get(key.lower()), key)
        if key not in also_missing and tidy(spelling) not in missing:
            keys[spelling] = key
            names.setdefault(key, key if key.lstrip("-").isdigit() else " ".join(spelling.split()))
            counts[key] += count
    return Categories(keys, {key: names[key] for key in sorted(names, key=natural_order)}, counts)


def _flag_levels(spec: ColumnSchema) -> dict[bool | None, str]:
    """If the levels are a yes and a no, each one's key: the next export may write t for true."""
    if spec.role != "binary" or not spec.lenient:
        return {}
    keys = [fold(level, spec.match_case) for level in spec.levels[:2]]
    flags = {TRUTHS.get(key.lower()): key for key in keys}
    return flags if flags.keys() == {True, False} else {}


def natural_order(key: str) -> tuple[float, str]:
    """Sorts numbers by value, before all other text."""
    try:
        return (np.inf if np.isnan(float(key)) else float(key)), key
    except ValueError:
        return np.inf, key


def encode(
    distinct: DistinctCells, found: Categories, spec: ColumnSchema
) -> tuple[Floats, tuple[str, ...]]:
    """Each row's code, and the categories that aren't in `spec.levels`, whose codes follow."""
    codes = {fold(level, spec.match_case): code for code, level in enumerate(spec.levels)}
    unseen = [key for key in found.names if key not in codes]
    codes |= {key: code for code, key in enumerate(unseen, start=len(spec.levels))}
    by_spelling = {spelling: codes[key] for spelling, key in found.keys.items()}
    values = distinct.spread([by_spelling.get(text, np.nan) for text in distinct.spellings])
    return values, tuple(found.names[key] for key in unseen)


def absent_then_present(name: str, found: Categories, present: str) -> tuple[str, str]:
    """Order an asymmetric column's levels. The user's word counts, then a yes, then the rarer."""
    by_key = {fold(level): level for level in found.levels}
    if len(found.levels) > 2 or (present and len(by_key) == 2 and fold(present) not in by_key):
        raise AloofError(
            "not-asymmetric",
            "An asymmetric column has two values, one of which counts as present, but {column!r} "
            "has {levels}. Name a yes/no column, as column or as column=value.",
            column=name,
            levels=listing(found.levels),
        )
    rarest = sorted(by_key.keys() - _NO, key=lambda key: (key not in _YES, found.counts[key], key))
    key = fold(present) if present else rarest[0] if rarest else "yes"
    absent = next((level for other, level in by_key.items() if other != key), "no")
    return absent, by_key.get(key, present or key)
