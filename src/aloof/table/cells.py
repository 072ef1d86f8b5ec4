"""What every reader produces: the rows as they were typed, before any column has a role."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.runtime.arrays import Integers
from aloof.table.read.limits import require_few_columns

READING = "Reading the file"  # As progress calls it.


@dataclass(eq=False)
class Cells:
    """The data rows of a table. Text is untouched, so that it can be written back."""

    frame: pl.DataFrame  # Its column names are trimmed and distinct.
    reading: dict[str, Any]  # How it was read, for the user and for the writer.
    notes: list[str] = field(default_factory=list)
    header: Sequence[str] | None = None  # The names as typed, where they may differ.
    named: bool = True  # False if the names are made up.
    # Text columns that a program wrote, in which 1.234 can't be a thousand and more.
    point_columns: frozenset[str] = frozenset()
    ordinal: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Declared by the source.
    original: Any = None  # A pandas or Arrow table, or JSON records, to give back in kind.
    # A workbook's error values, by column number and row. In the frame they are gaps.
    errors: dict[int, dict[int, str]] = field(default_factory=dict)
    newline: str = "\n"
    index: pl.DataFrame | None = None  # A pandas index that says more than the row number.
    # Rows that are kept but not scored: a clause such as "it is a total of other rows", and the
    # rising positions of the rows that it holds for. No row is listed twice.
    set_aside: dict[str, Integers] = field(default_factory=dict)
    file_column: str | None = None  # Of several files read as one: the column of their names.

    def data_frame(self) -> pl.DataFrame:
        """The frame with the rows that are set aside made empty, since they are no evidence."""
        if not self.set_aside:
            return self.frame
        is_data = np.ones(self.frame.height, bool)
        is_data[np.concatenate(list(self.set_aside.values()))] = False
        return self.frame.select(pl.when(pl.Series(is_data)).then(pl.all()).name.keep())

    def take(self, rows: Any) -> "Cells":
        """Some rows, by a slice or by their numbers."""
        index = None if self.index is None else self.index[rows]
        set_aside = {}
        for reason, positions in self.set_aside.items():
            is_aside = np.zeros(self.frame.height, bool)
            is_aside[positions] = True
            if len(taken := np.flatnonzero(is_aside[rows])):
                set_aside[reason] = taken
        frame = self.frame[rows]
        return replace(self, frame=frame, index=index, original=None, set_aside=set_aside)


def distinct_names(header: Iterable[str]) -> list[str]:
    """Usable column names: trimmed, `unnamed_3` for a blank, and `x_2` for a second `x`."""
    trimmed = [" ".join(name.split()) for name in header]
    # Polars would take the names * and ^x$ for patterns.
    trimmed = ["" if n == "*" else n.lstrip("^") if n.endswith("$") else n for n in trimmed]
    blank = "unnamed" if any(trimmed) else "column"
    require_few_columns(len(trimmed))
    taken, names = set(trimmed), dict[str, None]()
    for place, name in enumerate(trimmed, start=1):
        if not name or name in names:
            name = f"{name or blank}_{place}"
            while name in taken:
                name += "_"
            taken.add(name)
        names[name] = None
    return list(names)


def as_text(value: Any) -> str:
    """A Python value as a CSV file would hold it."""
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def column_from_values(name: str, values: Sequence[Any]) -> pl.Series:
    """A typed column if the values have one type, and otherwise text, so that none is lost."""
    types = set(map(type, values)) - {type(None)}
    try:
        if types == {int, float}:
            return pl.Series(name, values, dtype=pl.Float64)
        if len(types) == 1 and not types & {dict, list}:
            column = pl.Series(name, values)
            if column.dtype != pl.Object:
                return column
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        pass  # An integer too long for any type, say.
    texts = (None if value is None else as_text(value) for value in values)
    return pl.Series(name, [t and t.encode(errors="replace").decode() for t in texts], pl.String)


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one clear error."""
    try:
        yield
    except AloofError:
        raise
    except MemoryError as error:
        raise AloofError("It is damaged, or too large for the memory. Try --memory.") from error
    except (Exception, pl.exceptions.PanicException) as error:
        detail = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise AloofError(
            f"It is damaged, cut short or not {what} ({detail}). Export or copy it again."
        ) from error
